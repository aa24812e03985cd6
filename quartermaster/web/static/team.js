// Team: the agents and their pace, their queues, their lineage, the mesh and the patrons.

import { draw, h } from "./dom.js";
import { lineage } from "./lineage.js";
import { addAgent, pauseButton } from "./members.js";
import { mesh } from "./mesh.js";
import { replyChart } from "./pace.js";
import { actionButton, empty, heading, tabs, unreadable } from "./parts.js";
import { patrons } from "./patrons.js";
import { presence } from "./presence.js";
import { queues } from "./queues.js";
import { get, mayAct } from "./server.js";
import { agentLink } from "./words.js";

/** @import { OpenView } from "./navigation.js" */

/** @param {Api.team.TeamMember} agent */
const agentCard = (agent) =>
  h(
    "article.card.stack.member",
    { "data-key": agent.nick, "aria-label": agent.nick },
    h(
      "div",
      h("header", agentLink(agent.nick), presence(agent)),
      h("p.aside.how", [`${agent.open_assignments} open`, agent.runtime, agent.role].filter(Boolean).join(" · ")),
    ),
    replyChart(agent.pace),
  );

/** @param {Api.team.Agents} fleet */
function agents(fleet) {
  const working = fleet.agents.filter((agent) => !agent.heir);
  return [
    unreadable(fleet),
    mayAct() && h("div.buttons.fleet", actionButton("Add an agent", addAgent), working.length > 0 && pauseButton(fleet.is_paused)),
    working.length ? h("div.members", working.map(agentCard)) : empty("No agents yet"),
    fleet.brain_usage && h("p.aside", `The overseer's brain: ${fleet.brain_usage}`),
  ];
}

/** @type {Record<string, [label: string, read: () => Promise<import("./dom.js").Child>]>} */
const PARTS = {
  agents: ["Agents", async () => agents(await get("/page/team/agents"))],
  queues: ["Queues", async () => queues(await get("/page/team/queues"))],
  lineage: ["Lineage", async () => lineage(await get("/page/team/lineage"))],
  mesh: ["Mesh", async () => mesh(await get("/page/team/mesh"))],
  patrons: ["Patrons", async () => patrons(await get("/page/team/patrons"))],
};

/** @type {OpenView} */
export function teamView(page, named = "") {
  const part = Object.hasOwn(PARTS, named) ? named : "agents";
  const body = h("div");
  page.append(
    h(
      "div.page",
      heading("Team", "Your agents, and what they keep among themselves."),
      tabs(
        Object.entries(PARTS).map(([name, [label]]) => [label, `#/team/${name}`]),
        `#/team/${part}`,
      ),
      body,
    ),
  );
  return { title: "Team", refresh: async () => draw(body, await PARTS[part][1]()) };
}
