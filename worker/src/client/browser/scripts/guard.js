// Runs among the page's own scripts, before any of them.
(() => {
  // The browser does not let its driver hold a WebSocket back, so the page asks first. Only a dialog waits for a reply.
  const ask = prompt.bind(window);
  window.WebSocket = new Proxy(WebSocket, {
    construct(target, given, newTarget) {
      const url = new URL(given[0], document.baseURI);
      if (url.host !== location.host && ask('redfarm: may this socket open?', url.href) === 'no') {
        throw new DOMException('The connection was blocked.', 'SecurityError');
      }
      return Reflect.construct(target, given, newTarget);
    },
  });

  // A closed shadow root would hide a widget's box and its answers.
  const attach = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    return attach.call(this, { ...options, mode: 'open' });
  };
})();
