// A request or a result to read, with its raw text, a copy and a download.

import { h } from "./dom.js";
import { markdown } from "./markdown.js";
import { acting, toast } from "./parts.js";
import { get } from "./server.js";
import { number, segment } from "./words.js";

const SHORT_REQUEST = 300; // One that is shorter, and shows just as it was written, needs no buttons.

/**
 * Make the function that draws one of an assignment's texts. It remembers how the text is being read.
 * @param {string} id
 * @param {"request" | "result" | "prose"} part
 * @param {() => void} redraw
 */
export function reader(id, part, redraw) {
  let isRaw = false;
  /** @type {Api.markdown.Document | undefined} */
  let fetched;

  /** @param {Api.markdown.Document} start */
  return (start) => {
    const shown = !start.is_whole && fetched?.characters === start.characters ? fetched : start;
    const whole = async () => (shown.is_whole ? shown : get("/page/work/{id}/text/{part}", { id, part }));
    const showAll = async () => {
      fetched = await whole();
      redraw();
    };
    const switchForm = () => {
      isRaw = !isRaw;
      redraw();
    };
    const copy = async () => {
      // Safari takes text only during the click, so it is given a promise of the text.
      const text = whole().then((all) => new Blob([all.text], { type: "text/plain" }));
      await Promise.all([text, navigator.clipboard.write([new ClipboardItem({ "text/plain": text })])]);
      toast(`Copied ${number(shown.characters)} characters.`);
    };
    const formatted = markdown(shown.tree);
    if (part === "request" && shown.characters < SHORT_REQUEST && formatted.textContent === shown.text) return formatted;
    return h(
      "div.reader",
      isRaw ? h("pre.raw", shown.text) : formatted,
      h(
        "div.buttons.reader-tools",
        !shown.is_whole &&
          h("button.more", { onclick: acting(showAll) }, `Show all ${number(shown.characters)} characters`),
        h("button.plain", { "data-key": "raw", "aria-pressed": String(isRaw), onclick: switchForm }, "Raw"),
        // A page has a clipboard only over HTTPS, or on the same machine.
        isSecureContext && h("button.plain", { "data-key": "copy", onclick: acting(copy) }, "Copy"),
        h("a.button.plain", { href: `/page/download/${segment(id)}/${part}`, download: true }, "Download"),
      ),
    );
  };
}
