// Asking the owner for words about work that exists: to follow up, ask back, reassign, cancel or redo.

import { draw, h } from "./dom.js";
import { asBegun, drafted, forget } from "./drafts.js";
import { agentOptions, choice, filled, line, none, options, PRIORITIES, teamOptions, tick, words } from "./fields.js";
import { acting, toast } from "./parts.js";
import { get, post, postAbout, postOnce } from "./server.js";
import { counted, party, sentence, when, workLink } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @import { Versioned } from "./server.js" */

/**
 * Open a dialog. A refusal is shown in it, and every field keeps its draft until the action has gone through.
 * @param {string} title
 * @param {Child} fields
 * @param {string} verb With none, the dialog only shows something.
 * @param {(given: Record<string, string>, seen: Versioned) => Promise<Child | undefined> | Promise<void>} action
 *   Returns what to tell the owner. `seen` is `about`, in the version that the draft was begun for.
 * @param {{tone?: string, leave?: string, about?: Versioned}} how
 */
export function dialog(title, fields, verb, action, { tone = "primary", leave = "Close", about } = {}) {
  if (document.querySelector("dialog[open]")) return;
  const key = `dialog ${title}`;
  const seen = asBegun(key, about ?? { id: "" });
  const box = h("dialog.card", { "aria-label": title });
  const refusal = h("p.refusal", { role: "alert" });
  /** @param {Record<string, string>} given */
  const submit = async (given) => {
    const said = await action(given, seen);
    forget(key);
    box.close();
    if (said) toast(said);
  };
  /** The dialog may have been closed before the answer came. @param {Child} reason */
  const refuse = (reason) => (box.open ? draw(refusal, reason) : toast([`${title}: `, reason], true));
  const close = h("button", { type: "button", onclick: () => box.close() }, leave);
  const form = h(
    "form.stack",
    { onsubmit: acting(submit, refuse) },
    h("h2", title),
    fields,
    refusal,
    h("div.buttons.end", close, verb && h(`button.${tone}`, verb)),
  );
  box.append(drafted(key, form, about));
  box.onclose = () => box.remove();
  box.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  document.body.append(box);
  box.showModal();
}

/**
 * Word the result of an action on one assignment.
 * @param {{id: string, due_at?: string | null, note?: string}} result
 * @param {string} text
 * @returns {Child}
 */
const noted = ({ id, due_at, note }, text) => [
  workLink(id),
  `: ${text} `,
  due_at && ["Due ", when(due_at), ". "],
  sentence(note ?? ""),
];

/** Word the result of a new request. @param {Api.Routes["/api/delegate"]["gives"]} result */
export const asked = (result) => noted(result, "standing" in result ? `${result.standing}.` : `asked ${party(result)}.`);

/** @param {Versioned} about */
export function followUp(about) {
  const fields = [words("Message", "text"), tick("This changes the work", "amend")];
  /** @type {Parameters<typeof dialog>[3]} */
  const send = async (given, seen) => {
    const result = await postAbout(seen, "/api/follow_up", { text: given.text, amend: "amend" in given }, postOnce);
    if (result.room === "desk") return noted(result, "amended. The change goes with the request.");
    const did = { chase: "chased", answer: "answered", amend: "sent the change to" }[result.verb] ?? "wrote to";
    return noted(result, `${did} ${party(result)}.`);
  };
  dialog(`Follow up on ${about.id}`, fields, "Send", send, { about });
}

/** @param {Versioned} about */
export function cancel(about) {
  const fields = [
    h("p.quiet", "The assignment is cancelled, and its agent is told to stop."),
    words("Reason, if you want one on record", "summary", { required: false, rows: 2 }),
  ];
  dialog(
    `Cancel ${about.id}?`,
    fields,
    "Cancel the work",
    async (given, seen) => noted(await postAbout(seen, "/api/cancel", filled(given)), "cancelled."),
    { tone: "danger", leave: "Keep it", about },
  );
}

/**
 * Close work on its agent's prose, once the owner has read that. It is cited, so no later words are taken for it.
 * @param {{id: string, message: string, text: string}} prose
 */
export function accept({ id, message, text }) {
  const fields = [h("p.quiet", "It closes as done, on these words of its agent's:"), h("p.text", text)];
  const close = async () => noted(await post("/api/close_assignment", { id, message }), "closed as done.");
  dialog(`Accept ${id}?`, fields, "Accept as done", close);
}

/** @param {Versioned} about */
export function deny(about) {
  dialog(
    `Deny ${about.id}?`,
    words("Reason, which the agent is told", "reason", { required: false, rows: 2, maxlength: 4000 }),
    "Deny",
    async ({ reason }, seen) => noted(await postAbout(seen, "/api/deny", { reason }), "denied. Nothing ran."),
    { tone: "danger", about },
  );
}

