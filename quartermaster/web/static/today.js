// Today: what has happened, what needs you, what is late, what is open and what finished.

import { link, param, setParams } from "./address.js";
import { delegate } from "./delegate.js";
import { draw, h } from "./dom.js";
import { findingList } from "./findings.js";
import { goalList } from "./goals.js";
import { addAgent, pauseButton } from "./members.js";
import { morningCard, readMorning } from "./morning.js";
import { needCard } from "./needs.js";
import { actionButton, banner, empty, heading, section, unreadable } from "./parts.js";
import { showAllButton, waitingRows, workList } from "./rows.js";
import { get, mayAct } from "./server.js";
import { todayTabs } from "./today_tabs.js";
import { agentLink, counted, lineLink, number, when } from "./words.js";

/** @import { OpenView } from "./navigation.js" */
/** @import { Row } from "./rows.js" */
/** @typedef {Api.today.Today} Today */
/** @typedef {keyof Api.today.Totals} List */

const FIRST_SHOWN = { needs: 6, set_aside: 20, late: 8, open: 20, waiting: 6, closed: 6 };
const MOST_ROWS = 1_000;
const MOST_EXAMINED = 5;
const QUIET_KINDS = ["chased_out", "no_runner", "no_room", "stalled"];

/** @param {Today} today */
function summary({ totals: { needs, late, open }, checked_at }) {
  const parts = [
    needs ? `${number(needs)} ${needs === 1 ? "needs" : "need"} you` : "Nothing needs you",
    late > 0 && `${number(late)} late`,
    `${number(open + late)} open`,
  ];
  return [`${parts.filter(Boolean).join(" · ")} · checked `, when(checked_at)];
}

/** @param {string} title @param {string} text @param {string} label @param {() => unknown} action */
const firstStep = (title, text, label, action) =>
  h("div.empty.first", h("strong", title), mayAct() && [h("p", text), actionButton(label, action, true)]);

/** @param {Today} today */
function nothingOpen({ unreachable, agents, totals }) {
  if (unreachable.length) return empty("Nothing is open on record", "Some rooms could not be read.");
  if (!agents) {
    return firstStep("No agents yet", "Start with Claude Code, Codex or another coding agent.", "Add an agent", addAgent);
  }
  if (totals.closed) return empty("All clear", "Every room was read, and nothing is open.");
  const text = "Ask for something small. Its result comes back here.";
  return firstStep("Nothing has been delegated yet", text, "Send a first request", () => delegate());
}

/** @param {string} item */
const missing = (item) =>
  /^[pqn]-\d+$/.test(item)
    ? `${item} is not in the inbox now. It may have been settled, expired or set aside.`
    : "There is nothing at that address, so this is Today.";

/** @param {Api.results.LooseWord} said */
const looseWord = ({ message, text, agent, at }) =>
  h("li.loose", { "data-key": message }, h("p.text", text), h("p.standing", lineLink(message), agentLink(agent), when(at)));

/** Return the problems that the doctor finds with the agents whose work is late or stalled. @param {Today} today */
async function examineQuietAgents({ late, needs }) {
  const quiet = [...late.filter((row) => row.overdue), ...needs.filter((need) => QUIET_KINDS.includes(need.kind))];
  const nicks = [...new Set(quiet.flatMap(({ agent }) => agent || []))].slice(0, MOST_EXAMINED);
  // An agent may have been removed, which its card says.
  const answers = await Promise.allSettled(nicks.map((agent) => get("/page/doctor/{agent}", { agent })));
  const found = answers.flatMap((answer, index) =>
    answer.status === "fulfilled" ? answer.value.findings.map((finding) => ({ ...finding, agent: nicks[index] })) : [],
  );
  return found.filter(({ level }) => level === "problem");
}

