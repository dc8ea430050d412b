// The page as its user sees it: one tree, with each shadow root in its host's place.

/** @param {Node} node @returns {Node[]} */
export function childrenOf(node) {
  if (node instanceof HTMLSlotElement && node.assignedNodes().length > 0) return node.assignedNodes();
  return [...(node instanceof Element && node.shadowRoot ? node.shadowRoot : node).childNodes];
}

/** @param {Element} element @returns {Element | null} */
function parentOf(element) {
  const parent = element.assignedSlot ?? element.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  return parent instanceof Element ? parent : null;
}

/** The element, and then all that hold it. @param {Element | null | undefined} element */
export function lineageOf(element) {
  const lineage = [];
  for (let next = element; next; next = parentOf(next)) lineage.push(next);
  return lineage;
}

/** @param {Node} root @param {Element[]} found */
export function elementsIn(root = document, found = []) {
  for (const child of childrenOf(root)) {
    if (child instanceof Element) {
      found.push(child);
      elementsIn(child, found);
    }
  }
  return found;
}

/** @param {Element} element */
export function isShown(element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && innerWidth > 0 && element.checkVisibility({ visibilityProperty: true });
}

/** @param {Element} element */
export function isDisabled(element) {
  return element.matches(':disabled, [readonly], [aria-disabled=true], [contenteditable=false]');
}

/** @param {string} text */
function asWords(text) {
  return text
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[-_]/g, ' ')
    .toLowerCase();
}

/** What the page's code calls an element, as words. @param {Element} element */
export function namesOf(element) {
  // A class such as `disabled:cursor-wait` is a style for some other state.
  const classes = [...element.classList].filter((name) => !/[:[]/.test(name));
  const values = ['id', 'role', 'data-testid', 'data-role', 'data-message-author-role', 'data-step-type'];
  return asWords([element.localName, ...classes, ...values.map((name) => element.getAttribute(name) ?? '')].join(' '));
}

/** What its user is told that a control is for. @param {Element} element */
export function labelOf(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const named = (element.getAttribute('aria-labelledby') ?? '').split(' ').map((id) => root.getElementById(id));
  const labels = 'labels' in element && element.labels instanceof NodeList ? [...element.labels] : [];
  const isButton = element instanceof HTMLInputElement && ['submit', 'button'].includes(element.type);
  const candidates = [
    named.map((label) => label?.textContent ?? '').join(' '),
    element.getAttribute('aria-label'),
    labels.map((label) => label.textContent).join(' '),
    isButton ? element.value : element.textContent,
    ...['alt', 'title', 'placeholder', 'data-placeholder'].map((name) => element.getAttribute(name)),
  ];
  return candidates.map((text) => collapsed(text ?? '')).find(Boolean) ?? '';
}

/** @param {string} text */
export function collapsed(text) {
  return text.replace(/\s+/g, ' ').trim();
}

/** Enough of an element to write a selector for it. @param {Element} element */
export function described(element) {
  const attributes = ['id', 'data-testid', 'class', 'aria-label'].filter((name) => element.getAttribute(name));
  const written = attributes.map((name) => ` ${name}="${element.getAttribute(name)?.slice(0, 60)}"`);
  return `<${element.localName}${written.join('')}>`;
}
