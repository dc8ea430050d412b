// Selectors as Playwright writes them: CSS, `text=`, `role=`, `xpath=`, test ids, and chains of them with `>>`.

import { childrenOf, collapsed, elementsIn, isShown, labelOf, lineageOf } from './tree.mjs';

/** The elements that have each role without saying so. @type {Record<string, string>} */
const NATIVE_ROLES = {
  button: 'button, summary, input:is([type=button], [type=submit], [type=reset], [type=image])',
  textbox: 'textarea, input:not([type]), input:is([type=text], [type=email], [type=password], [type=tel], [type=url])',
  searchbox: 'input[type=search]',
  checkbox: 'input[type=checkbox]',
  radio: 'input[type=radio]',
  combobox: 'select',
  option: 'option',
  link: 'a[href]',
  heading: 'h1, h2, h3, h4, h5, h6',
  img: 'img',
  list: 'ul, ol',
  listitem: 'li',
  paragraph: 'p',
  navigation: 'nav',
  main: 'main',
  article: 'article',
  dialog: 'dialog',
  form: 'form',
};

/**
 * Splits at each match of a sticky pattern outside quotes and brackets.
 * @param {string} text
 * @param {RegExp} separator
 */
function splitOutside(text, separator) {
  const parts = [];
  let [start, depth, quote] = [0, 0, ''];
  for (let at = 0; at < text.length; at++) {
    const letter = text[at];
    separator.lastIndex = at;
    if (letter === '\\') at++;
    else if (quote) quote = letter === quote ? '' : quote;
    else if (`"'`.includes(letter) && text.includes(letter, at + 1)) quote = letter;
    else if ('(['.includes(letter)) depth++;
    else if (')]'.includes(letter)) depth--;
    else if (depth === 0 && separator.test(text)) {
      parts.push(text.slice(start, at));
      start = separator.lastIndex;
      at = start - 1;
    }
  }
  return [...parts, text.slice(start)].map((part) => part.trim());
}

