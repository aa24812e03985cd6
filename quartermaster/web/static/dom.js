// Building the page. A string only ever becomes a text node, so nobody's words can become markup.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/**
 * @template E
 * @typedef {{
 *   [Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name] & {currentTarget: E}) => unknown
 * } & Record<string, unknown>} Attributes
 */
/**
 * @template {string} Spec
 * @typedef {Spec extends `${infer Tag}.${string}` ? ElementOf<Tag>
 *   : Spec extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Spec] : HTMLElement} ElementOf
 */

/** @type {WeakMap<Node, Record<string, unknown>>} */
const handlers = new WeakMap();

/** @param {HTMLElement | SVGElement} element @param {Record<string, unknown>} attributes @param {Children} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) handlers.set(element, { ...handlers.get(element), [name]: value });
    else if (name === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  Object.assign(element, handlers.get(element));
  for (const node of nodes(children)) element.append(node);
}

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are what is looked for
/**
 * Drop colour codes, break the line at a carriage return, and spell out other controls and direction overrides.
 * @param {string} text
 */
const readable = (text) =>
  text
    .replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "")
    .replace(/\r+\n?/g, "\n")
    .replace(/[\0-\b\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (found) => {
      const code = found.charCodeAt(0).toString(16).padStart(2, "0");
      return `\\${code.length > 2 ? "u" : "x"}${code}`;
    });
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: as above

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child == null || child === false || child === "") return [];
  return [child instanceof Node ? child : document.createTextNode(readable(String(child)))];
}

/**
 * Make an element: `h("p.quiet", {title}, "text")`. The attributes may be left out, and false or null children are.
 * @template {string} Spec
 * @param {Spec} spec
 * @param {Attributes<ElementOf<Spec>> | Child} [first]
 * @param {...Child} rest
 */
export function h(spec, first, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (first?.constructor === Object) fill(element, /** @type {{}} */ (first), rest);
  else fill(element, {}, [/** @type {Child} */ (first), rest]);
  element.classList.add(...classes.filter(Boolean));
  return /** @type {ElementOf<Spec>} */ (element);
}

/** @param {string} tag @param {Attributes<SVGElement>} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  fill(element, attributes, children);
  return element;
}

/** Return one of the elements of index.html. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node} node */
const keyOf = (node) =>
  node instanceof Element
    ? `${node.nodeName} ${node.getAttribute("data-key")} ${node.getAttribute("data-draft")}`
    : node.nodeName;
// What the person did to an element, which a redraw must not undo.
const THEIRS = ["open", "aria-busy"];

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (THEIRS.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === "style") /** @type {HTMLElement} */ (old).style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of Object.keys(handlers.get(old) ?? {})) Object.assign(old, { [name]: null });
  handlers.set(Object.assign(old, handlers.get(fresh)), handlers.get(fresh) ?? {});
  draw(old, [...fresh.childNodes]);
}

/**
 * Make `parent` hold these children, keeping the elements it has, so that focus, drafts and selections last.
 * @param {Element} parent
 * @param {...Child} children
 */
export function draw(parent, ...children) {
  const given = nodes(children);
  const reused = new Set(given.filter((node) => node.parentNode === parent));
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!reused.has(node)) spare.get(keyOf(node))?.push(node) ?? spare.set(keyOf(node), [node]);
  }
  const wanted = given.map((fresh) => {
    const old = reused.has(fresh) ? undefined : spare.get(keyOf(fresh))?.shift();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    // An element that is moved loses the focus, so the others move around the one that has it.
    if (node === place || (node.parentNode === parent && node.contains(document.activeElement))) {
      place = node.nextSibling;
    } else parent.insertBefore(node, place);
  }
}
