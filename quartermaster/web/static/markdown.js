// Formatted text, from the tree that the server's `markdown.tree` makes.

import { h } from "./dom.js";
import { prose } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @typedef {Api.highlight.Markup["children"]} Tree */

/**
 * The nodes of a tree. `words` draws text that is outside code and links.
 * @param {Tree} tree
 * @param {(text: string) => Child} [words]
 * @returns {Child[]}
 */
export function markup(tree, words = (text) => text) {
  return tree.map((node) => {
    if (typeof node === "string") return words(node);
    const { tag, href, start, style = "" } = node;
    const children = markup(node.children, ["a", "code", "pre"].includes(tag) ? undefined : words);
    if (tag === "a") return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
    // What scrolls sideways must be within the keyboard's reach.
    if (tag === "pre") return h("pre.code", { tabindex: 0 }, children);
    if (tag === "table") return h("div.table", { tabindex: 0 }, h("table", children));
    // Somebody's headings rank below the page's own.
    if (/^h\d$/.test(tag)) return h(`h3.level-${tag[1]}`, children);
    return h(`${tag}.${style}`, { start }, children);
  });
}

/**
 * Draw formatted text, with its mentions marked and its ids linked.
 * @param {Tree} tree
 */
export const markdown = (tree) => h("div.markdown", markup(tree, prose));
