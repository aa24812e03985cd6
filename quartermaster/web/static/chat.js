// The conversation with the overseer, which is the room `desk`.

import { h } from "./dom.js";
import { roomLog } from "./log.js";
import { empty } from "./parts.js";

/** @param {HTMLElement} page */
export function chatView(page) {
  const log = roomLog("desk", {
    asChat: true,
    placeholder: "Say something to the overseer",
    whenEmpty: empty(
      "Say what you need",
      "Try `ask NICK to file the receipts within 2h`, `what's late?`, `chase a-7` or `cancel a-7`.",
    ),
  });
  const head = h(
    "header.room-head",
    h("h1", "Chat"),
    h("p.quiet", "With the overseer. All of it is on record, in the room desk."),
  );
  page.append(h("div.room", head, log.element));
  return { title: "Chat", refresh: log.refresh };
}
