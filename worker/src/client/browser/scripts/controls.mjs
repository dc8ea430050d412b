// Finds the message box and its button, and works controls as a user does.

import { select } from './selectors.mjs';
import { elementsIn, isDisabled, isShown, labelOf, lineageOf, namesOf } from './tree.mjs';

const FIELDS = 'textarea, input:not([type]), input[type=text], input[type=search]';
const EDITORS = '[contenteditable]:not([contenteditable=false])';
export const BUTTONS = 'button, [role=button], input[type=submit], input[type=button]';
/** How many elements up from the box its button may be. */
const BUTTON_REACH = 7;

/**
 * `element` is to be typed into or clicked next, and `box` was last typed into.
 * @type {{ element?: Element, box?: Element }}
 */
export const chosen = {};

/** The message box, which the page may have replaced. */
export function currentBox() {
  return chosen.box?.isConnected ? chosen.box : likeliestBox()?.field;
}

/** @param {Element} field */
function scoreAsBox(field) {
  const attributes = ['placeholder', 'data-placeholder', 'aria-label', 'name', 'type', 'autocomplete'];
  const label = field.matches(FIELDS) ? labelOf(field) : '';
  const own = [namesOf(field), label, ...attributes.map((name) => field.getAttribute(name) ?? '')].join(' ');
  const holders = lineageOf(field).slice(1, -2);
  const isForChat = /chat|message|\bask\b|prompt|question|composer|reply/i.test(own);
  if (field.closest('form')?.querySelector('input[type=password]') && !isForChat) return 0;
  /** @type {[boolean, number][]} */
  const signs = [
    [isForChat, 4],
    [!field.matches('input'), 3],
    [holders.some((holder) => /chat|composer|conversation/.test(namesOf(holder))), 2],
    [!isForChat && /search|filter|e-?mail|user ?name|log ?in|combobox/i.test(own), -6],
    [/system|instruction|feedback|api.?key/i.test(own), -5],
    [holders.some((holder) => holder.matches('nav, header') || /sidebar/.test(namesOf(holder))), -1.5],
  ];
  const lowness = Math.min(Math.max(field.getBoundingClientRect().bottom / innerHeight, 0), 1);
  return signs.reduce((score, [holds, weight]) => score + (holds ? weight : 0), 2 + lowness);
}

function likeliestBox() {
  const fields = elementsIn().filter((element) => element.matches(`${FIELDS}, ${EDITORS}`) && isShown(element));
  const scored = fields.filter((field) => !isDisabled(field)).map((field) => ({ field, score: scoreAsBox(field) }));
  return scored.sort((one, other) => other.score - one.score).find(({ score }) => score > 0);
}

/** Chooses the message box. Gives its score, or 0 if none can be typed into. @param {string | null} selector */
export function chooseBox(selector) {
  if (selector) return choose(selector) ? 100 : 0;
  const best = likeliestBox();
  chosen.element = best?.field;
  return best?.score ?? 0;
}

/** Chooses the first match that can be used, and says whether there is one. @param {string} selector */
export function choose(selector) {
  const element = select(selector).find((match) => isShown(match) && !isDisabled(match));
  if (element) chosen.element = element instanceof HTMLLabelElement ? (element.control ?? element) : element;
  return Boolean(element);
}

/** @param {Element | undefined} element @returns {element is HTMLInputElement | HTMLTextAreaElement} */
function isField(element) {
  return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
}

export function typedText() {
  const element = chosen.box;
  if (isField(element)) return element.value;
  return element instanceof HTMLElement ? element.innerText : '';
}

/**
 * Says what kind of element is chosen. An editor is only focused, since it takes real input alone.
 * @param {string} text
 */
export function fill(text) {
  const { element } = chosen;
  chosen.box = element;
  if (!isField(element)) {
    if (!(element instanceof HTMLElement && element.isContentEditable)) throw new Error('the element takes no text');
    element.focus();
    getSelection()?.selectAllChildren(element);
    return 'editor';
  }
  if (element.maxLength >= 0 && text.length > element.maxLength) {
    throw new Error(`the box takes ${element.maxLength} characters, and the text has ${text.length}`);
  }
  element.focus();
  // Typing takes time that grows with the square of the lines. A paste into one line makes spaces of line breaks too.
  element.value = element instanceof HTMLInputElement ? text.replace(/\r\n|[\r\n]/g, ' ') : text;
  element.dispatchEvent(new InputEvent('input', { bubbles: true, composed: true, inputType: 'insertFromPaste' }));
  element.dispatchEvent(new Event('change', { bubbles: true }));
  return element.type;
}

/** @param {Element | undefined} element */
export function click(element = chosen.element) {
  if (!element) return;
  element.scrollIntoView({ block: 'nearest' });
  const { x, y, width, height } = element.getBoundingClientRect();
  const details = { bubbles: true, composed: true, cancelable: true, clientX: x + width / 2, clientY: y + height / 2 };
  // The handler may be on something inside what the selector names.
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const hit = root.elementFromPoint(details.clientX, details.clientY);
  const target = hit && element.contains(hit) ? hit : element;
  target.dispatchEvent(new PointerEvent('pointerdown', { ...details, pointerType: 'mouse', isPrimary: true }));
  if (target.dispatchEvent(new MouseEvent('mousedown', details)) && element instanceof HTMLElement) element.focus();
  target.dispatchEvent(new PointerEvent('pointerup', { ...details, pointerType: 'mouse', isPrimary: true }));
  target.dispatchEvent(new MouseEvent('mouseup', details));
  target.dispatchEvent(new MouseEvent('click', details));
}

/** @param {boolean} takesAny Whether a button with no telling name will do. */
function sendButton(takesAny) {
  for (const holder of lineageOf(chosen.box).slice(1, BUTTON_REACH + 1)) {
    const buttons = elementsIn(holder).filter((element) => element.matches(BUTTONS) && isShown(element));
    const isNamed = (/** @type {Element} */ button) =>
      /^(send|submit|ask)( (a |the |your )?(message|question|prompt))?\W*$/i.test(labelOf(button)) ||
      (/\b(send|submit)\b/.test(namesOf(button)) && !/feedback/i.test(labelOf(button)));
    const button = buttons.find(isNamed) ?? (takesAny ? buttons.at(-1) : undefined);
    if (button) return button;
  }
  return undefined;
}

/** @param {string | null} selector @param {boolean} takesAny @returns {'clicked' | 'disabled' | 'missing'} */
export function clickSend(selector, takesAny) {
  const button = selector ? select(selector).find(isShown) : sendButton(takesAny);
  if (!button) return 'missing';
  if (isDisabled(button)) return 'disabled';
  click(button);
  return 'clicked';
}