/** @param {Versioned & {agent?: string | null}} about */
export async function reassign(about) {
  const others = (await get("/page/addressees")).agents.filter(({ nick }) => nick !== about.agent);
  if (!others.length) return toast(["There is no other agent. ", h("a", { href: "#/team" }, "Add one in Team.")], true);
  const fields = [
    h("p.quiet", "The work passes on with its thread, and whoever has it now is told."),
    choice("Agent", "agent", [none("Choose an agent"), agentOptions(others)], { required: true }),
  ];
  /** @type {Parameters<typeof dialog>[3]} */
  const passOn = async ({ agent }, seen) => {
    const result = await postAbout(seen, "/api/reassign", { agent });
    return noted(result, `now with ${party(result)}.`);
  };
  dialog(`Reassign ${about.id}`, fields, "Pass it on", passOn, { about });
}

/** @param {{id: string, priority: string | null}} work */
export function setPriority({ id, priority }) {
  dialog(`Priority of ${id}`, choice("Priority", "level", options(PRIORITIES, priority ?? "normal")), "Set it", async ({ level }) =>
    noted(await post("/api/priority", { id, level }), `its priority is ${level}.`),
  );
}

/** @param {Versioned & {agent: string | null}} about */
export function askBack(about) {
  const fields = [h("p.quiet", "This answers nothing. The reply is shown on the card."), words("Question", "text")];
  /** @type {Parameters<typeof dialog>[3]} */
  const ask = async ({ text }, seen) => {
    const result = await postAbout(seen, "/api/ask_back", { text }, postOnce);
    return `Asked ${result.agent}. ${result.id} is still unanswered.`;
  };
  dialog(`Ask ${about.agent} about ${about.id}`, fields, "Ask", ask, { about });
}

/** @param {string} title @param {Versioned} about @param {string} effect @param {Child} text The field for the words. */
async function newAttempt(title, about, effect, text) {
  const { agents, teams } = await get("/page/addressees");
  const fields = [
    h("p.quiet", effect),
    text,
    choice("Agent", "agent", [none("The same"), agentOptions(agents), teamOptions(teams)]),
    h(
      "div.pair",
      line("Chase after a silence of", "expect", { placeholder: "The same" }),
      line("Due", "due", { placeholder: "The same, unless past" }),
    ),
  ];
  dialog(title, fields, "Send", async (given, seen) => asked(await postAbout(seen, "/api/redo", filled(given), postOnce)), { about });
}

/** @param {Versioned} about @param {boolean} needsText */
export function retry(about, needsText) {
  const text = words(needsText ? "What has to change" : "What to change, if anything", "text", { required: needsText });
  return newAttempt(`Retry ${about.id}`, about, "This opens a new assignment, and what waits goes on to wait for that.", text);
}

/** @param {Versioned} about */
export function redo(about) {
  const effect = "This opens a new assignment, with the thread of this one.";
  return newAttempt(`Redo ${about.id}`, about, effect, words("What to do now", "text"));
}

/**
 * Approve one commit of a change. Unlike words, the approval never passes to a later version on a second try.
 * @param {Versioned} about
 * @param {string} commit
 * @param {Child} [warning]
 */
export function land({ id, version }, commit, warning) {
  const effect = h("p", "The commit ", h("code", commit), " joins the landing queue. It is rebased on the target and checked again first.");
  dialog(`Land ${id}?`, [effect, warning], "Land it", async () => {
    const change = await post("/api/land", { id, commit, if_version: version });
    return `${change.id} ${change.state === "landed" ? "has landed" : "is in the landing queue"}.`;
  });
}

/** @param {Versioned} about */
export async function review(about) {
  const { agents } = await get("/page/addressees");
  dialog(
    `Have ${about.id} reviewed`,
    choice("Reviewer", "by", [none("Choose an agent"), agentOptions(agents)], { required: true }),
    "Send",
    async ({ by }, seen) => noted(await postAbout(seen, "/api/review", { by }), `${by} will review it.`),
    { about },
  );
}

/** @param {string} id */
export function setBudget(id) {
  dialog(`New budget for ${id}`, line("US dollars, or none", "amount", { required: true }), "Set it", async (given) => {
    const result = await post("/api/goal_budget", { id, amount: given.amount });
    return [`${id}: its budget is changed. `, sentence(result.note ?? "")];
  });
}

/** @param {string} id */
export function cancelGoal(id) {
  const fields = h("p.quiet", "All its open and waiting work is cancelled.");
  const withdraw = async () => `${(await post("/api/goal_cancel", { id })).id}: cancelled.`;
  dialog(`Cancel ${id}?`, fields, "Cancel the goal", withdraw, { tone: "danger", leave: "Keep it" });
}

/** @param {Versioned} about @param {number} count */
export function drop(about, count) {
  dialog(
    `Drop all that waits for ${about.id}?`,
    h("p.quiet", `This cancels ${counted(count, "request")}, not asked yet.`),
    "Drop them",
    async (_, seen) => `Cancelled ${counted((await postAbout(seen, "/api/drop", { count })).dropped.length, "request")}.`,
    { tone: "danger", leave: "Keep them", about },
  );
}
