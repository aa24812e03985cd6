// Each line of agents, from its founder to whoever carries on now.

import { h } from "./dom.js";
import { chip, empty } from "./parts.js";
import { agentLink, counted, when } from "./words.js";

/** @param {Api.team.Generation} one */
const generation = ({ nick, state, retired_at }) =>
  h(
    `li.${retired_at ? "past" : ""}`,
    state === "removed" ? h("strong", nick) : agentLink(nick),
    retired_at
      ? h("span.aside", "retired ", when(retired_at))
      : chip(state, { active: "good", retiring: "needs" }[state]),
  );

/** @param {Api.team.Lineages} all */
export function lineage({ lineages }) {
  const told = lineages.filter((line) => line.generations[0].state !== "active");
  const founders = lineages.length - told.length;
  if (!told.length)
    return empty(
      "Nobody has retired",
      "An agent that retires leaves what it knows to an heir, and their line is shown here.",
    );
  return [
    h(
      "ul.card.rows",
      told.map((line) => h("li", { "data-key": line.name }, h("ol.generations", line.generations.map(generation)))),
    ),
    founders > 0 &&
      h("p.aside", `${counted(founders, "other agent is", "other agents are")} still the first of a line.`),
  ];
}
