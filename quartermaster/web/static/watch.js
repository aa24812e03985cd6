// The latest turn on an assignment, live, with a box to steer it and a button to stop it.

import { draw, h } from "./dom.js";
import { asBegun, drafted, forget, hasDraft } from "./drafts.js";
import { resume } from "./members.js";
import { acting, chip, section, sendOnEnter, toast } from "./parts.js";
import { get, post, postAbout, postOnce } from "./server.js";
import { clock, counted, sentence } from "./words.js";

/** @typedef {Api.watch.TurnEntry} Entry */

const MOST_ENTRIES = 500;
const FIRST_LINES = 8;

/** @param {string} text */
function output(text) {
  const lines = text.split("\n");
  const more = lines.slice(FIRST_LINES);
  return [
    text && h("pre.output", lines.slice(0, FIRST_LINES).join("\n")),
    more.length > 0 && h("details", h("summary", counted(more.length, "more line")), h("pre.output", more.join("\n"))),
  ];
}

/** @param {Entry} entry @param {Entry | undefined} result @param {boolean} isRunning */
function describe(entry, result, isRunning) {
  if (entry.kind === "text") return h("p.text", entry.text);
  if (entry.kind === "asked") return h("p.quiet", `It asked for permission to use ${entry.title}.`);
  if (entry.kind === "result") return output(entry.text);
  if (entry.kind !== "call") return h("p.quiet", entry.text);
  const outcome = result?.title ?? (isRunning ? "running" : "no result");
  return [
    h("p.did", h("strong", entry.title), chip(outcome, { ok: "good", failed: "late", denied: "needs" }[outcome])),
    h("pre.command", entry.text),
    result && output(result.text),
  ];
}

/** Draw the entries, with each result under its call. @param {Entry[]} entries @param {boolean} isRunning */
function log(entries, isRunning) {
  const first = Math.max(0, entries.length - MOST_ENTRIES);
  const shown = entries.slice(first);
  const calls = new Set(shown.filter(({ kind }) => kind === "call").map(({ call }) => call));
  const results = new Map(shown.filter(({ kind }) => kind === "result").map((entry) => [entry.call, entry]));
  return h(
    "ol.turn-log",
    { tabindex: 0, "aria-label": "What the agent did" },
    first > 0 && h("li", h("span"), h("p.quiet", `${counted(first, "earlier step")} not shown`)),
    shown.map(
      (entry, index) =>
        !(entry.kind === "result" && calls.has(entry.call)) &&
        h(
          "li",
          { "data-key": first + index },
          h("time", entry.at && clock(entry.at)),
          h("div", describe(entry, results.get(entry.call), isRunning)),
        ),
    ),
  );
}

/** @param {Api.assignment.AssignmentPage} work */
function steeringBox(work) {
  const key = `steer ${work.id}`;
  /** @param {Record<string, string>} fields */
  const steer = async ({ text }) => {
    const result = await postAbout(asBegun(key, work), "/api/follow_up", { text, amend: true }, postOnce);
    forget(key, text);
    toast([`Sent to ${result.agent}, as an amendment. `, sentence(result.note ?? "")]);
  };
  const field = { name: "text", rows: 1, required: true, placeholder: "Steer it", "aria-label": `Steer ${work.id}` };
  return h(
    "form.reply",
    { onsubmit: acting(steer) },
    drafted(key, h("textarea", { ...field, onkeydown: sendOnEnter }), work),
    h("button.primary", "Steer"),
  );
}

/** @param {Api.watch.Turn} turn */
function brake({ agent, is_running, is_paused, obstacle }) {
  const stop = async () => {
    const { turns = [] } = await post("/api/pause", { nick: agent, now: true });
    const reason = turns.find(({ outcome }) => outcome === "running")?.reason;
    if (reason) toast(`${agent} is paused, but its turn is still running: ${reason}.`, true);
    else toast(`${agent} has stopped, and is paused until you resume it.`);
  };
  if (is_running) {
    const button = h("button.danger", { "data-key": "stop", onclick: acting(stop) }, "Stop");
    return h("div.buttons", button, h("span.aside", `This also pauses ${agent}.`));
  }
  if (is_paused)
    return h("div.buttons", h("button", { "data-key": "resume", onclick: acting(() => resume(agent)) }, `Resume ${agent}`));
  return obstacle && h("p.aside", obstacle);
}

/** Follow the turns on an assignment, and draw the latest in `holder`. @param {HTMLElement} holder */
export function watcher(holder) {
  /** @type {Api.watch.Turn | undefined} */
  let turn;
  /** @type {Entry[]} */
  let entries = [];
  let drawn = "";

  /** @param {Api.assignment.AssignmentPage} work @param {Api.watch.Turn} turn */
  function show(work, turn) {
    const old = holder.querySelector(".turn-log");
    const isScrolledBack = old && old.scrollHeight - old.scrollTop - old.clientHeight > 30;
    const isOpen = !work.outcome;
    const mayHaveWords = (isOpen && turn.is_running) || hasDraft(`steer ${work.id}`);
    const content = [
      entries.length > 0 && log(entries, turn.is_running),
      mayHaveWords && steeringBox(work),
      isOpen && brake(turn),
    ];
    const title = turn.is_running ? "Running now" : "Latest turn";
    const isWorthShowing =
      turn.is_running || mayHaveWords || (isOpen && turn.is_paused) || entries.some(({ kind }) => kind === "call");
    const drawing = section(title, null, h("div.card.stack.turn", content));
    drawing.dataset.key = "turn";
    draw(holder, isWorthShowing && drawing);
    const fresh = holder.querySelector(".turn-log");
    if (fresh && !isScrolledBack) fresh.scrollTop = fresh.scrollHeight;
  }

  return {
    isRunning: () => Boolean(turn?.is_running),
    /** @param {Api.assignment.AssignmentPage} work */
    async look(work) {
      const before = turn;
      const read = await get("/page/work/{id}/turn", { id: work.id, turn: turn?.turn, position: turn?.position });
      if (turn !== before) return; // Another look has read the same.
      entries = read.turn === turn?.turn ? entries.concat(read.entries) : read.entries;
      turn = read;
      const state = JSON.stringify([{ ...turn, entries: entries.length }, work.version]);
      if (state !== drawn) show(work, turn);
      drawn = state;
    },
  };
}
