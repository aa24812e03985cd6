// The goals, and one goal with its graph.

import { link, param, setParams } from "./address.js";
import { addGoal } from "./delegate.js";
import { cancelGoal, dialog, setBudget } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { graph, ROW } from "./graph.js";
import { needCard } from "./needs.js";
import { acting, actionButton, chip, empty, facts, heading, section, tabs, unreadable } from "./parts.js";
import { proofButton } from "./proofs.js";
import { showAllButton } from "./rows.js";
import { get, mayAct } from "./server.js";
import { todayTabs } from "./today_tabs.js";
import { counted, dollars, number, plain, segment, when } from "./words.js";

/** @import { OpenView } from "./navigation.js" */
/** @typedef {Api.goals.GoalPage} Goal */
/** @typedef {Api.goals.GraphStep} Step */

const FIRST_SHOWN = 100;
/** @type {Record<string, string>} By a goal's or a step's state. Any other is under way, or stuck. */
const TONES = {
  ...Object.fromEntries(["proposed", "waiting", "cancelled", "skipped", "not_on_record"].map((state) => [state, ""])),
  accepted: "good",
  done: "good",
  needs_owner: "needs",
  pushed: "needs",
};

/** @param {{state: string, is_stuck?: boolean}} item */
const toneOf = ({ state, is_stuck }) => TONES[state] ?? (is_stuck ? "late" : "live");
/** @param {{state: string, is_stuck?: boolean}} item */
const stateChip = (item) => chip(item.state === "needs_owner" ? "needs you" : plain(item.state), toneOf(item));
/** @param {{cost_usd: number | null, budget: number | null}} goal */
const spent = ({ cost_usd, budget }) =>
  [cost_usd != null && `${dollars(cost_usd)} spent`, budget && `budget ${dollars(budget)}`].filter(Boolean).join(", ");

/** @param {Api.goals.GoalRow & Partial<Api.goal_progress.Progress>} goal */
function goalRow(goal) {
  const steps = counted(goal.step_count, "step");
  const progress = goal.steps_accepted == null ? steps : `${number(goal.steps_accepted)} of ${steps} accepted`;
  return h(
    "li.row.goal",
    { "data-key": goal.id },
    h(
      "div.what",
      h("a.request", { href: `#/goals/${goal.id}` }, goal.title),
      h("p.standing", h("span.id", goal.id), h("span.how", [progress, spent(goal)].filter(Boolean).join(" · "))),
    ),
    h("div.state", stateChip(goal)),
  );
}

/** @param {Parameters<typeof goalRow>[0][]} goals */
export const goalList = (goals) => h("ul.card.rows", goals.map(goalRow));

/** @type {OpenView} */
function listView(page) {
  const refresh = async () => {
    const goals = (await get("/api/goal_list")).goals.reverse();
    const ended = goals.filter(({ state }) => state === "done" || state === "cancelled");
    const proposed = goals.filter(({ state }) => state === "proposed");
    const live = goals.filter((goal) => !ended.includes(goal) && !proposed.includes(goal));
    draw(
      page,
      h(
        "div.page",
        heading("Goals", "Plans whose steps run by themselves.", mayAct() && actionButton("New goal", addGoal, true)),
        todayTabs("#/goals"),
        !goals.length && empty("No goals yet", mayAct() ? "Choose New goal, and paste a checklist." : null),
        proposed.length > 0 && section("To approve", proposed.length, goalList(proposed)),
        live.length > 0 && section("Under way", live.length, goalList(live)),
        ended.length > 0 && section("Ended", ended.length, goalList(ended)),
      ),
    );
  };
  return { title: "Goals", refresh };
}

/** Show the whole request of a step that has no assignment. @param {string} id @param {string} name */
async function showStep(id, name) {
  const step = (await get("/page/goals/{id}", { id, step: name })).steps.find((one) => one.name === name);
  if (!step) return;
  const fields = [h("p.quiet", [step.party, ...step.terms].join(" · ")), h("p.text", step.request)];
  dialog(name, fields, "", async () => {});
}

