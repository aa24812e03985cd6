// @ts-nocheck
// An assignment as a row of a list, with the bar of its silence against its normal.

import { h } from "./dom.js";
import { chip } from "./parts.js";
import { agentLink, number, plain, segment, spoken, teamLink, when } from "./words.js";

const NORMALS_SHOWN = 3; // Where the owner is told.

export function stateChip(row) {
  if (row.outcome) return chip(row.outcome, { done: "good", failed: "late", declined: "needs" }[row.outcome]);
  if (row.overdue || row.past_due) return chip(row.overdue ? "overdue" : "past due", "late");
  return chip(plain(row.state), row.turn === "owner" ? "needs" : "");
}

export function silence(row) {
  if (row.state === "waiting") return h("div.silence.ended", `after ${row.after_all.join(", ")}`);
  const minutes = row.silent_for_minutes;
  const silent = `silent ${minutes ? spoken(minutes * 60) : "under 1 min"}`;
  if (!row.expect_minutes)
    return h("div.silence", h("div.bar.unknown"), h("p", h("span", silent), h("span", "no normal")));
  const normal = `normal ${spoken(row.expect_minutes * 60)}`;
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

function workRow(row, historic) {
  const unseen = row.observed === false && !row.outcome && !historic;
  return h(
    "li.row",
    { "data-key": row.id },
    h(
      "div.what",
      h("a.request", { href: `#/${segment(row.id)}` }, row.request),
      h(
        "p.standing",
        h("span.id", row.id),
        row.agent ? agentLink(row.agent) : teamLink(row.room),
        unseen && chip("on record only", "needs"),
        h("span.how", row.standing),
      ),
    ),
    h("div.state", stateChip(row)),
    row.outcome ? h("div.silence.ended", when(row.closed_at)) : silence(row),
  );
}

/** Requests that are held until other work is done, as rows like the rest. */
export const waitingRows = (listing) => listing.waiting.map((row) => ({ ...row, state: "waiting" }));

/** With `most`, the rest wait behind a button that calls `showAll`. `historic` rows are a replay of the record. */
export function workList(rows, { most = Infinity, showAll, historic = false } = {}) {
  return h(
    "ul.card.rows",
    rows.slice(0, most).map((row) => workRow(row, historic)),
    rows.length > most && h("li.more", h("button.plain", { onclick: showAll }, `Show all ${number(rows.length)}`)),
  );
}
