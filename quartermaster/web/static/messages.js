// One line of a room or the chat, the buttons of a question that it shows, and the box that posts the next.

import { draw, h } from "./dom.js";
import { markdown } from "./markdown.js";
import { outbox } from "./outbox.js";
import { acting, chip, moreButton, sendOnEnter } from "./parts.js";
import { get, mayAct, postAbout, postOnce, session } from "./server.js";
import { clock, exactly, prose, segment } from "./words.js";

/** @typedef {Api.rooms.Line} Line */

/** @param {Line} message */
function marks(message) {
  if (message.trust === "unverified")
    return h("span.chip.late", { title: "Anyone could have written this. It counts for nothing." }, "unverified");
  if (message.repeats) return chip(`copy of line ${message.repeats}`, "needs");
  return message.trust !== "verified" && chip(message.trust);
}

/** The chat is formatted. A room is the record, so it shows each line as written. @param {Line} message @param {boolean} asChat */
function words({ text, formatted }, asChat) {
  if (asChat && formatted) return h("div.text.formatted", markdown(formatted));
  const addressed = `@${session.owner} `;
  return h("p.text", prose(asChat && text.startsWith(addressed) ? text.slice(addressed.length) : text));
}

/** @param {Line} message @param {boolean} marked @param {boolean} asChat @returns {HTMLElement} */
export function messageLine(message, marked, asChat) {
  const { room, line } = message;
  const counts = message.trust !== "unverified" && !message.repeats;
  const tones = [
    counts && message.nick.toLowerCase() === session.owner.toLowerCase() && "mine",
    !counts && "doubted",
    marked && "marked",
    !asChat && message.is_record && "record",
    counts && message.mentions_owner && !asChat && "to-me",
  ];
  const choices = asChat && mayAct() && h("div.choices.stack");
  /** @param {Line} shown @returns {import("./dom.js").Child} */
  const parts = (shown) => [
    h(
      "header",
      h("strong", shown.nick),
      marks(shown),
      shown.at && h("time", { datetime: shown.at, title: exactly(shown.at) }, clock(shown.at)),
      h("a.id", { href: `#/rooms/${segment(shown.citation)}`, "aria-label": `Link to line ${line}` }, `#${line}`),
    ),
    words(shown, asChat),
    moreButton(shown.characters_left_out, async () =>
      draw(item, parts(await get("/page/rooms/{room}/{line}", { room, line }))),
    ),
    choices,
  ];
  const item = h(["li.message", ...tones.filter(Boolean)].join("."), { "data-line": line }, parts(message));
  return item;
}

/** Each press is for the question as its line showed it. @param {Api.rooms.Choice} choice */
export const choiceButtons = ({ id, version, options }) =>
  h(
    "div.buttons",
    { "data-key": `${id} ${version}`, role: "group", "aria-label": `Answer ${id}` },
    h("span.id", id),
    options.map((text) =>
      h("button.option", { onclick: acting(() => postAbout({ id, version }, "/api/answer", { text })) }, text),
    ),
  );

/** @param {string} room */
const outboxOf = (room) => outbox(`room ${room.toLowerCase()}`);

/** @param {string} room */
export const unsentLines = (room) =>
  outboxOf(room)
    .unsent()
    .map((text) => h("p.text.unsent", `Sending: ${text}`));

/**
 * @param {string} room
 * @param {string} placeholder
 * @param {() => void} onQueue Called whenever the unsent lines have changed.
 * @param {() => Promise<unknown>} onSent
 */
export function composer(room, placeholder, onQueue, onSent) {
  const queue = outboxOf(room);
  const box = { name: "text", rows: 1, required: true, placeholder, "aria-label": placeholder };
  /** @param {string} text */
  const post = (text) =>
    room === "desk" ? postOnce("/api/say", { text, wait: false }) : postOnce("/api/room_say", { room, text });
  /** @param {Event & {currentTarget: HTMLFormElement}} event */
  async function onsubmit(event) {
    const sent = queue.submit(event, post);
    onQueue();
    // A failure to read the room is one that the view's own refresh meets and reports.
    if (await sent) await onSent().catch(() => {});
    onQueue();
  }
  const field = queue.box(h("textarea", { ...box, onkeydown: sendOnEnter }));
  return h("form.reply.composer", { onsubmit }, field, h("button.primary", "Send"));
}
