// @ts-nocheck
// A room's lines in a scrolling box: older ones load above, and new ones arrive below.

import { draw, h } from "./dom.js";
import { drafted, forget } from "./drafts.js";
import { acting, banner, chip, sendOnEnter, toast } from "./parts.js";
import { get, mayAct, postOnce, session } from "./server.js";
import { clock, counted, day, exactly, prose, segment } from "./words.js";

const PAGE_LINES = 80;
const MOST_HELD = 2_000;
const NEAR_PIXELS = 120;

function marks(message) {
  if (message.trust === "unverified")
    return h("span.chip.late", { title: "Anyone could have written this. It counts for nothing." }, "unverified");
  if (message.repeats) return chip(`copy of line ${message.repeats}`, "needs");
  return message.trust !== "verified" && chip(message.trust);
}

function messageLine(message, marked, asChat) {
  const counts = message.trust !== "unverified" && !message.repeats;
  const mine = counts && message.nick.toLowerCase() === session.owner.toLowerCase();
  const addressed = `@${session.owner} `;
  const text = h(
    "p.text",
    prose(asChat && message.text.startsWith(addressed) ? message.text.slice(addressed.length) : message.text),
  );
  const showWhole = async (_, button) => {
    text.replaceChildren((await get(`/page/rooms/${segment(message.room)}/${message.line}`)).text);
    button.remove();
  };
  const tones = [
    mine && "mine",
    !counts && "doubted",
    marked && "marked",
    counts && message.mentions_owner && !asChat && "to-me",
  ];
  return h(
    ["li.message", ...tones.filter(Boolean)].join("."),
    { "data-line": message.line },
    h(
      "header",
      h("strong", message.nick),
      marks(message),
      message.at && h("time", { datetime: message.at, title: exactly(message.at) }, clock(message.at)),
      h(
        "a.id",
        { href: `#/rooms/${segment(message.citation)}`, "aria-label": `Link to line ${message.line}` },
        `#${message.line}`,
      ),
    ),
    text,
    message.characters_left_out > 0 &&
      h(
        "button.plain",
        { onclick: acting(showWhole) },
        `Show ${counted(message.characters_left_out, "more character")}`,
      ),
  );
}

function composer(room, placeholder, onSent) {
  const box = h("textarea", {
    name: "text",
    rows: 1,
    required: true,
    placeholder,
    "aria-label": placeholder,
    onkeydown: sendOnEnter,
  });
  drafted(`room ${room}`, box);
  const send = async () => {
    const text = box.value;
    await (room === "desk" ? postOnce("/api/say", { text, wait: false }) : postOnce("/api/room_say", { room, text }));
    forget(`room ${room}`, text);
    await onSent();
  };
  return h("form.reply.composer", { onsubmit: acting(send) }, box, h("button.primary", "Send"));
}

