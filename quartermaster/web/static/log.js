// A room's lines in a scrolling box: older ones load above, and new ones arrive below.

import { param, setParams } from "./address.js";
import { draw, h } from "./dom.js";
import { choiceButtons, composer, messageLine, unsentLines } from "./messages.js";
import { acting, banner, toast } from "./parts.js";
import { Abandoned, get, mayAct } from "./server.js";
import { counted, day } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @typedef {Api.rooms.Lines} Page */

const PAGE_LINES = 80;
const MOST_HELD = 2_000;
const NEAR_PIXELS = 120;
const SETTLE_MS = 100; // Some browsers refuse to change the address at every frame of a scroll.

/**
 * Make the box. The line at its top is kept in the address as `at`, unless it is scrolled to the end.
 * @param {string} room
 * @param {object} options
 * @param {string} [options.cited] A LINE or LINE@MARK to open at.
 * @param {boolean} [options.asChat]
 * @param {string} options.placeholder
 * @param {Child} options.whenEmpty
 * @param {(page: Page) => void} [options.onRead] Gets each answer of the server's.
 */
export function roomLog(room, { cited = "", asChat = false, placeholder, whenEmpty, onRead = () => {} }) {
  const list = h("ol.messages");
  const [notes, above, below, unseen] = [h("div"), h("div.edge"), h("div.edge"), h("div.unseen-lines")];
  const [unsent, log] = [h("div"), h("div", { role: "log", "aria-label": `Messages in ${room}` }, list)];
  const box = h("div.scroller", { tabindex: 0 }, above, log, below, unsent);
  // The lines in the list, and the room's length and reading when they were read.
  let held = { first: 0, last: 0, length: 0, reading: 0 };
  let target = Number.parseInt(cited, 10) || null;
  let resumeAt = Math.max(0, Number.parseInt(param("at"), 10)) || null;
  let remark = "",
    seenThrough = 0,
    settling = 0,
    wasAtEnd = false,
    turn = Promise.resolve(),
    scrolling = false;

  /** Run one read at a time, since each starts from where the last one ended. @param {() => Promise<void>} job */
  const inTurn = (job) => (turn = turn.then(job, job));
  /** @param {number | null} first */
  const read = (first, lines = PAGE_LINES) => get("/page/rooms/{room}", { room, first, lines });
  const atBottom = () => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PIXELS;
  const atEnd = () => atBottom() && held.last >= held.length;
  const items = () => /** @type {HTMLElement[]} */ ([...list.children]);
  /** @param {Page} page */
  const lines = (page) => page.messages.map((message) => messageLine(message, message.line === target, asChat));

  function showUnseen() {
    wasAtEnd = atEnd();
    if (wasAtEnd) seenThrough = held.length;
    const count = held.length - seenThrough;
    draw(unseen, count > 0 && h("button.option", { onclick: acting(toEnd) }, counted(count, "new line")));
  }

  function notePosition() {
    if (!box.isConnected || !held.first) return;
    const top = box.getBoundingClientRect().top;
    setParams({ at: !atEnd() && items().find((item) => item.getBoundingClientRect().bottom > top + 1)?.dataset.line });
  }

  /** @param {Page} page */
  function showEdges(page) {
    let today = "";
    for (const item of items()) {
      const at = item.querySelector("time")?.dateTime;
      if (at && (item.dataset.date ??= day(at)) !== today) item.dataset.day = today = item.dataset.date;
      else delete item.dataset.day;
      const [slot, line] = [item.querySelector(".choices"), Number(item.dataset.line)];
      if (slot) draw(slot, page.choices.filter((choice) => choice.line === line).map(choiceButtons));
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

  /** @returns {Promise<void>} */
  async function start() {
    const around = resumeAt ?? target;
    const page = await read(around && Math.max(1, around - PAGE_LINES / 2));
    if (resumeAt && resumeAt > page.room_lines) return latest();
    held = { first: page.first, last: page.last, length: page.room_lines, reading: page.reading };
    seenThrough = held.length;
    list.replaceChildren(...lines(page));
    const found = page.messages.find((message) => message.line === target);
    if (target && (found ? cited.includes("@") && !found.citation.endsWith(`:${cited}`) : !resumeAt)) {
      remark = `Line ${target} is not the message that was linked to. The room may have been re-made; what was cited is in the journal.`;
      list.querySelector(".marked")?.classList.remove("marked");
    }
    showEdges(page);
    box.scrollTop = box.scrollHeight;
    if (resumeAt) list.querySelector(`[data-line="${resumeAt}"]`)?.scrollIntoView({ block: "start" });
    else list.querySelector(".marked")?.scrollIntoView({ block: "center" });
    showUnseen();
  }

  function latest() {
    target = resumeAt = null;
    return start();
  }

  /** @param {Page} page */
  function renumbered(page) {
    if (page.reading === held.reading && page.room_lines >= held.last) return false;
    remark = "This room was re-made or replaced, so it is shown again from its start.";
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

  /** @returns {Promise<void>} */
  async function newer() {
    const following = held.last >= held.length;
    const page = await read(held.last + 1, 200);
    if (renumbered(page)) return latest();
    const stay = following && atBottom();
    if (stay && page.room_lines - held.last > MOST_HELD) return latest();
    Object.assign(held, { last: page.last, length: stay ? page.last : page.room_lines });
    list.append(...lines(page));
    while (stay && list.children.length > MOST_HELD) {
      held.first = Number(list.children[0].getAttribute("data-line")) + 1;
      list.children[0].remove();
    }
    showEdges(page);
    if (stay) box.scrollTop = box.scrollHeight;
    showUnseen();
    if (stay && page.last < page.room_lines) await newer();
  }

  // Far from the end, new lines are only counted.
  async function look() {
    const page = await read(held.last, 1);
    if (renumbered(page)) return latest();
    held.length = page.room_lines;
    showEdges(page);
    showUnseen();
  }

  box.onscroll = async () => {
    showUnseen();
    clearTimeout(settling);
    settling = setTimeout(notePosition, SETTLE_MS);
    const job = box.scrollTop < NEAR_PIXELS && held.first > 1 ? older : atBottom() && held.last < held.length && newer;
    if (!job || scrolling) return;
    scrolling = true;
    await inTurn(job).catch((error) => error instanceof Abandoned || toast(error.message, true));
    scrolling = false;
  };

  // A phone's keyboard or a growing draft makes the box shorter, and must not hide the last lines.
  let height = 0;
  new ResizeObserver(() => {
    if (wasAtEnd) box.scrollTop = box.scrollHeight;
    else if (height > box.clientHeight) box.scrollTop += height - box.clientHeight;
    height = box.clientHeight;
  }).observe(box);

  function toEnd() {
    box.scrollTop = box.scrollHeight;
    return inTurn(() => (held.first && held.last >= held.length ? newer() : latest()));
  }

  function showUnsent() {
    draw(unsent, unsentLines(room));
    if (unsent.children.length) box.scrollTop = box.scrollHeight;
  }

  const form = mayAct() && composer(room, placeholder, showUnsent, toEnd);
  return {
    element: h(asChat ? "div.log.chat" : "div.log", notes, box, unseen, form),
    async refresh() {
      await inTurn(() => (!held.first ? start() : held.last >= held.length ? newer() : look()));
      draw(unsent, unsentLines(room));
    },
  };
}
