// What the doctor finds about an agent, each with its fix.

import { h } from "./dom.js";
import { chip } from "./parts.js";
import { onTheHost, stepButton } from "./steps.js";
import { agentLink, sentence } from "./words.js";

/** @typedef {Api.team.Finding & {agent?: string}} Finding Among those of several agents, it names its own. */

/** @param {Finding} finding */
function findingRow({ level, text, fix, steps, agent }) {
  const buttons = steps.map((step) => stepButton(step)).filter(Boolean);
  return h(
    "li.finding",
    agent ? agentLink(agent) : chip(level, { ok: "good", note: "", problem: "late" }[level]),
    h("div", h("p.text", sentence(text)), !buttons.length && fix && onTheHost(fix)),
    h("div.buttons", buttons),
  );
}

/** @param {Finding[]} findings */
export const findingList = (findings) => h("ul.card.rows", findings.map(findingRow));