/** `cited` is a LINE or LINE@MARK to open at. `onRead` gets each answer of the server's. */
export function roomLog(room, { cited = "", asChat = false, placeholder, whenEmpty, onRead = () => {} }) {
  const list = h("ol.messages", { role: "log", "aria-label": `Messages in ${room}` });
  const [notes, above, below] = [h("div"), h("div.edge"), h("div.edge")];
  const box = h("div.scroller", { tabindex: 0 }, above, list, below);
  let held = null; // The lines in the list: first, last, and the room's length and reading when they were read.
  let target = Number.parseInt(cited, 10) || null;
  let remark = "",
    turn = Promise.resolve(),
    scrolling = false;

  // One read at a time, since each starts from where the last one ended.
  const inTurn = (job) => (turn = turn.then(job, job));
  const read = (first, lines = PAGE_LINES) => get(`/page/rooms/${segment(room)}`, { first, lines });
  const atBottom = () => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PIXELS;
  const lines = (page) => page.messages.map((message) => messageLine(message, message.line === target, asChat));

  function showEdges(page) {
    let today = null;
    for (const item of list.children) {
      const at = item.querySelector("time")?.dateTime;
      if (at && (item.day ??= day(at)) !== today) item.dataset.day = today = item.day;
      else delete item.dataset.day;
    }
    draw(notes, remark && banner(remark));
    draw(
      above,
      held.first > 1
        ? h("button.plain", { onclick: acting(() => inTurn(older)) }, "Older lines")
        : !list.children.length && whenEmpty,
    );
    draw(
      below,
      held.last < held.length
        ? h(
            "button.plain",
            { onclick: acting(() => inTurn(latest)) },
            `${counted(held.length - held.last, "later line")}: go to the end`,
          )
        : page.thinking && h("p.quiet.thinking", "The overseer is on it…"),
    );
    onRead(page);
  }

  async function start() {
    const page = await read(target && Math.max(1, target - PAGE_LINES / 2));
    held = { first: page.first, last: page.last, length: page.room_lines, reading: page.reading };
    list.replaceChildren(...lines(page));
    const found = page.messages.find((message) => message.line === target);
    if (target && (!found || (cited.includes("@") && !found.citation.endsWith(`:${cited}`)))) {
      remark = `Line ${target} is not the message that was linked to. The room may have been re-made; what was cited is in the journal.`;
      list.querySelector(".marked")?.classList.remove("marked");
    }
    showEdges(page);
    box.scrollTop = box.scrollHeight;
    list.querySelector(".marked")?.scrollIntoView({ block: "center" });
  }

  function latest() {
    target = null;
    return start();
  }

  function renumbered(page) {
    if (page.reading === held.reading && page.room_lines >= held.last) return false;
    remark = "This room was re-made or replaced, so it is shown afresh.";
    return true;
  }

  async function older() {
    if (held.first === 1) return;
    const first = Math.max(1, held.first - PAGE_LINES);
    const page = await read(first, held.first - first);
    if (renumbered(page)) return latest();
    const fromBottom = box.scrollHeight - box.scrollTop;
    held.first = first;
    list.prepend(...lines(page));
    showEdges(page);
    box.scrollTop = box.scrollHeight - fromBottom;
  }

  async function newer() {
    const following = held.last >= held.length;
    const page = await read(held.last + 1, 200);
    if (renumbered(page)) return latest();
    const stay = following && atBottom();
    if (stay && page.room_lines - held.last > MOST_HELD) return latest();
    Object.assign(held, { last: page.last, length: stay ? page.last : page.room_lines });
    list.append(...lines(page));
    while (stay && list.children.length > MOST_HELD) {
      held.first = Number(list.firstChild.dataset.line) + 1;
      list.firstChild.remove();
    }
    showEdges(page);
    if (stay) box.scrollTop = box.scrollHeight;
    if (stay && page.last < page.room_lines) await newer();
  }

  // Far from the end, new lines are only counted.
  async function look() {
    const page = await read(held.last, 1);
    if (renumbered(page)) return latest();
    held.length = page.room_lines;
    showEdges(page);
  }

  box.onscroll = async () => {
    const job =
      held && (box.scrollTop < NEAR_PIXELS && held.first > 1 ? older : atBottom() && held.last < held.length && newer);
    if (!job || scrolling) return;
    scrolling = true;
    await inTurn(job).catch((error) => toast(error.message, true));
    scrolling = false;
  };

  // A phone's keyboard or a growing draft makes the box shorter, and must not hide the last lines.
  let height = 0;
  new ResizeObserver(() => {
    if (height > box.clientHeight) box.scrollTop += height - box.clientHeight;
    height = box.clientHeight;
  }).observe(box);

  function toEnd() {
    box.scrollTop = box.scrollHeight;
    return inTurn(() => (held && held.last >= held.length ? newer() : latest()));
  }

  return {
    element: h(asChat ? "div.log.chat" : "div.log", notes, box, mayAct() && composer(room, placeholder, toEnd)),
    refresh: () => inTurn(() => (!held ? start() : held.last >= held.length ? newer() : look())),
  };
}
