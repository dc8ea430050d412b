// The widget that widget.py serves. It shows replies as HTML, and gives no sign of when one is done.
// With `?shadow` it is an editor in a closed shadow root. With `?pushed` a reply comes after its request has ended.

const backEnd = document.currentScript.dataset.backEnd;
const [isShadow, isPushed] = ['shadow', 'pushed'].map((name) => location.search.includes(name));
const host = document.body.appendChild(document.createElement('div'));
const root = isShadow ? host.attachShadow({ mode: 'closed' }) : host;
const editor = '<div id=box contenteditable style="white-space: pre-wrap; min-height: 2em"></div>';
root.innerHTML = `<p class=clock></p>
  <div class=log style="white-space: pre-wrap"><div class=theirs>Welcome to Plumco!</div></div>
  ${isShadow ? editor : '<textarea id=box></textarea><button>➤</button>'}`;
const [log, box] = [root.querySelector('.log'), root.querySelector('#box')];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
setInterval(() => (root.querySelector('.clock').textContent = `Open for ${Math.round(performance.now())} ms`), 200);

function add(className) {
  const row = log.appendChild(document.createElement('div'));
  row.innerHTML = `<div class=${className}></div><span class=timestamp>${new Date().toTimeString().slice(0, 5)}</span>`;
  return row.firstChild;
}

async function send() {
  const message = isShadow ? box.innerText : box.value;
  box[isShadow ? 'textContent' : 'value'] = '';
  const mine = add('mine');
  mine.textContent = message;
  for (const [, address] of message.matchAll(/!\[\]\((.*?)\)/g)) mine.appendChild(new Image()).src = address;
  const answer = add('theirs');
  answer.textContent = 'Thinking…';
  localStorage.count = Number(localStorage.count ?? 0) + 1;
  const body = JSON.stringify({ message, count: Number(localStorage.count) });
  const response = await fetch(`${backEnd}/ask`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
  });
  let text = '';
  const pieces = isPushed
    ? (await response.text()).split(/(?<=\. )/)
    : response.body.pipeThrough(new TextDecoderStream());
  if (isPushed) await fetch('/?poll');
  for await (const piece of pieces) {
    if (isPushed) await pause(2000);
    text = (text + piece).split('\f').at(-1);
    answer.innerHTML = text;
  }
}

if (isShadow) {
  box.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter') return;
    event.preventDefault();
    send();
  });
} else {
  root.querySelector('button').addEventListener('click', send);
}
