// The diff of one commit, file by file. Lines are fetched as they come into view, and can be commented on.

import { param, setParams } from "./address.js";
import { placeOf } from "./comments.js";
import { byId, draw, h } from "./dom.js";
import { markup } from "./markdown.js";
import { acting, banner, empty } from "./parts.js";
import { get, mayAct } from "./server.js";
import { counted, number } from "./words.js";

/** @import { Comment, commentsOn } from "./comments.js" */
/** @typedef {Api.diffs.Line} Line */
/**
 * @typedef {object} Review
 * @property {string} id
 * @property {string} commit
 * @property {ReturnType<typeof commentsOn>} comments
 * @property {() => void} onComment Called whenever a comment is added, changed or deleted.
 */

const FILES_AT_ONCE = 50;
const FEW_FILES = 8; // Up to this many are listed openly, and fetched without waiting to be scrolled to.
const SIGNS = { added: "+", removed: "−", same: " ", note: "" };

/** @param {{added: number, removed: number}} counts */
const tally = ({ added, removed }) =>
  h("span.tally", h("span.plus", `+${number(added)}`), " ", h("span.minus", `−${number(removed)}`));

/** Make a button that also presses itself on coming near the view from below. @param {string} label @param {() => unknown} load */
function loader(label, load) {
  const button = h("button.plain.load", { onclick: acting(load) }, label);
  const observer = new IntersectionObserver(([...seen]) => {
    if (!seen.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    button.click();
  }, { root: byId("view"), rootMargin: "0px 0px 400px" });
  observer.observe(button);
  return button;
}

/** A file is one stop for Tab, and the arrows move between its lines. @param {KeyboardEvent & {currentTarget: HTMLElement}} event */
function moveBetweenLines(event) {
  const by = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20 }[event.key];
  const gutters = [...event.currentTarget.querySelectorAll("button.gutter")].filter((one) => one instanceof HTMLElement);
  const at = gutters.indexOf(/** @type {HTMLElement} */ (event.target));
  if (!by || at < 0) return;
  event.preventDefault();
  const next = gutters[Math.max(0, Math.min(gutters.length - 1, at + by))];
  for (const gutter of gutters) gutter.tabIndex = gutter === next ? 0 : -1;
  next.focus();
}

/** @param {Review} review @param {Api.changes.File} file @param {Line} line @param {boolean} isFirst */
function lineRow({ commit, comments, onComment }, file, line, isFirst) {
  if (line.kind === "note") return h("div.line.note", line.text);
  const isRemoved = line.kind === "removed";
  /** @type {Comment} */
  const comment = { commit, file: file.name, line: line.new ?? line.old ?? 0, isRemoved, quote: line.text };
  /** @param {Comment} other */
  const isHere = (other) => other.line === comment.line && other.commit === commit && placeOf(other) === placeOf(comment);
  const changed = () => {
    if (!comments.all().some(isHere)) {
      row.querySelector(".line-comment")?.remove();
      gutter.focus();
    }
    onComment();
  };
  const showBox = () => row.append(h("div.line-comment", comments.box(comment, changed)));
  const begin = () => {
    comments.put(comment);
    if (!row.querySelector(".line-comment")) showBox();
    row.querySelector("textarea")?.focus();
  };
  const label = `Comment on ${isRemoved ? "removed " : ""}line ${comment.line}`;
  const gutter = h("button.gutter", { tabindex: isFirst ? 0 : -1, "aria-label": label, onclick: begin }, comment.line);
  const row = h(
    `div.line.${line.kind}`,
    mayAct() && gutter,
    h("span.gutter", comment.line),
    h("span.sign", SIGNS[line.kind]),
    h("span.source", markup(line.tree), line.ends_in_cr && h("span.cr", { title: "Carriage return" }, "CR")),
  );
  if (mayAct() && comments.all().some(isHere)) showBox();
  return row;
}

