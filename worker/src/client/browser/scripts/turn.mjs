// Compares the page with what it was before the message, and tells the answer from all else that is new.

import { currentBox, typedText } from './controls.mjs';
import { echoIn } from './echo.mjs';
import { isTrimming, joined, readLines } from './lines.mjs';
import { select } from './selectors.mjs';
import { isPlaceholder, signsOfWork, statesItsWork } from './signs.mjs';
import { collapsed, lineageOf, namesOf } from './tree.mjs';

/**
 * @typedef {import('./lines.mjs').Line} Line
 * @typedef {{ answer: string | null, busy: string | null, error: string | null }} Selectors
 * @typedef {{ message: string, lastAnswer: string, selectors: Selectors }} Asked
 * @typedef {Asked & { before: { node?: Node, key: string }[], signs: import('./signs.mjs').Sign[] }} Turn
 */

const LABEL = /^(you|user|me|assistant|bot|ai|sent|seen|delivered|read|today|just now|copy|copied!?):?$/i;
const TIME = /^(\d+\.\d+ ?m?s|\d{1,2}:\d\d(:\d\d)?( ?[ap]m)?)$/i;
const OFF_TO_THE_SIDE = /\b(nav|aside|sidebar|navigation|toast|snackbar|suggestions?|status widget)\b/;
const ERROR_NAMES = /\b(error|exception|danger|destructive)\b/;
/** A line of fewer letters, whose digits alone have changed, is a counter or a clock. */
const LONGEST_COUNTER = 20;

/** @type {Turn | undefined} */
let turn;

/** @param {Line} line */
function keyOf(line) {
  return (line.isHidden ? '-' : '+') + line.text;
}

/** What shows whether the page has come to rest. @param {string | null} busySelector */
export function glance(busySelector) {
  const text = readLines()
    .map((line) => line.plain.replace(/\d+/g, ''))
    .join('\n');
  const isBusy =
    document.readyState === 'loading' || signsOfWork(busySelector).some((sign) => sign.strength === 'whole');
  return { text, isBusy };
}

/**
 * Notes the page as it is before a message, and gives that note. A document that has replaced it gets the note back.
 * @param {Asked} asked @param {string[] | null} keys
 */
export function beginTurn(asked, keys) {
  const before = keys?.map((key) => ({ key })) ?? readLines().map((line) => ({ node: line.node, key: keyOf(line) }));
  const signs = keys ? [] : signsOfWork(asked.selectors.busy).filter((sign) => sign.strength !== 'whole');
  turn = { ...asked, before, signs };
  return before.map(({ key }) => key);
}

/**
 * Takes one of a key from a count, if there is one.
 * @param {Map<string, number> | undefined} counts
 * @param {string} key
 */
function take(counts, key) {
  const count = counts?.get(key) ?? 0;
  if (count > 0) counts?.set(key, count - 1);
  return count > 0;
}

/**
 * `written` lines are in new nodes. Many pages write old text anew, so only the `fresh` ones say something new.
 * @param {Turn} turn
 */
