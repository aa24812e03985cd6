// Small pieces that every view is made of.

import { draw, h } from "./dom.js";
import { number, sentence } from "./words.js";

/** `tone` is "late", "needs", "good" or nothing. */
export const chip = (text, tone = "") => h(`span.chip.${tone}`, text);
export const banner = (text, tone = "needs") => h(`p.banner.${tone}`, { role: "note" }, sentence(text));
export const empty = (title, text) => h("div.empty", h("strong", title), text && h("p", sentence(text)));
export const heading = (title, about, ...tools) =>
  h("header.heading", h("div", h("h1", title), about && h("p.quiet", about)), h("div.buttons", tools));

export function section(title, count, ...content) {
  const head = h("h2", title, count != null && h("span.count", number(count)));
  return h("section", { "data-key": title, "aria-label": title }, head, content);
}

/** `links` are [label, address] pairs. */
export const tabs = (links, current) =>
  h(
    "nav.tabs",
    links.map(([label, href]) => h("a", { href, "aria-current": href === current && "page" }, label)),
  );

export const unreadable = (result) => result.unreachable.map((one) => banner(`Incomplete: ${one.reason}`, "late"));

let toastTimer;

/** A refusal stays until it is closed. */
export function toast(content, refused = false) {
  const holder = document.getElementById("toast");
  const close = () => draw(holder);
  clearTimeout(toastTimer);
  draw(holder, h(refused ? "div.refused" : "div", h("p", content), h("button.plain", { onclick: close }, "Close")));
  if (!refused) toastTimer = setTimeout(close, 7_000);
}

/** A handler for a button or a form. It runs `action` once at a time, and shows what it refuses. */
export function acting(action, onRefusal = (reason) => toast(reason, true)) {
  return async (event) => {
    const element = event.currentTarget;
    event.preventDefault();
    // The second click of a double one could land on the next item's button, as that moves up.
    if (element.hasAttribute("aria-busy") || event.detail > 1) return;
    element.setAttribute("aria-busy", "true");
    try {
      await action(element instanceof HTMLFormElement ? Object.fromEntries(new FormData(element)) : {}, element);
    } catch (error) {
      onRefusal(sentence(error.message));
    } finally {
      element.removeAttribute("aria-busy");
    }
  };
}

/** For a textarea: Enter sends and Shift+Enter breaks the line, except on a touch keyboard. */
export function sendOnEnter(event) {
  const sends = event.ctrlKey || event.metaKey || !(event.shiftKey || matchMedia("(pointer: coarse)").matches);
  if (event.key === "Enter" && sends && !event.isComposing) {
    event.preventDefault();
    event.currentTarget.form.requestSubmit();
  }
}