/** @param {Goal} goal @param {Step} step @param {boolean} isCritical */
function stepRow(goal, step, isCritical) {
  const opening = step.id
    ? { href: `#/${segment(step.id)}` }
    : { href: link(`#/goals/${goal.id}`, { step: step.name }), onclick: acting(() => showStep(goal.id, step.name)) };
  return h(
    "li.step",
    { "data-key": step.name, style: { height: `${ROW}px` } },
    h("a.request", opening, step.request),
    stateChip(step),
    h("p.how", isCritical && h("b", "critical · "), [step.name, step.id, step.party, ...step.terms].filter(Boolean).join(" · ")),
  );
}

/** @param {Goal} goal */
function outlook(goal) {
  const finished = goal.steps.filter((step) => step.is_finished).length;
  const condition = { proposed: ", if it starts now", needs_owner: ", if you answer now" }[String(goal.state)] ?? "";
  const named = {
    Steps: goal.state === "proposed" ? number(goal.steps.length) : `${number(finished)} of ${number(goal.steps.length)} finished`,
    "Critical path": goal.critical_path.length > 0 && counted(goal.critical_path.length, "step"),
    Finishes: goal.finish_at
      ? ["about ", when(goal.finish_at), condition]
      : goal.without_pace.length > 0 && `unknown: no pace yet for ${goal.without_pace.slice(0, 3).join(", ")}`,
    Cost: spent(goal),
  };
  return facts(named, "dl.card.facts.outlook");
}

/** @param {Goal} goal @param {() => unknown} showAll */
function stepGraph(goal, showAll) {
  const critical = new Set(goal.critical_path);
  /** @type {Record<string, [string, (step: Step) => boolean]>} */
  const subsets = {
    all: ["All", () => true],
    left: ["Unfinished", (step) => !step.is_finished],
    moving: ["Under way", (step) => ["live", "needs", "late"].includes(toneOf(step))],
    critical: ["Critical", (step) => critical.has(step.name)],
  };
  const usual = goal.steps.length > FIRST_SHOWN && critical.size ? "left" : "all";
  const chosen = Object.hasOwn(subsets, param("show")) ? param("show") : usual;
  const steps = goal.steps.filter(subsets[chosen][1]);
  const shown = param("whole") ? steps : steps.slice(0, FIRST_SHOWN);
  /** @param {string} show */
  const address = (show) => link(`#/goals/${goal.id}`, { show });
  const nodes = shown.map((step) => ({ ...step, tone: toneOf(step) }));
  return section(
    "Steps",
    steps.length,
    tabs(Object.entries(subsets).map(([show, [label]]) => [label, address(show)]), address(chosen)),
    steps.length
      ? h(
          "div.card.steps",
          graph(nodes, goal.critical_path),
          h("ol", shown.map((step) => stepRow(goal, step, critical.has(step.name)))),
          steps.length > shown.length && showAllButton(steps.length, showAll),
        )
      : empty("No such step now"),
  );
}

/** @type {OpenView} */
export function goalsView(page, id) {
  if (!id) return listView(page);
  let linkedStep = param("step");
  const refresh = async () => {
    const goal = await get("/page/goals/{id}", { id });
    const isLive = goal.state !== "done" && goal.state !== "cancelled";
    const showAll = () => {
      setParams({ whole: 1 });
      return refresh();
    };
    draw(
      page,
      h(
        "div.page",
        unreadable(goal),
        heading(
          goal.title,
          [h("a", { href: "#/goals" }, "Goals"), ` / ${goal.id} `, stateChip(goal)],
          mayAct() && isLive && actionButton("Budget", () => setBudget(goal.id)),
          mayAct() && isLive && goal.state !== "proposed" && actionButton("Cancel goal", () => cancelGoal(goal.id)),
          proofButton(goal.id),
        ),
        outlook(goal),
        goal.total_needs > 0 &&
          section(
            "Needs you",
            goal.total_needs,
            h("div.needs-list", goal.needs.map((need) => needCard(need, { alone: Boolean(need.goal) }))),
          ),
        stepGraph(goal, showAll),
      ),
    );
    if (linkedStep) await showStep(id, linkedStep);
    linkedStep = "";
  };
  return { title: id, refresh };
}