/** The second part of the address is the question or alert that a notice linked to. @type {OpenView} */
export function todayView(page, item) {
  /** @type {Today} */
  let today;
  /** @type {Api.morning.Morning | undefined} */
  let morning;
  /** @type {Api.team.Finding[]} */
  let problems = [];
  let pointed = false;

  const opened = () => [...param("all").split(","), item && "needs"].filter(Boolean);
  /** @param {List} name */
  const most = (name) => (opened().includes(name) ? Infinity : FIRST_SHOWN[name]);
  /** @param {import("./address.js").Params} changes */
  const change = (changes) => {
    setParams(changes);
    dispatchEvent(new Event("acted"));
  };
  /** @param {List} name */
  const showAll = (name) => () => change({ all: [...opened(), name].join(",") });
  /** @param {List} name */
  const beyond = (name) =>
    today.totals[name] > MOST_ROWS &&
    opened().includes(name) &&
    h("p.aside", `These are the first ${number(MOST_ROWS)}. The filter finds the others.`);

  /** @param {string} title @param {List} name @param {Row[]} rows */
  function list(title, name, rows) {
    const total = today.totals[name];
    return total > 0 && section(title, total, workList(rows, { most: most(name), total, showAll: showAll(name) }), beyond(name));
  }

  /** @param {"needs" | "set_aside"} name */
  const cards = (name) => [
    h(
      "div.needs-list",
      today[name].slice(0, most(name)).map((need) => needCard(need, { marked: need.id === item, isAside: name !== "needs" })),
      today.totals[name] > most(name) && showAllButton(today.totals[name], showAll(name)),
    ),
    beyond(name),
  ];

  function render() {
    const { totals, unattributed } = today;
    const filter = param("filter");
    const goals = filter ? [] : (morning?.goals.filter(({ state }) => state === "running" || state === "needs_owner") ?? []);
    const sections = [
      totals.needs > 0 && section("Needs you", totals.needs, cards("needs")),
      list("Late", "late", today.late),
      problems.length > 0 && section("Why an agent may be quiet", null, findingList(problems)),
      goals.length > 0 && section("Goals", goals.length, goalList(goals)),
      // What waits for the owner has a card above, so it comes last here.
      list("Open", "open", today.open.toSorted((one, other) => Number(one.turn === "owner") - Number(other.turn === "owner"))),
      list("Not asked yet", "waiting", waitingRows(today)),
      !(filter || totals.needs + totals.open + totals.late + totals.waiting) && nothingOpen(today),
      unattributed.length > 0 &&
        section("Said, but not of which assignment", unattributed.length, h("ul.card.rows", unattributed.map(looseWord))),
      list("Finished", "closed", today.closed),
    ];
    const hasWork = totals.open + totals.late + totals.closed;
    const find = h("p.aside", h("a", { href: link("#/find", { words: filter }) }, "Search rooms and mail too"));
    const filterBox = h("input", {
      type: "search",
      placeholder: "Filter",
      "aria-label": "Filter",
      maxlength: 200,
      value: filter,
      oninput: ({ currentTarget }) => change({ filter: currentTarget.value.trim() && currentTarget.value }),
    });
    draw(
      page,
      h(
        "div.page",
        unreadable(today),
        today.warnings.map((warning) => banner(warning)),
        today.is_paused && h("div.banner.needs.paused", "The whole fleet is paused.", mayAct() && pauseButton(true)),
        item && !today.needs.some((need) => need.id === item) && banner(missing(item), ""),
        heading("Today", summary(today), (filter || hasWork > 10 || document.activeElement?.ariaLabel === "Filter") && filterBox),
        todayTabs("#/"),
        morning && hasWork > 0 && !filter && morningCard(morning, () => change({})),
        sections,
        filter && [!sections.some(Boolean) && empty("No work matches"), find],
        totals.set_aside > 0 &&
          h("details.aside-items", h("summary.aside", `${counted(totals.set_aside, "item")} set aside`), cards("set_aside")),
      ),
    );
    if (!pointed) /** @type {HTMLElement | null} */ (page.querySelector(".marked"))?.focus();
    pointed = true;
  }

  return {
    title: "Today",
    async refresh() {
      const filter = param("filter");
      const reads = /** @type {const} */ ([get("/page/today", { filter, rows: opened().length ? MOST_ROWS : null }), readMorning()]);
      const [lists, digest] = await Promise.allSettled(reads);
      if (lists.status === "rejected") throw lists.reason;
      if (filter !== param("filter")) return; // Another read follows.
      today = lists.value;
      if (digest.status === "fulfilled") morning = digest.value;
      else today.warnings.push(`The digest could not be read: ${digest.reason.message}`);
      render();
      const found = mayAct() ? await examineQuietAgents(today) : [];
      if (JSON.stringify(found) === JSON.stringify(problems)) return;
      problems = found;
      render();
    },
  };
}
