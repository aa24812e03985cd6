// Adding an agent from a preset, changing or removing one, and pausing one or all.

import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { choice, filled, line, tick } from "./fields.js";
import { acting, toast } from "./parts.js";
import { get, post } from "./server.js";
import { agentLink, sentence } from "./words.js";

const otherAgents = () => [
  h("p.aside", "Any other program runs a command of your choice, so you add it in coop/coop.toml:"),
  h("pre.setting", '[members.counter]\nruntime = "command"\ncommand = "wc -w"'),
];

export async function addAgent() {
  const { presets } = await get("/page/addressees");
  const installed = presets.filter((preset) => preset.is_installed);
  const missing = presets.filter((preset) => !preset.is_installed).map((preset) => preset.title);
  const notFound = missing.length > 0 && h("p.aside", `Not found on the PATH of qm up: ${missing.join(", ")}.`);
  if (!installed.length) {
    const advice = h("p", "No coding agent is installed on the host. Install one and sign in to it, and it shows here.");
    return dialog("Add an agent", [advice, notFound, otherAgents()], "", async () => {});
  }
  const fields = [
    choice(
      "Program",
      "preset",
      installed.map(({ name, title }) => h("option", { value: name }, title)),
    ),
    notFound,
    h("div.pair", line("Name", "nick", { placeholder: "The program's" }), line("Role", "role", { placeholder: "None" })),
    h(
      "p.quiet",
      "It runs under your login, in a folder of its own, and is denied whatever needs your permission. ",
      sentence("To give it more, use the host: `qm agent set NAME --dir DIR --prompts ask`"),
    ),
    h("details.options", h("summary", "Another program"), otherAgents()),
  ];
  dialog("Add an agent", fields, "Add it", async (given) => {
    const added = await post("/api/agent_add", { ...filled(given), nick: given.nick.trim() || given.preset });
    return ["Added ", agentLink(added.nick), ". ", sentence([added.note, added.warning].filter(Boolean).join(" "))];
  });
}

/** @param {Api.team.TeamMember} agent */
export function changeAgent({ nick, role, owns, expect_minutes, spend_per_day, turns_per_hour }) {
  /** @type {Record<string, string>} */
  const before = {
    role,
    owns: owns.join(", "),
    expect: expect_minutes ? `${expect_minutes}m` : "",
    spend_per_day: String(spend_per_day ?? ""),
    turns_per_hour: String(turns_per_hour ?? ""),
  };
  /** @param {string} label @param {string} name */
  const setting = (label, name, placeholder = "None") => line(label, name, { value: before[name], placeholder });
  const fields = [
    setting("Role", "role"),
    h(
      "div.pair",
      setting("Owns, with commas", "owns"),
      setting("Chase after a silence of", "expect", "As it is learned"),
      setting("US dollars a day", "spend_per_day", "The fleet's limit"),
      setting("Turns an hour", "turns_per_hour", "The fleet's limit"),
    ),
    h("p.aside", sentence(`What it runs, where, and what it may do are set on the host: \`qm agent set ${nick}\``)),
  ];
  dialog(`Settings of ${nick}`, fields, "Save", async (given) => {
    /** @type {Record<string, unknown>} As the action takes them, where a limit of 0 removes it. */
    const values = { ...given, owns: [given.owns] };
    for (const limit of ["spend_per_day", "turns_per_hour"]) values[limit] ||= 0;
    const changes = Object.entries(values).filter(([name]) => given[name] !== before[name]);
    if (!changes.length) return "Nothing was changed.";
    return `Changed ${(await post("/api/agent_set", { nick, ...Object.fromEntries(changes) })).nick}.`;
  });
}

/** @param {Api.team.TeamMember} agent */
export function removeAgent({ nick, open_assignments }) {
  const left = open_assignments > 0 && " Its open work comes to you, to reassign or cancel.";
  const remove = async () => {
    await post("/api/agent_remove", { nick });
    location.hash = "#/team";
    return `Removed ${nick}.`;
  };
  const fields = h("p.quiet", "Its home, room and history are kept. Its settings are not.", left);
  dialog(`Remove ${nick}?`, fields, "Remove it", remove, { tone: "danger", leave: "Keep it" });
}

/** @param {string} [nick] Without one, the whole fleet. */
function pause(nick) {
  const fields = [
    h("p.quiet", "No new turn starts, and new work waits."),
    tick("Also stop the turns that are running", "now"),
  ];
  dialog(`Pause ${nick ?? "every agent"}?`, fields, "Pause", async (given) => {
    const { turns = [], note } = await post("/api/pause", { nick, now: "now" in given });
    const running = turns.filter((turn) => turn.outcome === "running");
    const stillRunning = running.map(({ agent, reason }) => `${agent}'s turn is still running: ${reason}. `);
    return [`${nick ?? "The fleet"} is paused. `, stillRunning, sentence(note ?? "")];
  });
}

/** @param {string} [nick] Without one, the whole fleet. */
export async function resume(nick) {
  const { note } = await post("/api/resume", { nick });
  toast(note ? `The pause of ${nick} alone is lifted, but the whole fleet is paused.` : `${nick ?? "The fleet"} is resumed.`);
}

/** @param {boolean} isPaused @param {string} [nick] Without one, the whole fleet. */
export const pauseButton = (isPaused, nick) =>
  h(
    isPaused ? "button.option" : "button",
    { onclick: acting(() => (isPaused ? resume : pause)(nick)) },
    isPaused ? "Resume" : "Pause",
    !nick && " all",
  );
