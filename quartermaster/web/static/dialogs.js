// @ts-nocheck
// Asking the owner for words: to delegate, follow up, ask back, cancel or redo.

import { draw, h } from "./dom.js";
import { acting, toast } from "./parts.js";
import { get, post, postAbout, postOnce } from "./server.js";
import { party, sentence, spoken, when, workLink } from "./words.js";

// Words that were typed and not sent come back when the same dialog is opened again.
const drafts = new Map();

/** A refusal is shown in the dialog, with all that was typed still there. */
export function dialog(title, fields, verb, action, { tone = "primary", leave = "Close" } = {}) {
  if (document.querySelector("dialog")) return;
  const refusal = h("p.refusal", { role: "alert" });
  const submit = async (given) => {
    const said = await action(given);
    form.reset();
    drafts.delete(title);
    box.close();
    if (said) toast(said);
  };
  // The dialog may have been closed before the answer came.
  const refuse = (reason) => (box.open ? draw(refusal, reason) : toast([`${title}: `, reason], true));
  const form = h(
    "form.stack",
    { onsubmit: acting(submit, refuse) },
    h("h2", title),
    fields,
    refusal,
    h("div.buttons.end", h("button", { type: "button", onclick: () => box.close() }, leave), h(`button.${tone}`, verb)),
  );
  const box = h("dialog.card", { "aria-label": title }, form);
  const text = form.querySelector("textarea");
  if (text) text.value = drafts.get(title) ?? "";
  box.onclose = () => {
    drafts.set(title, text?.value);
    box.remove();
  };
  box.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  document.body.append(box);
  box.showModal();
}

const words = (label, name, more = {}) => h("label", label, h("textarea", { name, rows: 4, required: true, ...more }));
const agentOption = (agent, selected) =>
  h("option", { value: agent.nick, selected }, agent.nick, agent.role && ` · ${agent.role}`);
const deadline = ({ due_at }) => (due_at ? ["Due ", when(due_at), ". "] : []);
const noted = (result, text) => [workLink(result.id), `: ${text} `, ...deadline(result), sentence(result.note ?? "")];

export async function delegate(nick) {
  const { agents, teams } = await get("/page/addressees");
  if (!agents.length) return toast(sentence("There is no agent to ask yet. Add one with `qm agent add NICK`."), true);
  const expect = h("input", { name: "expect", autocomplete: "off" });
  const showNormal = () => {
    const minutes = agents.find((agent) => agent.nick === choice.value)?.expect_minutes;
    expect.placeholder = minutes ? `${spoken(minutes * 60)}, its normal` : "30m, say";
  };
  const choice = h(
    "select",
    { name: "agent", required: true, onchange: showNormal },
    agents.length > 1 && h("option", { value: "" }, "Choose an agent"),
    agents.map((one) => agentOption(one, one.nick === nick)),
    teams.length > 0 &&
      h(
        "optgroup",
        { label: "Teams" },
        teams.map((room) => h("option", room)),
      ),
  );
  showNormal();
  const fields = [
    h("label", "Agent", choice),
    words("Request", "request", { placeholder: "All that it needs to do the work", autofocus: Boolean(choice.value) }),
    h(
      "div.pair",
      h("label", "Chase after a silence of", expect),
      h("label", "Due", h("input", { name: "due", placeholder: "2h, 5pm, or tomorrow 9am", autocomplete: "off" })),
    ),
  ];
  dialog("Delegate", fields, "Send", async ({ agent, request, expect, due }) => {
    const terms = { expect: expect.trim() || null, due: due.trim() || null };
    const result = await postOnce("/api/delegate", { agent, request, ...terms });
    return noted(result, `asked ${party(result)}.`);
  });
}

export function followUp({ id, version }) {
  const seen = { id, version };
  const amend = h("label.check", h("input", { type: "checkbox", name: "amend" }), "This changes the work");
  dialog(`Follow up on ${id}`, [words("Message", "text"), amend], "Send", async (given) => {
    const result = await postAbout(seen, "/api/follow_up", { text: given.text, amend: "amend" in given }, postOnce);
    if (result.room === "desk") return noted(result, "amended. The change goes with the request.");
    const did = { chase: "chased", answer: "answered", amend: "sent the change to" }[result.verb] ?? "wrote to";
    return noted(result, `${did} ${party(result)}.`);
  });
}

