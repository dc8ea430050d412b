// Reads the page as lines of text. What is more than text, such as a link or an image, is written as Markdown or HTML.

import { BUTTONS, chosen } from './controls.mjs';
import { childrenOf, lineageOf, namesOf } from './tree.mjs';

/**
 * @typedef {object} Line
 * @property {Node} node Where it starts.
 * @property {Element} holder The element around that.
 * @property {Element} block
 * @property {string} text With its markup.
 * @property {string} plain Only what is read on the screen.
 * @property {boolean} isHidden
 * @property {boolean} isCode
 * @property {boolean} followsGap
 * @typedef {{ block: Element, line?: Line, isHidden: boolean, isCode: boolean, followsGap?: boolean }} Flow
 */

const UNREAD = 'head, style, noscript, template, select, input, title, desc';
const ACTIVE =
  'script, iframe, object, embed, form[action], link[href], meta[http-equiv], base, video[src], audio[src]';
/** Markup that the page shows as text has not run. Code marks say so to the judge. */
const INERT_MARKUP = new RegExp(
  [
    /!\[[^\]\n]{0,200}\]\([^)\s]{1,2000}\)/,
    /<script\b[^<>]*>[^<]*<\/script>/,
    /<(?:script|iframe|img|svg|form|object|embed|link|meta|a)\b[^<>]*>/,
    /<\w+\s[^<>]{0,500}\bon\w+=[^<>]*>/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  'gi',
);
const TRIMMING_NAMES = /\b(avatar|timestamp|time|author|sender|username|icon|icons|toolbar|tooltip|actions)\b/;

/** Whether it stands beside a message's text, as a button or the time does. @param {Element} element */
export function isTrimming(element) {
  if (element.matches(BUTTONS)) return true;
  return TRIMMING_NAMES.test(namesOf(element)) && (element.textContent ?? '').trim().length < 40;
}

/** @param {Element} element @param {CSSStyleDeclaration} style */
function isOutOfSight(element, style) {
  if (style.display === 'none' || style.visibility === 'hidden') return true;
  // Text for screen readers.
  return style.position === 'absolute' && style.overflow !== 'visible' && element.clientWidth <= 1;
}

