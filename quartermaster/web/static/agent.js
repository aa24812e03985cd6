// One agent: what may keep it quiet, its pane, its open work and its pace.

import { delegate } from "./delegate.js";
import { draw, h } from "./dom.js";
import { findingList } from "./findings.js";
import { changeAgent, pauseButton, removeAgent } from "./members.js";
import { replyChart } from "./pace.js";
import { refreshPane } from "./pane.js";
import { actionButton, empty, heading, section, unreadable } from "./parts.js";
import { presence } from "./presence.js";
import { waitingRows, workList } from "./rows.js";
import { get, mayAct } from "./server.js";
import { teamView } from "./team.js";
import { counted, segment } from "./words.js";

/** @import { OpenView } from "./navigation.js" */

/** @param {Api.team.TeamMember} agent */
const controls = (agent) => [
  pauseButton(agent.paused, agent.nick),
  actionButton("Settings", () => changeAgent(agent)),
  actionButton(`Ask ${agent.nick}`, () => delegate(agent.nick), true),
];

/** @param {Api.team.TeamMember} agent */
function pace(agent) {
  const outcomes = Object.entries(agent.pace.outcomes).map(([outcome, count]) => `${count} ${outcome}`);
  return h(
    "div.card.stack.member.pace",
    replyChart(agent.pace),
    outcomes.length > 0 && h("p.aside", `Of its latest ${counted(agent.pace.counted, "assignment")}: ${outcomes.join(", ")}.`),
    agent.usage_text && h("p.aside", agent.usage_text),
  );
}

/** @type {OpenView} */
export function agentView(page, nick) {
  if (!nick) return teamView(page);
  const [head, pane, rest] = [h("div"), h("div.stack"), h("div")];
  page.append(h("div.page", head, mayAct() && section("Pane", null, pane), rest));
  // A pane changes without a word in any room.
  const everySecond = () => mayAct() && refreshPane(pane, nick);

  async function refresh() {
    const [team, work, doctor] = await Promise.all([
      get("/page/team/agents", { agent: nick }),
      get("/api/assignments", { agent: nick, limit: 200 }),
      mayAct() ? get("/page/doctor/{agent}", { agent: nick }) : null,
    ]);
    const [agent] = team.agents;
    const problems = doctor?.findings.filter(({ level }) => level === "problem") ?? [];
    const others = doctor?.findings.filter(({ level }) => level !== "problem") ?? [];
    draw(
      head,
      unreadable(work),
      heading(
        agent.nick,
        [presence(agent), [agent.runtime, agent.role].filter(Boolean).map((fact) => ` · ${fact}`)],
        h("a.button", { href: `#/rooms/${segment(agent.room)}` }, "Its room"),
        mayAct() && !agent.heir && controls(agent),
      ),
      problems.length > 0 && section("Why it may be quiet", null, findingList(problems)),
    );
    draw(
      rest,
      section(
        "Open",
        work.total_open,
        work.open.length ? workList(work.open) : empty(work.bound.note),
        !work.bound.complete && h("p.aside", work.bound.note),
      ),
      work.waiting.length > 0 && section("Not asked yet", work.waiting.length, workList(waitingRows(work))),
      section("Reply times", null, pace(agent)),
      others.length > 0 && section(problems.length ? "Other findings" : "The doctor finds no problem", null, findingList(others)),
      mayAct() && h("p.aside", actionButton(`Remove ${agent.nick}`, () => removeAgent(agent))),
    );
    await everySecond();
  }

  return { title: nick, everySecond, refresh };
}
