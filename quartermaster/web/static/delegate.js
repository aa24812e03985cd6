// The dialogs for new work: one request, a schedule, or a goal.

import { asked, dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { agentOptions, choice, filled, line, none, options, PRIORITIES, teamOptions, words } from "./fields.js";
import { addAgent } from "./members.js";
import { get, post, postOnce } from "./server.js";
import { counted, formatDuration, sentence, when } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @typedef {Api.team.Addressees} Addressees */

const CRON_LINES = {
  "0 9 * * 1-5": "Weekdays at 09:00",
  "0 9 * * *": "Every day at 09:00",
  "0 9 * * 1": "Mondays at 09:00",
  "0 9 1 * *": "The first of the month at 09:00",
  "0 * * * *": "Every hour",
};
const CHECKLIST = "# Add search\n\n1. [ ] @ann Write the index\n2. [ ] Document it\n3. [ ] Release it";

/**
 * Make the fields that a request and a schedule share.
 * @param {Addressees} known
 * @param {string | undefined} nick
 * @param {Child} further Further options.
 */
function requestFields({ agents, teams, checks, projects, config_file }, nick, further) {
  const expect = h("input", { name: "expect", autocomplete: "off" });
  const showNormal = () => {
    const minutes = agents.find((one) => one.nick === agent.value)?.expect_minutes;
    expect.placeholder = minutes ? `${formatDuration(minutes * 60)}, its normal` : "30m, say";
  };
  const agent = h(
    "select",
    { name: "agent", required: true, onchange: showNormal },
    agents.length > 1 && none("Choose an agent"),
    agentOptions(agents, nick),
    teamOptions(teams),
  );
  const more = h(
    "details.options",
    h("summary", "More options"),
    h(
      "div.pair",
      choice("Reviewer", "reviewer", [none("None"), agentOptions(agents)]),
      choice("Check", "check", [none("None"), options(checks)]),
      projects.length > 0 && choice("Project", "project", [none("The agent's own"), options(projects)]),
      further,
      line("Value in karma", "value", { type: "number", min: 1 }),
    ),
    h("p.aside", `A check runs a command, so you add it in ${config_file}:`),
    h("pre.setting", '[checks]\ntests = "make test"'),
  );
  // Once the dialog has filled in its draft, which must hide nothing and must not change whom the owner chose to ask.
  queueMicrotask(() => {
    agent.value = nick ?? agent.value;
    showNormal();
    more.open = [...more.querySelectorAll("input"), ...more.querySelectorAll("select")].some((field) => field.value);
  });
  return [
    h("label", "Agent", agent),
    words("Request", "request", { placeholder: "All that it needs to do the work", autofocus: Boolean(agent.value) }),
    h(
      "div.pair",
      h("label", "Chase after a silence of", expect),
      line("Due", "due", { placeholder: "2h, 5pm, or tomorrow 9am" }),
    ),
    more,
  ];
}

/** @param {string} [nick] */
export async function delegate(nick) {
  const known = await get("/page/addressees");
  if (!known.agents.length) return addAgent();
  const further = [
    choice("Priority", "priority", [none("normal"), options(PRIORITIES.filter((level) => level !== "normal"))]),
    line("After", "after", { placeholder: "a-3, a-4" }),
  ];
  dialog("Delegate", requestFields(known, nick, further), "Send", async (given) => {
    const after = given.after.split(/[\s,]+/).filter(Boolean);
    return asked(await postOnce("/api/delegate", { ...filled(given), after }));
  });
}

export async function addSchedule() {
  const known = await get("/page/addressees");
  if (!known.agents.length) return addAgent();
  const fields = [
    line("When, as a cron line", "cron", { required: true, list: "cron-lines", placeholder: "0 9 * * 1-5" }),
    h(
      "datalist",
      { id: "cron-lines" },
      Object.entries(CRON_LINES).map(([value, label]) => h("option", { value, label })),
    ),
    h("p.aside", "Minute, hour, day, month and weekday, in your timezone. The example is weekdays at 09:00. A time is skipped while the last one is open."),
    requestFields(known, undefined, null),
  ];
  dialog("New schedule", fields, "Add it", async (given) => {
    const { id, next_at, note } = await post("/api/schedule_add", filled(given));
    return [`${id}: `, next_at ? ["next asked at ", when(next_at), ". "] : "never asked. ", sentence(note ?? "")];
  });
}

export async function addGoal() {
  const { agents, teams } = await get("/page/addressees");
  if (!agents.length) return addAgent();
  const fields = [
    words("Checklist or plan", "text", { rows: 9, placeholder: CHECKLIST }),
    h("p.aside", "Numbered items run in order, and bulleted ones side by side. Nothing starts until you approve it."),
    h(
      "div.pair",
      choice("For steps that name no agent", "agent", [
        agents.length > 1 && none("Each names its own"),
        agentOptions(agents),
        teamOptions(teams),
      ]),
      line("Budget in US dollars", "budget", { placeholder: "None", inputmode: "decimal" }),
    ),
  ];
  dialog("New goal", fields, "Propose it", async (given) => {
    const { id, repeated, skipped = [] } = await post("/api/goal_add", { ...filled(given), notify: false });
    location.hash = `#/goals/${id}`;
    if (repeated) return `Nothing new was added: this plan is ${id} already.`;
    return skipped.length > 0 && `${counted(skipped.length, "item")} left out: ${skipped.slice(0, 10).join("; ")}.`;
  });
}
