// @ts-nocheck
// Team: the agents and their pace, their queues, their lineage, the mesh and the patrons.

import { draw, h } from "./dom.js";
import { lineage } from "./lineage.js";
import { mesh } from "./mesh.js";
import { replyChart } from "./pace.js";
import { empty, heading, tabs, unreadable } from "./parts.js";
import { patrons } from "./patrons.js";
import { presence } from "./presence.js";
import { queues } from "./queues.js";
import { get } from "./server.js";
import { agentLink } from "./words.js";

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

function agents(fleet) {
  const working = fleet.agents.filter((agent) => !agent.heir);
  return [
    unreadable(fleet),
    working.length
      ? h("div.members", working.map(agentCard))
      : empty("No agents yet", "Add one with `qm agent add NICK`."),
    fleet.brain_usage && h("p.aside", `The overseer's brain: ${fleet.brain_usage}`),
  ];
}

const PARTS = {
  agents: ["Agents", agents],
  queues: ["Queues", queues],
  lineage: ["Lineage", lineage],
  mesh: ["Mesh", mesh],
  patrons: ["Patrons", patrons],
};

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
  return { title: "Team", refresh: async () => draw(body, PARTS[part][1](await get(`/page/team/${part}`))) };
}
