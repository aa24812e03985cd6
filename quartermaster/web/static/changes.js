// Changes: what waits for the owner, each project's landing queue, and what is still being written.

import { param } from "./address.js";
import { draw, h } from "./dom.js";
import { chip, empty, heading, section } from "./parts.js";
import { get } from "./server.js";
import { todayTabs } from "./today_tabs.js";
import { agentLink, plain, segment } from "./words.js";

/** @typedef {Api.changes.ChangeStatus} Summary */

/** @type {Record<string, string>} */
const TONES = { ready: "needs", needs_owner: "needs", pushed: "needs", failed: "late", landed: "good" };

/** @param {Summary} change */
export const changeChip = ({ state }) => chip(state === "needs_owner" ? "needs you" : plain(state), TONES[state]);

/** @param {Summary} change */
const changeRow = (change) =>
  h(
    "li.row.change-row",
    { "data-key": change.id },
    h(
      "div.what",
      h("a.request", { href: `#/changes/${segment(change.id)}` }, change.position && `${change.position}. `, change.title),
      h("p.standing", h("span.id", change.id), change.agent && agentLink(change.agent), h("span.how", `${change.project} · ${change.standing.replace(/^is /, "")}`)),
    ),
    h("div.state", changeChip(change)),
  );

/** @param {string} title @param {Summary[]} changes */
const group = (title, changes) => changes.length > 0 && section(title, changes.length, h("ul.card.rows", changes.map(changeRow)));

/** @param {Api.changes.ChangeList} listing */
function groups({ projects, changes, finished }) {
  const queued = changes.filter(({ position }) => position).sort((one, other) => (one.position ?? 0) - (other.position ?? 0));
  const others = changes.filter(({ position }) => !position);
  const nothing = projects.length
    ? empty("No change is under way", `Work that you delegate in ${projects.join(" or ")} shows here.`)
    : empty("No projects", "In a project, each assignment has a git worktree of its own, and you review and land it here. Add one with `qm project add NAME PATH`.");
  return [
    !changes.length && nothing,
    group("Needs you", others.filter(({ state }) => state in TONES)),
    [...new Set(queued.map(({ project }) => project))].map((name) => group(`Landing queue of ${name}`, queued.filter(({ project }) => project === name))),
    group("Under way", others.filter(({ state }) => !(state in TONES))),
    finished ? group("Finished lately", finished) || h("p.aside", "No change has finished yet.") : projects.length > 0 && h("p.aside", h("a", { href: "#/changes?finished=true" }, "Show finished changes")),
  ];
}

/** @type {import("./navigation.js").OpenView} */
export function changesView(page) {
  return {
    title: "Changes",
    async refresh() {
      const listing = await get("/page/changes", { finished: Boolean(param("finished")) });
      draw(page, h("div.page", heading("Changes", "Work in your projects, on its way to the target branch."), todayTabs("#/changes"), groups(listing)));
    },
  };
}
