// What Today opens with: what has happened since the last visit, and what it cost.

import { param, setParams } from "./address.js";
import { h } from "./dom.js";
import { goalList } from "./goals.js";
import { chip } from "./parts.js";
import { get } from "./server.js";
import { spendChart } from "./spend.js";
import { agentLink, counted, dollars, number, segment, when } from "./words.js";

/** @typedef {Api.morning.Morning} Morning */

const VISIT = "1 visit";
const ABSENCE_MS = 30 * 60_000; // A longer one ends a visit.
const PERIODS = { "": "Since your last visit", "12h": "Last 12 hours", "24h": "Last 24 hours", "7d": "Last 7 days" };

/** Read the digest of the period in the address, or else since this browser's last visit. A first visit gets 12 hours. */
export async function readMorning() {
  /** @type {{since?: string, seen?: string, at?: number}} `seen` is by the server's clock, and `at` by the browser's. */
  const visit = JSON.parse(localStorage.getItem(VISIT) ?? "{}");
  const since = Date.now() - (visit.at ?? 0) > ABSENCE_MS ? visit.seen : visit.since;
  const morning = await get("/page/morning", { since: param("since") || since });
  localStorage.setItem(VISIT, JSON.stringify({ since, seen: morning.checked_at, at: Date.now() }));
  return morning;
}

/** @param {Api.digest.EndedRow} row */
const endedRow = ({ id, agent, request, state, at, text, verdict_by, rounds }) =>
  h(
    "li.row",
    { "data-key": id },
    h(
      "div.what",
      h("a.request", { href: `#/${segment(id)}` }, request),
      h(
        "p.standing",
        h("span.id", id),
        agent.includes(" ") ? agent : agentLink(agent),
        h("span.how", verdict_by && `reviewed by ${verdict_by}${rounds > 1 ? `, in ${rounds} rounds` : ""}: `, text),
      ),
    ),
    h("div.state", chip(state, { accepted: "good", cancelled: "", skipped: "" }[state] ?? "late")),
    h("div.silence.ended", when(at)),
  );

/** @param {string} title @param {Api.morning.Endings} endings */
const endedList = (title, { rows, total }) =>
  total > 0 && [
    h("h3", title, h("span.count", total > rows.length ? `the latest ${rows.length} of ${number(total)}` : total)),
    h("ul.rows", rows.map(endedRow)),
  ];

/** @param {Api.digest.Cost} cost */
function costInWords({ total, agents, brain, unreported }) {
  const spenders = [...Object.entries(agents), ...(brain ? [/** @type {const} */ (["the overseer", brain])] : [])];
  const each = spenders.flatMap(([nick, { cost_usd }]) => (cost_usd == null ? [] : `${nick} ${dollars(cost_usd)}`));
  return [
    each.length > 0 && `Cost: ${each.join(", ")}. `,
    total.turns_without_cost > 0 && `${counted(total.turns_without_cost, "turn")} reported no cost. `,
    unreported.length > 0 && `No usage was reported by ${unreported.join(", ")}.`,
  ];
}

/** @param {Morning} morning @param {() => unknown} refresh */
export function morningCard(morning, refresh) {
  const { finished, failed, withdrawn, cost } = morning;
  const ended = morning.goals.filter(({ state }) => state === "done" || state === "cancelled");
  const done = ended.filter(({ state }) => state === "done").length;
  const figures = [
    done > 0 && [number(done), done === 1 ? "goal done" : "goals done"],
    [number(finished.total), "finished"],
    failed.total > 0 && [number(failed.total), "failed", "late"],
    cost.total.cost_usd != null && [dollars(cost.total.cost_usd), cost.total.turns_without_cost ? "or more spent" : "spent"],
  ].filter((figure) => figure !== false);
  const hasNews = ended.length + finished.total + failed.total + withdrawn.total + cost.total.turns > 0;
  const period = h(
    "select",
    {
      "aria-label": "Period",
      onchange: ({ currentTarget }) => {
        setParams({ since: currentTarget.value });
        refresh();
      },
    },
    Object.entries(PERIODS).map(([value, label]) => h("option", { value, selected: value === param("since") }, label)),
  );
  return h(
    "section.card.morning",
    { "data-key": "morning", "aria-label": "Digest" },
    h(
      "div.glance",
      h(
        "div",
        h("h2", "Since ", when(morning.since)),
        hasNews
          ? h("p.figures", figures.map(([figure, what, tone = ""]) => h(`span.${tone}`, h("b", figure), ` ${what} `)))
          : h("p.quiet", "Nothing has finished, and nothing was spent."),
      ),
      spendChart(morning.days),
    ),
    h(
      "details",
      { open: Boolean(param("digest")), ontoggle: ({ currentTarget }) => setParams({ digest: currentTarget.open && 1 }) },
      h("summary", "Read the digest"),
      period,
      ended.length > 0 && [h("h3", "Goals"), goalList(ended)],
      endedList("Did not succeed", failed),
      endedList("Finished", finished),
      endedList("Withdrawn", withdrawn),
      h("p.aside", costInWords(cost)),
      morning.notes.map((note) => h("p.aside", note)),
    ),
  );
}
