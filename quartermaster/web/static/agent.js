// @ts-nocheck
// One agent: its pane, its open work and its pace.

import { delegate } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { replyChart } from "./pace.js";
import { refreshPane } from "./pane.js";
import { acting, empty, heading, section, unreadable } from "./parts.js";
import { presence } from "./presence.js";
import { waitingRows, workList } from "./rows.js";
import { get, mayAct } from "./server.js";
import { counted, segment } from "./words.js";

export function agentView(page, nick) {
  const [head, pane, rest] = [h("div"), h("div.stack"), h("div")];
  page.append(h("div.page", head, mayAct() && section("Pane", null, pane), rest));

  return {
    title: nick,
    // A pane changes without a word in any room.
    everySecond: () => mayAct() && refreshPane(pane, nick),
    async refresh() {
      const [
        {
          agents: [agent],
        },
        work,
      ] = await Promise.all([
        get("/page/team/agents", { agent: nick }),
        get("/api/assignments", { agent: nick, limit: 200 }),
      ]);
      const outcomes = Object.entries(agent.pace.outcomes)
        .map(([outcome, count]) => `${count} ${outcome}`)
        .join(", ");
      draw(
        head,
        unreadable(work),
        heading(
          agent.nick,
          [presence(agent), [agent.runtime, agent.role].filter(Boolean).map((fact) => ` · ${fact}`)],
          h("a.button", { href: `#/rooms/${segment(agent.room)}` }, "Its room"),
          mayAct() && !agent.heir && h("button", { onclick: acting(() => delegate(agent.nick)) }, `Ask ${agent.nick}`),
        ),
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
        section(
          "Reply times",
          null,
          h(
            "div.card.stack.member.pace",
            replyChart(agent.pace),
            outcomes && h("p.aside", `Of its latest ${counted(agent.pace.counted, "assignment")}: ${outcomes}.`),
            agent.usage && h("p.aside", agent.usage),
          ),
        ),
      );
      await this.everySecond();
    },
  };
}
