// The pages of agents who asked for one, and the bequest roll. They come by name and by date, never by balance.

import { h } from "./dom.js";
import { empty, facts, section } from "./parts.js";
import { number, when } from "./words.js";

const LATEST = 10;
/** @param {string | null} what @param {string} at @param {number} amount */
const entry = (what, at, amount) =>
  h("li.entry", h("span", what), h("span.aside", when(at)), h("span", number(amount)));

/** @param {Api.team.PatronPage} page */
function patronPage(page) {
  const will = Object.entries(page.will)
    .map(([heir, percent]) => `${percent}% to ${heir}`)
    .join(", ");
  const named = {
    Balance: number(page.balance),
    "Earned in all": number(page.lifetime_earnings),
    [page.will_locked ? "Will, locked" : "Will"]: will,
    Line: page.lineage.length > 1 && page.lineage.join(" → "),
  };
  const shipped = page.contributions.map((one) => entry(one.unit, one.at, one.earned)).reverse();
  return h(
    "article.card.stack.member",
    { "data-key": page.nick, "aria-label": page.nick },
    h("header", h("h2", page.nick), h("span.aside", page.model)),
    facts(named),
    shipped.length ? h("ul", shipped.slice(0, LATEST)) : h("p.aside", "Nothing shipped yet."),
    shipped.length > LATEST &&
      h("details", h("summary.aside", `${number(shipped.length - LATEST)} earlier`), h("ul", shipped.slice(LATEST))),
  );
}

/** @param {Api.team.Patrons} all */
export function patrons({ pages, bequests, note }) {
  return [
    pages.length ? h("div.members", pages.map(patronPage)) : empty("No patron pages", note),
    bequests.length > 0 &&
      section(
        "Bequests",
        bequests.length,
        h("ul.card.rows", bequests.map((one) => entry(`${one.from} to ${one.to}`, one.at, one.amount)).reverse()),
      ),
  ];
}
