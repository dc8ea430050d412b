// The signs by which a page shows that it is still working.

import { BUTTONS, chosen } from './controls.mjs';
import { select } from './selectors.mjs';
import { described, elementsIn, isDisabled, isShown, labelOf, namesOf } from './tree.mjs';

/**
 * `whole` lasts until the answer's end, `firm` may end sooner, and `faint` may stay for good.
 * @typedef {{ element: Element, what: string, strength: 'whole' | 'firm' | 'faint' }} Sign
 */

/** Streamlit says here whether its script is running. */
const SCRIPT_STATE = 'data-test-script-state';
const BUSY_NAMES = /\b(spinner|typing|loading|loader|generating|streaming|pending|skeleton|blinking|progressbar)\b/;
/** An element with more text than this may be named for what it once did. */
const LONGEST_INDICATOR_TEXT = 40;

/** @param {Element} element */
function isStopButton(element) {
  if (!element.matches(BUTTONS) || isDisabled(element)) return false;
  return (
    /^stop( (generating|generation|responding|response|streaming|task))?\W*$/i.test(labelOf(element)) ||
    /\bstop\b/.test(namesOf(element))
  );
}

/** @param {Element} element @param {Set<Element | null>} animated @returns {[string, Sign['strength']] | undefined} */
function signOn(element, animated) {
  if (isStopButton(element)) return ['a button to stop it', 'whole'];
  if (element.matches('[aria-busy=true], progress:indeterminate')) return ['a busy element', 'firm'];
  if (animated.has(element)) return ['an animation', 'firm'];
  if (element === chosen.box && isDisabled(element)) return ['a disabled message box', 'firm'];
  if (!BUSY_NAMES.test(namesOf(element))) return undefined;
  return ['an indicator', (element.textContent ?? '').trim().length > LONGEST_INDICATOR_TEXT ? 'faint' : 'firm'];
}

/** @param {string | null} selector The config's own, which takes the place of every guess. @returns {Sign[]} */
export function signsOfWork(selector) {
  const isVisible = (/** @type {Element} */ element) =>
    isShown(element) && element.checkVisibility({ opacityProperty: true });
  if (selector)
    return select(selector)
      .filter(isShown)
      .map((element) => ({ element, what: '`busySelector`', strength: 'whole' }));
  const app = document.querySelector(`[${SCRIPT_STATE}]`);
  if (app) {
    const isRunning = app.getAttribute(SCRIPT_STATE) !== 'notRunning';
    // A skeleton stands for a part of the answer, such as a code block, whose own script has yet to load.
    const element = isRunning ? app : app.querySelector('[data-testid=stChatMessage] [data-testid*=Skeleton]');
    return element ? [{ element, what: 'a running script', strength: 'whole' }] : [];
  }
  const elements = elementsIn();
  const roots = [document, ...elements.flatMap((element) => element.shadowRoot ?? [])];
  const endless = roots
    .flatMap((root) => root.getAnimations())
    .filter(({ playState, effect }) => playState === 'running' && effect?.getComputedTiming().iterations === Infinity);
  const animated = new Set(endless.map(({ effect }) => (effect instanceof KeyframeEffect ? effect.target : null)));
  return elements.flatMap((element) => {
    const sign = signOn(element, animated);
    return sign && isVisible(element)
      ? [{ element, what: `${sign[0]}, ${described(element)}`, strength: sign[1] }]
      : [];
  });
}

/** Whether the page always says when it works, so that no sign means that it is done. */
export function statesItsWork() {
  return document.querySelector(`[${SCRIPT_STATE}]`) !== null;
}

/** Whether an answer's last line only holds the place of what is to come. @param {string} line */
export function isPlaceholder(line) {
  const doing = /^\W*(\w+ is |i'm |i am )?(?!\w*thing\b|interesting)\w+ing\b.{0,60}(\.{3}|…)\W*$/i;
  const waiting = /^\W*(\w+ is )?(thinking|typing|loading|generating|working|processing|please wait|one moment)\W*$/i;
  return doing.test(line) || waiting.test(line) || /^[.…•·●\s]+$/.test(line) || /[^█▌▍▋][▌▍▋█]$|^[▌▍▋█]$/.test(line);
}