function changesSince({ before }) {
  /** @type {Map<Node | undefined, Map<string, number>>} */
  const byNode = new Map();
  /** @type {Map<string, number>} */
  const all = new Map();
  for (const { node, key } of before) {
    const own = byNode.get(node) ?? new Map();
    byNode.set(node, own);
    for (const counts of [own, all]) counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  const lines = readLines();
  const written = lines.filter((line) => !(take(byNode.get(line.node), keyOf(line)) && take(all, keyOf(line))));
  const fresh = written.filter((line) => !take(all, keyOf(line)));
  const gone = [...all].filter(([, count]) => count > 0).map(([key]) => key);
  return { lines, written, fresh, gone };
}

/** @param {Line} line @param {Element[]} elements */
function isWithin(line, elements) {
  return lineageOf(line.holder).some((element) => elements.includes(element));
}

/** @param {Element[]} holders */
function isErrorBox(holders) {
  // Highlighted code has tokens of these names.
  const names = holders
    .filter((holder) => !holder.matches('code, code *'))
    .map(namesOf)
    .join(' ');
  return ERROR_NAMES.test(names) || (/\balert\b/.test(names) && !/\b(info|success|warning|note|tip)\b/.test(names));
}

/**
 * The lines that follow the echo in the conversation. Where the layout does not show which, it is a guess.
 * @param {Line[]} candidates @param {Line[]} echo @param {Line[]} lines @param {Set<Element>} aroundBox
 */
function answerAmong(candidates, echo, lines, aroundBox) {
  if (echo.length === 0) return { answer: candidates, isGuess: false };
  const holders = lineageOf(echo[0].holder).filter((element) => !aroundBox.has(element));
  const inLog = holders.length > 0 ? candidates.filter((line) => isWithin(line, holders.slice(-1))) : candidates;
  const later = new Set(lines.slice(lines.indexOf(echo[0])));
  const answer = inLog.filter((line) => later.has(line));
  if (answer.length > 0) return { answer, isGuess: false };
  const [box, log] = [currentBox(), holders.at(-1)];
  const isBoxAbove = box && log && box.getBoundingClientRect().bottom <= log.getBoundingClientRect().top;
  const isNewestFirst =
    isBoxAbove || holders.some((holder) => getComputedStyle(holder).flexDirection === 'column-reverse');
  if (isNewestFirst && inLog.length > 0) return { answer: inLog, isGuess: true };
  const isLog = holders.some(
    (holder) => holder.matches('[role=log]') || /auto|scroll/.test(getComputedStyle(holder).overflowY),
  );
  return { answer: isLog ? [] : candidates.filter((line) => later.has(line)), isGuess: true };
}

/** Sorts what is new into the echo, error boxes and the answer. @param {Turn} turn */
function sortChanges(turn) {
  const { lines, written, fresh, gone } = changesSince(turn);
  const aroundBox = new Set(lineageOf(currentBox() ?? document.body));
  const holdersOf = (/** @type {Line} */ line) => lineageOf(line.holder).filter((element) => !aroundBox.has(element));
  const withoutDigits = (/** @type {string} */ key) => key.replace(/\d+/g, '0');
  const counters = new Set(gone.map(withoutDigits).filter((key) => key.length <= LONGEST_COUNTER));
  const isContent = (/** @type {Line} */ line) =>
    !line.isHidden && !holdersOf(line).some((holder) => isTrimming(holder) || OFF_TO_THE_SIDE.test(namesOf(holder)));
  const isLabel = (/** @type {Line} */ line) =>
    !line.block.matches('p, li, pre') &&
    (LABEL.test(line.text) || TIME.test(line.text) || counters.has(withoutDigits(keyOf(line))));

  const isFresh = new Set(fresh);
  const aroundOld = lines
    .filter((line) => !isFresh.has(line) && !line.isHidden)
    .flatMap((line) => lineageOf(line.holder));
  const content = fresh.filter(isContent);
  const echo = echoIn(content, turn.message, new Set([...aroundBox, ...aroundOld]));
  const aroundEcho = new Set(lineageOf(echo[0]?.holder));
  const isEcho = new Set(echo);
  const others = fresh.filter((line) => !isEcho.has(line));

  const { selectors } = turn;
  const errorBoxes = selectors.error ? select(selectors.error) : undefined;
  const errors = others.filter((line) => {
    if (line.isHidden || !line.plain.trim() || line.holder.closest('button')) return false;
    return errorBoxes ? isWithin(line, errorBoxes) : isErrorBox(holdersOf(line).filter((it) => !aroundEcho.has(it)));
  });
  const isOther = new Set([...echo, ...errors]);
  const pick = (/** @type {Line[]} */ from) => {
    const rest = from.filter((line) => !isOther.has(line));
    if (!selectors.answer)
      return answerAmong(
        rest.filter((line) => isContent(line) && !isLabel(line)),
        echo,
        lines,
        aroundBox,
      );
    const named = select(selectors.answer);
    return {
      answer: rest.filter((line) => !line.isHidden && !line.holder.closest('button') && isWithin(line, named)),
      isGuess: false,
    };
  };
  let picked = pick(fresh);
  // A page that shows one answer at a time may give the same one again.
  if (picked.answer.length === 0 && turn.lastAnswer && joined(pick(written).answer) === turn.lastAnswer)
    picked = pick(written);
  const decorations = others.filter((line) => line.holder.localName === 'img' && holdersOf(line).some(isTrimming));
  return { ...picked, echo, errors, others, decorations };
}

/** What has become of the message so far. Null if this document has not seen the turn begin. */
export function look() {
  if (!turn) return null;
  const { signs: standing, selectors, message } = turn;
  const { answer, isGuess, echo, errors, others, decorations } = sortChanges(turn);
  const signs = signsOfWork(selectors.busy).filter((sign) => !standing.some(({ element }) => element === sign.element));
  const last = answer.at(-1);
  const holdsPlace = last && !last.isCode && !selectors.busy && !statesItsWork() && isPlaceholder(last.text);
  const firm = signs.find((sign) => sign.strength !== 'faint')?.what;
  return {
    answer: joined(holdsPlace ? answer.slice(0, -1) : answer),
    error: joined(errors),
    allNew: others.map((line) => line.text).join('\n'),
    notOfTheReply: [...echo, ...decorations].map((line) => line.text).join('\n'),
    sign: firm ?? (holdsPlace ? `the words "${last.text.slice(-60)}"` : null),
    hasFaintSign: signs.length > 0,
    showsTheEnd: statesItsWork() || signs.some((sign) => sign.strength === 'whole'),
    isGuess,
    isUnsent: echo.length === 0 && collapsed(message) !== '' && collapsed(typedText()) === collapsed(message),
  };
}

export function isLoaded() {
  return document.readyState === 'complete';
}

/** The first match that holds something new, other than the echo. @param {string} selector */
function changedMatch(selector) {
  const changed = new Set(turn ? sortChanges(turn).others.flatMap((line) => lineageOf(line.holder)) : []);
  return select(selector).find((match) => changed.has(match));
}

/** @param {string} selector */
export function hasNewText(selector) {
  return changedMatch(selector) !== undefined;
}

/**
 * After a message the first match may be an earlier turn's, so a new one is taken, or else the last.
 * @param {string} selector
 */
export function extractText(selector) {
  return (changedMatch(selector) ?? select(selector).at(turn ? -1 : 0))?.textContent ?? null;
}

/** How many children the matches have; null if nothing matches. @param {string} selector */
export function countChildren(selector) {
  const parents = select(selector);
  return parents.length > 0 ? parents.reduce((count, parent) => count + parent.childElementCount, 0) : null;
}
