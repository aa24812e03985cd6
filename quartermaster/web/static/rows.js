// An assignment as a row of a list, with the bar of its silence against its normal.

import { accept } from "./dialogs.js";
import { h } from "./dom.js";
import { acting, chip, priorityChip } from "./parts.js";
import { mayAct } from "./server.js";
import { agentLink, formatDuration, number, plain, segment, teamLink, when } from "./words.js";

/**
 * @typedef {Partial<Api.today.TodayRow> & Pick<Api.results.AssignmentRow, "id" | "room" | "request" | "state">} Row
 *   Work that is not asked yet has few of a row's keys.
 */

const NORMALS_SHOWN = 3; // Where the owner is told.

/** @param {{state: string, turn?: string, outcome?: string | null, overdue?: boolean, past_due?: boolean}} row */
export function stateChip(row) {
  if (row.outcome) return chip(row.outcome, { done: "good", failed: "late", declined: "needs" }[row.outcome]);
  if (row.overdue || row.past_due) return chip(row.overdue ? "overdue" : "past due", "late");
  return chip(plain(row.state), row.turn === "owner" ? "needs" : "");
}

/** @param {Row} row */
export function silence(row) {
  if (row.state === "waiting") return h("div.silence.ended", Boolean(row.after) && `after ${row.after_all?.slice(0, 3).join(", ")}`);
  if (row.turn === "owner" && !row.overdue) return h("div.silence.ended", "waits for you");
  const minutes = row.agent_silent_for_minutes ?? 0;
  const silent = `silent ${minutes ? formatDuration(minutes * 60) : "under 1 min"}`;
  if (!row.expect_minutes)
    return h("div.silence", h("div.bar.unknown"), h("p", h("span", silent), h("span", "no normal")));
  const normal = `normal ${formatDuration(row.expect_minutes * 60)}`;
  // Whole minutes can't show that a normal of seconds has passed.
  const normals = Math.min(NORMALS_SHOWN, Math.max(minutes / row.expect_minutes, row.overdue ? 1.05 : 0.04));
  const meter = {
    role: "meter",
    "aria-label": "Silence",
    "aria-valuetext": `${silent}, ${normal}`,
    "aria-valuemin": 0,
    "aria-valuemax": NORMALS_SHOWN,
    "aria-valuenow": normals.toFixed(2),
  };
  const tone = row.overdue ? "late" : row.turn === "agent" ? "" : "resting";
  return h(
    "div.silence",
    h(`div.bar.${tone}`, meter, h("i", { style: { width: `${(100 * normals) / NORMALS_SHOWN}%` } })),
    h("p", h("span", silent), h("span", normal)),
  );
}

/** @param {Row} row @param {boolean} historic */
function workRow(row, historic) {
  const unseen = row.observed === false && !row.outcome && !historic;
  const { id, priority = "normal" } = row;
  const acceptProse = () => accept({ id, message: row.last_word_message ?? "", text: row.last_word ?? "" });
  return h(
    "li.row",
    { "data-key": id },
    h(
      "div.what",
      h("a.request", { href: `#/${segment(id)}` }, row.request),
      h(
        "p.standing",
        h("span.id", id),
        row.agent ? agentLink(row.agent) : teamLink(row.room),
        !row.outcome && priorityChip(priority),
        row.is_amended && chip("amended"),
        unseen && chip("on record only", "needs"),
        h("span.how", row.standing),
        row.can_accept && mayAct() && h("button.plain", { onclick: acting(acceptProse) }, "Accept"),
      ),
    ),
    h("div.state", stateChip(row)),
    row.closed_at ? h("div.silence.ended", when(row.closed_at)) : silence(row),
  );
}

/** Requests that are held until other work is done, as rows like the rest. @param {{waiting: Api.results.WaitingRow[]}} listing */
export const waitingRows = (listing) => listing.waiting.map((row) => ({ ...row, state: "waiting" }));

/** The button that shows the rest of a list of `total`. @param {number} total @param {() => unknown} [showAll] */
export const showAllButton = (total, showAll) => h("button.plain", { onclick: showAll }, `Show all ${number(total)}`);

/**
 * @param {Row[]} rows
 * @param {{most?: number, total?: number, showAll?: () => unknown, historic?: boolean}} how
 *   With `most`, the rest of `total` wait behind a button that calls `showAll`. `historic` rows are a replay of the record.
 */
export function workList(rows, { most = Infinity, total = rows.length, showAll, historic = false } = {}) {
  return h(
    "ul.card.rows",
    rows.slice(0, most).map((row) => workRow(row, historic)),
    total > most && h("li.more", showAllButton(total, showAll)),
  );
}
