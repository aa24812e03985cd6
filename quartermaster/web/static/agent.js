// One agent: its pane and its open work.

import { delegate } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { refreshPane } from "./pane.js";
import { acting, empty, heading, section, unreadable } from "./parts.js";
import { presence } from "./presence.js";
import { workList } from "./rows.js";
import { get, mayAct, Refusal } from "./server.js";
import { segment } from "./words.js";

export function agentView(page, nick) {
  const [head, pane, rest] = [h("div"), h("div.stack"), h("div")];
  page.append(h("div.page", head, mayAct() && section("Pane", null, pane), rest));

  return {
    title: nick,
    // A pane changes without a word in any room.
    everySecond: () => mayAct() && refreshPane(pane, nick),
    async refresh() {
      const [fleet, work] = await Promise.all([get("/api/fleet"), get("/api/assignments", { agent: nick, limit: 200 })]);
      const agent = fleet.agents.find((one) => one.nick.toLowerCase() === nick.toLowerCase());
      if (!agent) throw new Refusal({ code: "unknown_agent", reason: `${nick} is no longer an agent here. Audit has its work.` });
      draw(head, unreadable(work),
        heading(agent.nick, [presence(agent), [agent.runtime, agent.role].filter(Boolean).map((fact) => ` · ${fact}`)],
          h("a.button", { href: `#/rooms/${segment(agent.room)}` }, "Its room"),
          mayAct() && h("button", { onclick: acting(() => delegate(agent.nick)) }, `Ask ${agent.nick}`)));
      draw(rest, section("Open", work.total_open,
        work.open.length ? workList(work.open) : empty(work.bound.note),
        !work.bound.complete && h("p.aside", work.bound.note)));
      await this.everySecond();
    },
  };
}
