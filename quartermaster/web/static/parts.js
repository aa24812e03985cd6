// Small pieces that every view is made of.

import { byId, draw, h } from "./dom.js";
import { Abandoned } from "./server.js";
import { counted, number, sentence } from "./words.js";

/** @import { Child } from "./dom.js" */

/** `tone` is "late", "needs", "good" or nothing. @param {Child} text */
export const chip = (text, tone = "") => h(`span.chip.${tone}`, text);
/** Mark any priority but the normal one. An agent may have written any word as a task's. @param {string} priority */
export const priorityChip = (priority) =>
  priority !== "normal" && chip(priority, priority === "urgent" ? "late" : priority === "high" ? "needs" : "");
/** @param {string} text */
export const banner = (text, tone = "needs") => h(`p.banner.${tone}`, { role: "note" }, sentence(text));
/** @param {Child} title @param {string | null} [text] */
export const empty = (title, text) => h("div.empty", h("strong", title), text && h("p", sentence(text)));
/** @param {Child} title @param {Child} [about] @param {...Child} tools */
export const heading = (title, about, ...tools) =>
  h("header.heading", h("div", h("h1", title), about && h("p.quiet", about)), h("div.buttons", tools));

/** @param {string} title @param {number | null} count @param {...Child} content */
export function section(title, count, ...content) {
  const head = h("h2", title, count != null && h("span.count", number(count)));
  return h("section", { "data-key": title, "aria-label": title }, head, content);
}

/** @param {string[][]} links Pairs of a label and an address. @param {string} current */
export const tabs = (links, current) =>
  h(
    "nav.tabs",
    links.map(([label, href]) => h("a", { href, "aria-current": href === current && "page" }, label)),
  );

/** @param {{unreachable: {reason: string}[]}} result */
export const unreadable = (result) => result.unreachable.map((one) => banner(`Incomplete: ${one.reason}`, "late"));

/**
 * A button that shows the rest of a text which was cut, or nothing if it is whole.
 * @param {number} leftOut
 * @param {() => unknown} showWhole
 */
export const moreButton = (leftOut, showWhole) =>
  leftOut > 0 && h("button.plain", { onclick: acting(showWhole) }, `Show ${counted(leftOut, "more character")}`);

/** Make a button that runs an action. The usual choice stands out. @param {Child} label @param {() => unknown} action */
export const actionButton = (label, action, isUsual = false) =>
  h(isUsual ? "button.option" : "button", { type: "button", onclick: acting(action) }, label);

/** Draw those of the named facts that have a value. @param {Record<string, Child>} named */
export const facts = (named, spec = "dl.facts") =>
  h(
    spec,
    Object.entries(named).map(([name, fact]) => fact && h("div", h("dt", name), h("dd", fact))),
  );

let toastTimer = 0;

/** Take away a refusal that no longer says how things stand. */
export const clearRefusal = () => byId("toast").querySelector(".refused")?.remove();

/** A refusal stays until the next try, the next view or the next connection. @param {Child} content */
export function toast(content, refused = false) {
  const holder = byId("toast");
  const close = () => draw(holder);
  clearTimeout(toastTimer);
  draw(holder, h(refused ? "div.refused" : "div", h("p", content), h("button.plain", { onclick: close }, "Close")));
  if (!refused) toastTimer = setTimeout(close, 7_000);
}

/**
 * Make a handler for a button or a form. It runs `action` once at a time, and shows what it refuses.
 * @param {(fields: Record<string, string>, element: HTMLElement) => unknown} action
 * @param {(reason: Child) => void} onRefusal
 * @returns {(event: Event) => Promise<void>}
 */
export function acting(action, onRefusal = (reason) => toast(reason, true)) {
  return async (event) => {
    const element = /** @type {HTMLElement} */ (event.currentTarget);
    event.preventDefault();
    // The second click of a double one could land on the next item's button, as that moves up.
    if (element.hasAttribute("aria-busy") || (event instanceof MouseEvent && event.detail > 1)) return;
    element.setAttribute("aria-busy", "true");
    clearRefusal();
    try {
      const fields = element instanceof HTMLFormElement ? Object.fromEntries(new FormData(element)) : {};
      await action(/** @type {Record<string, string>} */ (fields), element);
    } catch (error) {
      if (!(error instanceof Abandoned)) onRefusal(sentence(/** @type {Error} */ (error).message));
    } finally {
      element.removeAttribute("aria-busy");
    }
  };
}

/**
 * For a textarea: Enter sends and Shift+Enter breaks the line, except on a touch keyboard.
 * @param {KeyboardEvent & {currentTarget: HTMLTextAreaElement}} event
 */
export function sendOnEnter(event) {
  const sends = event.ctrlKey || event.metaKey || !(event.shiftKey || matchMedia("(pointer: coarse)").matches);
  if (event.key === "Enter" && sends && !event.isComposing) {
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  }
}
