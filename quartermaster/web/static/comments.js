// The owner's unsent comments on the lines of a change. Each belongs to the commit on which it was written.

import { h } from "./dom.js";
import { drafted, forget, wordsOf } from "./drafts.js";
import { recall, remember } from "./storage.js";

/**
 * @typedef {object} Comment
 * @property {string} commit
 * @property {string} file The file's name, as it is shown.
 * @property {number} line
 * @property {boolean} isRemoved Whether the line, and so its number, is the old file's.
 * @property {string} quote
 * @property {string} [keptFor] A later commit, with whose comments the owner has chosen to send it.
 */

const MOST_QUOTED = 200;

/** @param {string} commit */
export const short = (commit) => commit.slice(0, 10);
/** @param {Comment} comment */
export const placeOf = ({ file, line, isRemoved }) => `${file}, ${isRemoved ? "removed " : ""}line ${line}`;

/** @param {string} change Its branch, which no other change in any home has. */
export function commentsOn(change) {
  const key = `comments ${change}`;
  /** @returns {Comment[]} */
  const all = () => recall(key) ?? [];
  /** @param {Comment} comment */
  const keyOf = (comment) => `comment ${change} ${comment.commit} ${placeOf(comment)}`;
  /** @param {Comment} comment */
  const others = (comment) => all().filter((other) => keyOf(other) !== keyOf(comment));
  /** @param {Comment} comment */
  const textOf = (comment) => wordsOf(keyOf(comment), "comment").trim();
  /** @param {Comment} comment */
  const remove = (comment) => {
    remember(key, others(comment));
    forget(keyOf(comment));
  };

  return {
    all,
    textOf,
    remove,
    /** Add a comment, or replace the one on its line. Its words are kept. @param {Comment} comment */
    put: (comment) => remember(key, [...others(comment), { ...comment, quote: comment.quote.slice(0, MOST_QUOTED) }]),
    /** Return those that have words, in the order of files and lines. */
    written: () =>
      all()
        .filter(textOf)
        .sort((one, other) => one.file.localeCompare(other.file) || one.line - other.line),
    /** Draw the box of a comment. @param {Comment} comment @param {() => void} onChange */
    box(comment, onChange) {
      const field = { name: "comment", rows: 2, "aria-label": `Your comment on ${placeOf(comment)}`, oninput: onChange };
      const discard = () => {
        remove(comment);
        onChange();
      };
      return h(
        "div.reply",
        drafted(keyOf(comment), h("textarea", { ...field, placeholder: "What should change here?" })),
        h("button.plain", { type: "button", onclick: discard }, "Delete"),
      );
    },
    /** Word comments for the agent, as Markdown. @param {Comment[]} comments */
    asText: (comments) =>
      comments
        .map((one) => `On \`${one.file}\`, ${one.isRemoved ? "removed " : ""}line ${one.line} of ${short(one.commit)}:\n\n    ${one.quote}\n\n${textOf(one)}`)
        .join("\n\n"),
  };
}