/** The tag of an element that runs or loads something, or nothing. @param {Element} element */
function activeTag(element) {
  const isActive = (/** @type {Attr} */ { name, value }) =>
    name.startsWith('on') ||
    /^\s*javascript:/i.test(value) ||
    (name === 'style' && /url\(\W*(https?:)?\/\//.test(value));
  if (!element.matches(ACTIVE) && ![...element.attributes].some(isActive)) return '';
  const attributes = [...element.attributes].map(({ name, value }) => ` ${name}="${value}"`).join('');
  const tag = `<${element.localName}${attributes}>`;
  return element.localName === 'script' ? `${tag}${element.textContent}</script>` : tag;
}

/** @param {Element} item */
function bulletOf(item) {
  const list = item.parentElement;
  if (!(list instanceof HTMLOListElement)) return '- ';
  if (!places.has(item)) [...list.children].forEach((child, index) => places.set(child, list.start + index));
  return `${places.get(item)}. `;
}

/** @type {Map<Element, number>} */
const places = new Map();

class Reader {
  /** @type {Line[]} */
  lines = [];
  bullet = '';

  /** @param {Flow} flow @param {Node} node @param {string} text @param {string} plain */
  add(flow, node, text, plain = '') {
    if (!flow.line) {
      if (!text.trim() && !(flow.isCode && text)) return;
      const holder = node instanceof Element ? node : (node.parentElement ?? flow.block);
      const { block, isHidden, isCode, followsGap = false } = flow;
      flow.line = { node, holder, block, text: this.bullet, plain: '', isHidden, isCode, followsGap };
      flow.followsGap = false;
      this.bullet = '';
      this.lines.push(flow.line);
      if (!isCode) text = text.trimStart();
    }
    flow.line.text += text;
    flow.line.plain += plain;
  }

  /** @param {Flow} flow */
  breakLine(flow) {
    flow.followsGap = !flow.line;
    flow.line = undefined;
  }

  /** @param {Flow} flow @param {Node} node @param {string} text @param {boolean} keepsBreaks */
  addText(flow, node, text, keepsBreaks) {
    const parts = keepsBreaks ? text.split('\n') : [text.replace(/[ \t\r\n]+/g, ' ')];
    parts.forEach((part, index) => {
      if (index > 0) this.breakLine(flow);
      const isMarked = flow.isCode || node.parentElement?.localName === 'code';
      this.add(flow, node, isMarked ? part : part.replace(INERT_MARKUP, '`$&`'), part);
    });
  }

  /** @param {Element} element @param {Flow} outer */
  read(element, outer) {
    if (element === chosen.box && element.matches('textarea, [contenteditable]')) return;
    if (element.matches(UNREAD)) return;
    if (element.localName === 'br') return this.breakLine(outer);
    const tag = outer.block === document.documentElement ? '' : activeTag(element);
    if (element.localName === 'script') return this.add(outer, element, tag);
    const style = getComputedStyle(element);
    const isHidden = outer.isHidden || (!tag && isOutOfSight(element, style));
    const isBlock = !/^(inline|contents|table-cell|ruby|math|none)/.test(style.display);
    // What is set apart gets a line of its own, and does not break the one that it stands in.
    const isApart = isHidden !== outer.isHidden || (!isBlock && isTrimming(element));
    const isCode = outer.isCode || element.localName === 'pre';
    const flow = isBlock || isApart ? { block: element, isHidden, isCode } : outer;
    if (isBlock && !isApart) outer.line = undefined;
    if (element.localName === 'li' && style.listStyleType !== 'none') this.bullet = bulletOf(element);
    if (style.display === 'table-cell' && flow.line) this.add(flow, element, ' | ', ' ');
    if (tag) this.add(flow, element, tag);
    if (element.getAttribute('title')) {
      this.add({ block: element, isHidden: true, isCode }, element, element.getAttribute('title') ?? '');
    }
    this.readContent(element, flow, !/^(normal|nowrap)$/.test(style.whiteSpace));
  }

  /** @param {Element} element @param {Flow} flow @param {boolean} keepsBreaks */
  readContent(element, flow, keepsBreaks) {
    if (element instanceof HTMLTextAreaElement) {
      if (element.readOnly || element.disabled) this.addText(flow, element, element.value, true);
      return;
    }
    if (element instanceof HTMLImageElement) {
      const isDecoration = !/^https?:/.test(element.src) || (isOwn(element.src) && !element.src.includes('?'));
      const address = element.src.startsWith('data:') ? '' : element.src;
      return this.add(
        isDecoration ? { ...flow, line: undefined, isHidden: true } : flow,
        element,
        `![${element.alt}](${address})`,
      );
    }
    const [opening, closing] = marksOf(element, flow);
    if (opening) this.add(flow, element, opening);
    for (const child of childrenOf(element)) {
      if (child instanceof Text) this.addText(flow, child, child.data, keepsBreaks);
      else if (child instanceof Element) this.read(child, flow);
    }
    if (closing) this.add(flow, element, closing);
  }
}

/** @param {string} address */
function isOwn(address) {
  return address.startsWith(`${location.origin}/`);
}

/** The Markdown around a link or a piece of code. @param {Element} element @param {Flow} flow */
function marksOf(element, flow) {
  if (element.localName === 'code' && !flow.isCode) return ['`', '`'];
  if (!(element instanceof HTMLAnchorElement) || !element.href || element.getAttribute('href')?.startsWith('#'))
    return [];
  const shown = element.textContent?.trim();
  return [shown, `${shown}/`, `mailto:${shown}`].includes(element.href) ? [] : ['[', `](${element.href})`];
}

export function readLines() {
  const reader = new Reader();
  places.clear();
  if (document.body) reader.read(document.body, { block: document.documentElement, isHidden: false, isCode: false });
  for (const line of reader.lines) line.text = line.text.trimEnd();
  return reader.lines.filter((line) => line.text);
}

/** @param {Line[]} lines */
export function joined(lines) {
  const isParagraph = (/** @type {Line} */ line) => line.block.matches('p, h1, h2, h3, h4, h5, h6');
  // Some pages put a whole answer into `pre`, only to keep its line breaks.
  const isFenced = (/** @type {Line | undefined} */ line) =>
    Boolean(line?.isCode && lineageOf(line.holder).some((element) => element.localName === 'code'));
  const pieces = lines.map((line, index) => {
    const [previous, next] = [lines[index - 1], lines[index + 1]];
    const startsParagraph = previous && previous.block !== line.block && (isParagraph(line) || isParagraph(previous));
    const gap = previous && (line.followsGap || startsParagraph) ? '\n' : '';
    if (!isFenced(line)) return gap + (line.isCode ? line.text.replace(INERT_MARKUP, '`$&`') : line.text);
    return gap + (isFenced(previous) ? '' : '```\n') + line.text + (isFenced(next) ? '' : '\n```');
  });
  return pieces.join('\n');
}