/** @param {Review} review @param {Api.changes.File} file @param {Api.diffs.DiffPage | null} first */
function fileCard(review, file, first) {
  const [warning, lines, end] = [h("div"), h("div.code.lines", { onkeydown: moveBetweenLines }), h("div.more-lines")];
  const title = h("summary", h("span.path", file.name), tally(file));

  /** @param {Api.diffs.DiffPage} page */
  function add(page) {
    const firstStop = lines.querySelector(".gutter") ? null : page.lines.find(({ kind }) => kind !== "note");
    lines.append(...page.lines.map((line) => lineRow(review, file, line, line === firstStop)));
    // Its button is about to go. From the title, the next Tab reaches the lines that have come.
    if (firstStop && end.contains(document.activeElement)) title.focus({ preventScroll: true });
    if (page.has_hidden_characters) draw(warning, banner("Characters that can't be seen are spelled out, as in `<U+202E>`."));
    if (page.next) end.replaceChildren(more(page.next));
    else if (lines.hasChildNodes()) end.remove();
    else end.replaceChildren(h("p.aside", file.old_path ? "Only its name has changed." : "Its lines are only in the whole patch."));
  }

  /** @param {number} start */
  const more = (start) =>
    loader(start ? "Show more lines" : "Show its lines", async () => {
      const { id, commit } = review;
      end.ariaBusy = "true";
      const page = get("/page/changes/{id}/file", { id, commit, path: file.path, old_path: file.old_path, start });
      add(await page.finally(() => (end.ariaBusy = null)));
    });

  if (first) add(first);
  else end.append(more(0));
  return h("details.card.diff", { open: true, "aria-label": file.name }, title, warning, lines, end);
}

/** Build the diff. It is not drawn again, so that its lines and its boxes stay. @param {Review} review @param {Api.changes.Files} diff */
export function diffOf(review, { files, first }) {
  if (!files.length) return empty("No file differs from the target");
  const [cards, end] = [h("div.stack"), h("div.more-lines")];

  /** @param {number} count */
  function showFiles(count) {
    const from = cards.childElementCount;
    cards.append(...files.slice(from, count).map((file, index) => fileCard(review, file, from + index ? null : first)));
    const left = files.length - cards.childElementCount;
    if (left) end.replaceChildren(loader(`Show ${counted(left, "more file")}`, () => showFiles(cards.childElementCount + FILES_AT_ONCE)));
    else end.remove();
  }

  /** @param {number} index */
  function goTo(index) {
    showFiles(index + 1);
    setParams({ file: files[index].path });
    const card = cards.children[index];
    // Even the last file must reach the top. One left in view above it would be fetched, and push it away.
    const above = card.getBoundingClientRect().top - whole.getBoundingClientRect().top;
    whole.style.minHeight = `${above + byId("view").clientHeight}px`;
    card.querySelector("summary")?.focus({ preventScroll: true });
    card.scrollIntoView();
  }

  const sum = (/** @type {"added" | "removed"} */ name) => files.reduce((total, file) => total + file[name], 0);
  /** @param {Api.changes.File} file @param {number} index */
  const entry = (file, index) => h("li", h("button.plain", { onclick: () => goTo(index) }, h("span.path", file.name), tally(file)));
  const index = h("ul");
  const fillIndex = () => index.hasChildNodes() || draw(index, files.map(entry));
  const whole = h(
    "div.stack.whole-diff",
    files.length > 1 &&
      h(
        "details.card.file-index",
        { open: files.length <= FEW_FILES, ontoggle: fillIndex },
        h("summary", h("span", counted(files.length, "file")), tally({ added: sum("added"), removed: sum("removed") })),
        index,
      ),
    cards,
    end,
  );
  showFiles(FILES_AT_ONCE);
  for (const card of files.length <= FEW_FILES ? [...cards.children].slice(1) : []) card.querySelector("button")?.click();
  const wanted = files.findIndex(({ path }) => path === param("file"));
  if (wanted >= 0) requestAnimationFrame(() => goTo(wanted));
  return whole;
}