export function cancel({ id, version }) {
  const seen = { id, version };
  const fields = [
    h("p.quiet", "The assignment closes on your word, and its agent is told to stop."),
    words("Reason, if you want one on record", "text", { required: false, rows: 2 }),
  ];
  const withdraw = async ({ text }) =>
    noted(await postAbout(seen, "/api/cancel", { summary: text.trim() || null }), "cancelled.");
  dialog(`Cancel ${id}?`, fields, "Cancel the work", withdraw, { tone: "danger", leave: "Keep it" });
}

export function deny({ id, version }) {
  const fields = [words("Reason, which the agent is told", "text", { required: false, rows: 2, maxlength: 4000 })];
  const refuse = async ({ text }) =>
    noted(await postAbout({ id, version }, "/api/deny", { reason: text }), "denied. Nothing ran.");
  dialog(`Deny ${id}?`, fields, "Deny", refuse, { tone: "danger" });
}

export async function reassign({ id, version }) {
  const seen = { id, version };
  const { agents } = await get("/page/addressees");
  const choice = h(
    "select",
    { name: "agent", required: true },
    h("option", { value: "" }, "Choose an agent"),
    agents.map((one) => agentOption(one)),
  );
  const fields = [
    h("p.quiet", "The work passes on with its thread, and whoever has it now is told."),
    h("label", "Agent", choice),
  ];
  dialog(`Reassign ${id}`, fields, "Pass it on", async ({ agent }) => {
    const result = await postAbout(seen, "/api/reassign", { agent });
    return noted(result, `now with ${party(result)}.`);
  });
}

export function askBack({ id, version, agent }) {
  const seen = { id, version };
  const fields = [h("p.quiet", "This answers nothing. The reply is shown on the card."), words("Question", "text")];
  dialog(`Ask ${agent} about ${id}`, fields, "Ask", async ({ text }) => {
    const result = await postAbout(seen, "/api/ask_back", { text }, postOnce);
    return `Asked ${result.agent}. ${result.id} is still unanswered.`;
  });
}

export async function retry(id, needsText) {
  const { agents } = await get("/page/addressees");
  const options = [h("option", { value: "" }, "The same"), agents.map((one) => agentOption(one))];
  const fields = [
    h("p.quiet", "This opens a new assignment, and what waits goes on to wait for that."),
    h("label", "Agent", h("select", { name: "agent" }, options)),
    words(needsText ? "What has to change" : "What to change, if anything", "text", { required: needsText }),
  ];
  dialog(`Retry ${id}`, fields, "Send", async ({ agent, text }) => {
    const result = await postOnce("/api/redo", { id, agent: agent || null, text: text.trim() ? text : null });
    return noted(result, result.state === "waiting" ? `${result.standing}.` : `asked ${party(result)}.`);
  });
}

export async function review(id) {
  const { agents } = await get("/page/addressees");
  const options = [h("option", { value: "" }, "Choose an agent"), agents.map((one) => agentOption(one))];
  const fields = [h("label", "Reviewer", h("select", { name: "by", required: true }, options))];
  dialog(`Have ${id} reviewed`, fields, "Send", async ({ by }) =>
    noted(await post("/api/review", { id, by }), `${by} will review it.`),
  );
}

export function setBudget(id) {
  const fields = [h("label", "US dollars, or none", h("input", { name: "amount", required: true, autocomplete: "off" }))];
  dialog(`New budget for ${id}`, fields, "Set it", async ({ amount }) => {
    const result = await post("/api/goal_budget", { id, amount });
    return [`${id}: its budget is changed. `, sentence(result.note ?? "")];
  });
}

export function cancelGoal(id) {
  const fields = [h("p.quiet", "All its open and waiting work closes on your word.")];
  const withdraw = async () => `${(await post("/api/goal_cancel", { id })).id}: cancelled.`;
  dialog(`Cancel ${id}?`, fields, "Cancel the goal", withdraw, { tone: "danger", leave: "Keep it" });
}

export function drop(id, count) {
  const fields = [h("p.quiet", `This cancels ${count} requests, none of which has been asked.`)];
  const withdraw = async () => `Cancelled ${(await post("/api/drop", { id, count })).dropped.length} requests.`;
  dialog(`Drop all that waits for ${id}?`, fields, "Drop them", withdraw, { tone: "danger", leave: "Keep them" });
}

export function redo({ id }) {
  const fields = [
    h("p.quiet", "This opens a new assignment, with the thread of this one."),
    words("What to do now", "text"),
  ];
  dialog(`Take up ${id} again`, fields, "Send", async ({ text }) => {
    const result = await postOnce("/api/redo", { id, text });
    return noted(result, `asked ${party(result)}.`);
  });
}
