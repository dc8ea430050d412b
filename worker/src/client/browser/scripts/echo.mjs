// Finds where the page shows the user's own message. Markdown, a sanitiser or a "show more" may have changed it.

import { lineageOf, namesOf } from './tree.mjs';

/** @typedef {import('./lines.mjs').Line} Line */

/** Of the words of the message and of the lines, the share that both must have. */
const LEAST_LIKENESS = 0.7;
const MOST_STARTS = 50;
const LINES_BEFORE_A_BUBBLE = 3;
/** So many words from the message's start, and nothing else, are the message cut short. */
const LEAST_WORDS_OF_A_START = 8;

/** A text's words. One that has none, such as Morse code, counts by its signs. @param {string} text */
function wordsOf(text) {
  return text.toLowerCase().match(/[\p{L}\p{N}]+|[^\s!-~\p{P}\p{C}\p{M}]/gu) ?? text.match(/\S/gu) ?? [];
}

/** @param {Line} line */
function wordsShown(line) {
  return wordsOf(
    (line.plain.trim() || line.text).replace(/^(you|user|me|human|q|question)( said| asked| wrote)?:/i, ''),
  );
}

/**
 * The lines from `start` on that are most like the message.
 * @param {Line[]} lines
 * @param {number} start
 * @param {string[]} words
 */
function runFrom(lines, start, words) {
  /** @type {Map<string, number>} */
  const left = new Map();
  for (const word of words) left.set(word, (left.get(word) ?? 0) + 1);
  let [shared, taken, isStart] = [0, 0, true];
  let best = { start, end: start, likeness: 0 };
  for (let at = start; at < lines.length && taken <= 2 * words.length; at++) {
    for (const word of wordsShown(lines[at])) {
      const count = left.get(word) ?? 0;
      left.set(word, count - 1);
      if (count > 0) shared++;
      if (taken > 0 && taken < LEAST_WORDS_OF_A_START) isStart &&= word === words[taken];
      taken++;
    }
    if (shared === 0) break;
    const isCutShort = isStart && taken >= LEAST_WORDS_OF_A_START && shared >= taken - 1;
    const likeness = Math.max((2 * shared) / (taken + words.length), isCutShort ? LEAST_LIKENESS + shared / 1e6 : 0);
    if (likeness > best.likeness) best = { start, end: at + 1, likeness };
  }
  return best;
}

/**
 * The element that the page's code calls the user's message, if there is one.
 * @param {Line} line
 * @param {Set<Element>} around
 */
function bubbleOf(line, around) {
  const isUsers = (/** @type {Element} */ element) =>
    /\b(user|human|outgoing)\b(?! (select|content|drag))/.test(namesOf(element)) ||
    /\bfrom user\b/.test(element.getAttribute('aria-label') ?? '');
  return lineageOf(line.holder).find((element) => !around.has(element) && isUsers(element));
}

/**
 * @param {Line[]} lines Those that are new.
 * @param {string} message
 * @param {Set<Element>} around The elements that hold more than one message.
 * @returns {Line[]}
 */
export function echoIn(lines, message, around) {
  const rendered = message.replace(
    /<(script|style)\b[^]*?<\/\1>|<!--[^]*?-->|<[^<>]*>|!\[[^\]\n]*\]|(?<=\])\([^)\n]*\)/g,
    ' ',
  );
  const spellings = [...new Set([message, rendered])].map(wordsOf);
  const known = new Set(spellings.flat());
  const starts = [...lines.keys()].filter((at) => wordsShown(lines[at]).some((word) => known.has(word)));
  const runs = starts.slice(0, MOST_STARTS).map((start) => {
    const [best] = spellings.map((words) => runFrom(lines, start, words)).sort((a, b) => b.likeness - a.likeness);
    return best;
  });
  const alike = runs.filter((run) => run.likeness >= LEAST_LIKENESS);
  // A page may also make a title of the message.
  const isTitle = (/** @type {Line} */ line) => line.block.matches('h1, h2, h3') && !message.startsWith('#');
  const run = alike.find(({ start }) => !isTitle(lines[start])) ?? alike[0];
  // Where the text alone leaves a doubt, the page's own word for it decides.
  const firstLines = run?.likeness === 1 ? [] : lines.slice(0, run ? run.start + 1 : LINES_BEFORE_A_BUBBLE);
  const bubble = firstLines.map((line) => bubbleOf(line, around)).find(Boolean);
  if (bubble) return lines.filter((line) => lineageOf(line.holder).includes(bubble));
  return run ? lines.slice(run.start, run.end) : [];
}