/** @param {string} text */
function unquoted(text) {
  return /^(["']).*\1$/s.test(text) ? text.slice(1, -1).replace(/\\(.)/g, '$1') : text;
}

/**
 * A quoted text must be the whole, a bare one any part in any case.
 * @param {string} written
 * @param {boolean} isWhole
 */
function textTest(written, isWhole = unquoted(written) !== written) {
  const [, source, flags] = /^\/(.*)\/([ims]*)$/s.exec(written) ?? [];
  const wanted = collapsed(unquoted(written));
  return (/** @type {string} */ text) => {
    if (source) return new RegExp(source, flags).test(text);
    return isWhole ? collapsed(text) === wanted : collapsed(text).toLowerCase().includes(wanted.toLowerCase());
  };
}

/** @param {Node} node @returns {string} */
export function textIn(node) {
  if (node instanceof Element && node.matches('script, style, head')) return '';
  if (node instanceof HTMLInputElement && ['submit', 'button'].includes(node.type)) return node.value;
  return node instanceof Text ? node.data : childrenOf(node).map(textIn).join('');
}

/**
 * Whether it is the smallest element with such a text.
 * @param {Element} element
 * @param {(text: string) => boolean} test
 */
function ownsText(element, test) {
  return test(textIn(element)) && !childrenOf(element).some((child) => child instanceof Element && test(textIn(child)));
}

/** @param {Element} element @param {string} compound */
function matchesCompound(element, compound) {
  const additions = /:(has-text|text-is|text)\(("(?:\\.|[^"])*"|'(?:\\.|[^'])*'|[^)]*)\)|:visible/g;
  if (!element.matches(compound.replace(additions, '') || '*')) return false;
  return [...compound.matchAll(additions)].every(([, name, text]) => {
    if (!name) return isShown(element);
    const test = textTest(text, name === 'text-is');
    return name === 'has-text' ? test(textIn(element)) : ownsText(element, test);
  });
}

/**
 * CSS, whose combinators pass through shadow roots.
 * @param {Element} element
 * @param {string[]} parts
 * @returns {boolean}
 */
function matchesParts(element, parts) {
  if (!matchesCompound(element, parts[parts.length - 1])) return false;
  const rest = parts.slice(0, -1);
  if (rest.length === 0) return true;
  const combinator = /^[>+~]$/.test(rest[rest.length - 1]) ? rest.pop() : ' ';
  const siblings = [...(element.parentNode?.children ?? [])];
  const earlier = siblings.slice(0, siblings.indexOf(element)).reverse();
  const related = combinator === '+' || combinator === '~' ? earlier : lineageOf(element).slice(1);
  const candidates = combinator === '+' || combinator === '>' ? related.slice(0, 1) : related;
  return rest.length === 0 || candidates.some((candidate) => matchesParts(candidate, rest));
}

/** @param {string} css @param {Node} root */
function byCss(css, root) {
  const partsOf = (/** @type {string} */ one) => splitOutside(one, /\s+|(?<=[^\s>+~])(?=[>+~])|(?<=[>+~])/y);
  const alternatives = splitOutside(css, /,/y).map((one) => partsOf(one).filter(Boolean));
  return elementsIn(root).filter((element) => alternatives.some((parts) => matchesParts(element, parts)));
}

/** @param {string} written @param {Node} root */
function byRole(written, root) {
  const [, role, name, flag] =
    /^(\w+)(?:\[name\s*=\s*(".*"|'.*'|\/.*\/\w*|[^\]]*?)\s*([is])?\])?$/s.exec(written) ?? [];
  if (!role) throw new SyntaxError('`role=` takes a role and at most `[name="…"]`');
  const native = NATIVE_ROLES[role] ? `, :is(${NATIVE_ROLES[role]}):not([role])` : '';
  const isNamed = (/** @type {Element} */ element) => !name || textTest(name, flag === 's')(labelOf(element));
  return elementsIn(root).filter((it) => it.matches(`[role=${role}]${native}`) && isShown(it) && isNamed(it));
}

/** @param {string} path @param {Node} root */
function byXpath(path, root) {
  const relative = root !== document && path.startsWith('/') ? `.${path}` : path;
  const result = document.evaluate(relative, root, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  const nodes = Array.from({ length: result.snapshotLength }, (_, index) => result.snapshotItem(index));
  return nodes.filter((node) => node instanceof Element);
}

/** @param {string} selector @param {Node} root @returns {Element[]} */
function byEngine(selector, root) {
  if (/^\(*\/\/|^\.\./.test(selector)) return byXpath(selector, root);
  if (/^["']/.test(selector)) return byEngine(`text=${selector}`, root);
  const [, engine = 'css', body = selector] = /^([\w-]+)=(.*)$/s.exec(selector) ?? [];
  if (engine === 'css') return byCss(body, root);
  if (engine === 'xpath') return byXpath(body, root);
  if (engine === 'role') return byRole(body, root);
  if (engine === 'text') return elementsIn(root).filter((element) => ownsText(element, textTest(body)));
  if (['id', 'data-testid', 'data-test-id', 'data-test'].includes(engine)) {
    return elementsIn(root).filter((element) => element.getAttribute(engine) === unquoted(body));
  }
  throw new SyntaxError(`\`${engine}=\` is not supported`);
}

/** @param {string} selector @returns {Element[]} */
export function select(selector) {
  /** @type {Node[]} */
  let found = [document];
  try {
    for (const part of splitOutside(selector, />>/y)) {
      const [, place] = /^nth=(-?\d+)$/.exec(part) ?? [];
      found = place ? found.slice(Number(place)).slice(0, 1) : [...new Set(found.flatMap((it) => byEngine(part, it)))];
    }
  } catch (error) {
    throw new SyntaxError(`cannot use the selector \`${selector}\`: ${error instanceof Error ? error.message : error}`);
  }
  return found.filter((node) => node instanceof Element);
}
