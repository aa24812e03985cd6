// @ts-nocheck
// Today: what needs you, what is late, what is open and what finished.

import { draw, h } from "./dom.js";
import { needCard } from "./needs.js";
import { banner, empty, heading, section, unreadable } from "./parts.js";
import { waitingRows, workList } from "./rows.js";
import { get } from "./server.js";
import { agentLink, counted, lineLink, number, sentence, when } from "./words.js";

const FIRST_SHOWN = { "Needs you": 6, Late: 8, Open: 20, "Not asked yet": 6, Finished: 6 };
const isLate = (row) => row.overdue || row.past_due;

function summary(today) {
  const needs = today.needs.length;
  const late = today.open.filter(isLate).length;
  const parts = [
    needs ? `${number(needs)} ${needs === 1 ? "needs" : "need"} you` : "Nothing needs you",
    late > 0 && `${number(late)} late`,
    `${number(today.total_open)} open`,
  ];
  return [`${parts.filter(Boolean).join(" · ")} · checked `, when(today.checked_at)];
}

function nothingOpen(today) {
  if (today.unreachable.length) return empty("Nothing is open on record", today.bound.note);
  if (!today.agents) return empty("No agents yet", "Add one with `qm agent add NICK`.");
  return today.total_closed
    ? empty("All clear", "Every room was read, and nothing is open.")
    : empty("Nothing has been delegated yet", "Choose Delegate, or say what you need in Chat.");
}

const missing = (item) =>
  /^[pqn]-\d+$/.test(item)
    ? `${item} is not in the inbox now. It may have been settled, expired or set aside.`
    : "There is nothing at that address, so this is Today.";

/** `item` is the question or alert that a notice linked to. */
export function todayView(page, item) {
  const opened = new Set(item ? ["Needs you"] : []);
  let today,
    filter = "",
    pointed = false;

  const fits = (...texts) => filter.split(/\s+/).every((word) => texts.join(" ").toLowerCase().includes(word));
  const most = (title) => (opened.has(title) ? Infinity : FIRST_SHOWN[title]);
  const showAll = (title) => () => (opened.add(title), render());

  function list(title, all, note) {
    const rows = all.filter((row) => fits(row.id, row.agent, row.request, row.standing));
    return (
      rows.length > 0 &&
      section(title, rows.length, workList(rows, { most: most(title), showAll: showAll(title) }), note)
    );
  }

  function inbox() {
    const needs = today.needs.filter((need) => fits(need.id, need.about, need.agent, need.text, need.request));
    return (
      needs.length > 0 &&
      section(
        "Needs you",
        needs.length,
        h(
          "div.needs-list",
          needs.slice(0, most("Needs you")).map((need) => needCard(need, { marked: need.id === item })),
        ),
        needs.length > most("Needs you") &&
          h("button.plain.wide", { onclick: showAll("Needs you") }, `Show all ${number(needs.length)}`),
      )
    );
  }

  function looseWords() {
    const said = today.unattributed.filter((one) => fits(one.agent, one.text));
    return (
      said.length > 0 &&
      section(
        "Said, but not of which assignment",
        said.length,
        h(
          "ul.card.rows",
          said.map((one) =>
            h(
              "li.loose",
              { "data-key": one.message },
              h("p.text", one.text),
              h("p.standing", lineLink(one.message), agentLink(one.agent), when(one.at)),
            ),
          ),
        ),
      )
    );
  }

  function render() {
    const onfilter = (event) => ((filter = event.currentTarget.value.trim().toLowerCase()), render());
    const earlier =
      today.total_closed > today.closed.length &&
      h(
        "p.aside",
        `The latest ${today.closed.length} of ${number(today.total_closed)}. `,
        h("a", { href: "#/audit" }, "The journal"),
        " has them all.",
      );
    const sections = [
      inbox(),
      list("Late", today.open.filter(isLate)),
      // What waits for the owner has a card above, so it comes last here.
      list(
        "Open",
        today.open
          .filter((row) => !isLate(row))
          .sort((one, other) => (one.turn === "owner") - (other.turn === "owner")),
      ),
      list("Not asked yet", waitingRows(today)),
      !today.total_open && !today.waiting.length && !filter && nothingOpen(today),
      looseWords(),
      list("Finished", today.closed, earlier),
    ];
    draw(
      page,
      h(
        "div.page",
        !today.bound.complete && banner(`Incomplete: ${today.bound.note}`, "late"),
        unreadable(today),
        today.warnings.map((warning) => banner(warning)),
        item &&
          !today.needs.some((need) => need.id === item) &&
          banner(missing(item), ""),
        heading(
          "Today",
          summary(today),
          (filter || today.open.length + today.closed.length > 10) &&
            h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: onfilter }),
        ),
        sections,
        filter && !sections.some(Boolean) && empty("Nothing here matches", "Audit searches the whole journal."),
        today.set_aside > 0 &&
          h("p.aside", sentence(`${counted(today.set_aside, "item")} set aside. \`qm inbox --all\` lists them.`)),
      ),
    );
    if (!pointed) page.querySelector(".marked")?.focus();
    pointed = true;
  }

  return {
    title: "Today",
    async refresh() {
      today = await get("/page/today");
      render();
    },
  };
}
