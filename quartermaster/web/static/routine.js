// What recurs: the schedules, and the reports of earlier sweeps.

import { link, param } from "./address.js";
import { addSchedule } from "./delegate.js";
import { dialog } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { actionButton, empty, heading, toast } from "./parts.js";
import { get, mayAct, post } from "./server.js";
import { todayTabs } from "./today_tabs.js";
import { agentLink, formatDuration, number, prose, teamLink, when, workLink } from "./words.js";

/** @import { OpenView } from "./navigation.js" */

/** @type {Record<string, string>} */
const SECTIONS = {
  goals: "Goals",
  needs_you: "For you",
  late: "Late",
  finished: "Finished",
  open: "Under way",
  unattributed: "Said, but not of which assignment",
  unreachable: "Could not be read",
  notes: "Notes",
};
const COUNTED = ["needs_you", "late", "finished", "open"];

/** @param {string} id */
function endSchedule(id) {
  const remove = async () => `Removed ${(await post("/api/schedule_remove", { id })).id}.`;
  const fields = h("p.quiet", "It asks nothing more. What it has asked for stays open.");
  dialog(`Remove ${id}?`, fields, "Remove it", remove, { tone: "danger", leave: "Keep it" });
}

/** @param {Api.schedules.ScheduleRow} schedule */
function scheduleRow({ id, cron, agent, room, request, next_at, open, due, check, reviewer, expect_minutes }) {
  const terms = { due, check, reviewer, normal: expect_minutes && formatDuration(expect_minutes * 60) };
  return h(
    "li.task",
    { "data-key": id },
    h(
      "div",
      h("p.text", request),
      h(
        "p.standing",
        h("span.id", id),
        agent ? agentLink(agent) : teamLink(room),
        h("code", cron),
        h("span", next_at ? ["next ", when(next_at)] : "never"),
        Object.entries(terms).map(([name, value]) => Boolean(value) && h("span", `· ${name} ${value}`)),
        open.length > 0 && h("span", "· still open: ", open.map((one) => [workLink(one), " "])),
      ),
    ),
    mayAct() && actionButton(`Remove ${id}`, () => endSchedule(id)),
  );
}

/** @type {OpenView} */
export function schedulesView(page) {
  const refresh = async () => {
    const { schedules } = await get("/page/schedules");
    const about = "Requests that repeat.";
    draw(
      page,
      h(
        "div.page",
        heading("Schedules", about, mayAct() && actionButton("New schedule", addSchedule, true)),
        todayTabs("#/schedules"),
        schedules.length ? h("ul.card.rows", schedules.map(scheduleRow)) : empty("No schedules", mayAct() ? "Choose New schedule, to ask for something each day, say." : null),
      ),
    );
  };
  return { title: "Schedules", refresh };
}

/** @param {Api.routine.ReportLine} line */
const reportLine = ({ id, agent, text }) => h("li", id && prose(id), agent && h("b", ` ${agent}`), " ", prose(text));

/** @param {Api.routine.Report} report @param {number} index */
function reportCard({ seq, at, sections }, index) {
  const counts = sections.flatMap(({ name, total }) =>
    COUNTED.includes(name) ? `${number(total)} ${SECTIONS[name].toLowerCase()}` : [],
  );
  return h(
    "details.card.report",
    { "data-key": seq, open: index === 0 },
    h("summary", h("b", when(at)), h("span.quiet", ` ${counts.join(", ")}`)),
    sections.map(({ name, lines, total }) => [
      h("h2", SECTIONS[name], total > lines.length && h("span.count", `${lines.length} of ${number(total)}`)),
      h("ul", lines.map(reportLine)),
    ]),
  );
}

async function sweepNow() {
  const { news } = await post("/api/sweep");
  toast(news ? "Swept. The new report is the first." : "Swept. There is no news, so no report was kept.");
}

/** @type {OpenView} */
export function reportsView(page) {
  const refresh = async () => {
    const { reports, has_older } = await get("/page/reports", { before: param("before") });
    draw(
      page,
      h(
        "div.page",
        heading("Reports", "Each sweep that had news, as it was then.", mayAct() && actionButton("Sweep now", sweepNow)),
        todayTabs("#/reports"),
        reports.length ? h("div.stack", reports.map(reportCard)) : empty("No sweep has had news yet"),
        has_older && h("p.aside", h("a", { href: link("#/reports", { before: reports.at(-1)?.seq }) }, "Older reports")),
      ),
    );
  };
  return { title: "Reports", refresh };
}
