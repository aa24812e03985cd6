// An item of the inbox, with the buttons that settle it.

import { askBack, cancel, deny, followUp, reassign } from "./dialogs.js";
import { h } from "./dom.js";
import { asBegun, drafted, forget } from "./drafts.js";
import { acting, actionButton, chip, sendOnEnter, toast } from "./parts.js";
import { mayAct, post, postAbout, postOnce } from "./server.js";
import { stepButton } from "./steps.js";
import { agentLink, counted, dollars, party, plain, segment, sentence, teamLink, when, workLink } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @import { Versioned } from "./server.js" */
/** @typedef {Api.cards.NeedCard} Need */

const OVERSEER = "quartermaster";
/** @type {Record<string, string>} */
const KINDS = {
  permission: "needs permission",
  question: "asks",
  blocked: "asks",
  idle: "ended its turn",
  chased_out: "still silent",
  no_word: "busy, with no word",
  past_due: "past its deadline",
  agent_removed: "was removed",
  rejected: "was rejected",
  unreviewed: "has no verdict",
  stranded: "has stuck work",
  no_room: "can't see its work",
  no_runner: "is not being run",
  target_failing: "can't notify you",
  brake: "hit a brake",
};
/** @type {Record<string, string>} */
const PLAN_OPTIONS = { yes: "Approve the plan", no: "Decline" };

const LANDING_KINDS = ["ready_to_land", "landing_blocked", "pushed", "workspace_kept"];
const DECIDED_ON_CARD = ["land", "workspace"]; // The rest is done on the change's page, beside its diff.

/** Each press is for the card as it was drawn, so a refusal must not bring the card's version up to date. @param {Need} need */
const seen = ({ id, version }) => ({ id, version });

/** @param {Versioned} item @param {string} text */
async function answer(item, text) {
  const result = await postAbout(item, "/api/answer", { text });
  toast("reply" in result ? result.reply : [workLink(result.id), `: answered ${party(result)}. `, sentence(result.note ?? "")]);
}

/** @param {Need} need */
function answerForm(need) {
  const key = `answer ${need.id}`;
  const send = acting(async ({ text }) => {
    await answer(asBegun(key, need), text);
    forget(key, text);
  });
  const box = h("textarea", {
    name: "text",
    rows: 1,
    required: true,
    placeholder: "Your answer",
    "aria-label": `Answer ${need.id}`,
    onkeydown: sendOnEnter,
  });
  return h("form.reply", { onsubmit: send }, drafted(key, box, need), h("button.primary", "Answer"));
}

/** @param {Need} need @param {Api.cards.HeldCall} call */
function permissionButtons(need, call) {
  /** @param {boolean} always */
  const allow = async (always) => {
    const { agent, outcome, saved, note } = await postAbout(seen(need), "/api/allow", { always });
    const rules = saved.length ? ` From now on it may use: ${call.rules.join(", ")}` : "";
    toast([`${need.id} is allowed${outcome ? `, and ${agent} has gone ahead` : ""}.${rules} `, sentence(note ?? "")]);
  };
  return [
    actionButton("Allow once", () => allow(false), true),
    call.rules.length > 0 && actionButton("Always", () => allow(true)),
    actionButton("Deny", () => deny(seen(need))),
  ];
}

/** @param {Need} need */
function answerButtons(need) {
  const back = need.question && need.agent !== OVERSEER && actionButton("Ask back", () => askBack(need));
  if (!need.options?.length) return [answerForm(need), back];
  // By its text, which the server matches first: an option may itself be a number. An agent's have no default.
  const options = need.options.map((option) =>
    actionButton((need.plan && PLAN_OPTIONS[option]) || option, () => answer(seen(need), option), !need.plan || option === "yes"),
  );
  return [options, back];
}

/** @param {Need} need @returns {Child} */
function remedies(need) {
  if (need.permission) return permissionButtons(need, need.permission);
  if (LANDING_KINDS.includes(need.kind)) return need.steps.map((one) => DECIDED_ON_CARD.includes(one.action) && stepButton(one));
  if (need.kind === "question" || need.kind === "blocked") return answerButtons(need);
  /** @param {string} action */
  const step = (action) => need.steps.find((one) => one.action === action);
  // The dialog of a retry has a choice of agent.
  const offered = need.steps.filter(({ action }) => action !== "redo_by" || !step("redo"));
  const stepButtons = offered.map((one, index) => stepButton(one, index === 0)).filter(Boolean);
  const isStuck = stepButtons.length > 0 && !step("doctor");
  if (need.about !== need.id || (isStuck && !step("follow_up"))) return stepButtons;
  const accept = async () => toast(`${need.id}: closed as ${(await postAbout(seen(need), "/api/accept")).outcome}.`);
  // Such as "try again" or "go ahead": the words that the inbox's own command would send.
  const usual = step("follow_up")?.text;
  const sayUsual = async () => {
    const result = await postAbout(seen(need), "/api/follow_up", { text: usual }, postOnce);
    toast([`${need.id}: told ${party(result)} to ${usual}. `, sentence(result.note ?? "")]);
  };
  const mustMove = need.kind === "unclaimed" || Boolean(step("reassign"));
  return [
    step("accept") && actionButton("Accept as done", accept, true),
    stepButtons,
    usual && actionButton(usual[0].toUpperCase() + usual.slice(1), sayUsual, !step("overrule")),
    need.kind === "check_failed" && actionButton("Accept anyway", accept),
    (need.kind !== "stranded" || mustMove) && actionButton("Reassign", () => reassign(need), mustMove),
    // Any words to a request that is stuck would send it.
    !isStuck && actionButton("Follow up", () => followUp(need)),
    actionButton("Cancel work", () => cancel(need)),
  ];
}

/** The call is never cut or scrolled: the buttons come only after its last line. @param {Api.cards.HeldCall} call */
function heldCall({ tool, detail, tool_note, rules, until }) {
  return [
    h("p.quiet", "To use ", h("b", tool), ". It expires at ", when(until), "."),
    h("pre.call", detail),
    tool_note && h("p.text.quiet", `Its note: ${tool_note}`),
    rules.length > 0 && h("p.quiet", "Always adds to its allowed tools: ", rules.map((rule) => [h("code.rule", rule), " "])),
  ];
}

/** @param {Api.cards.Plan} plan @param {boolean} alone The goal's own page has its steps already. */
function proposal({ id, step_count, budget, steps }, alone) {
  const summary = h("p", `Start ${counted(step_count, "step")}, with ${budget ? `a budget of ${dollars(budget)}` : "no budget"}?`);
  if (alone) return summary;
  const rows = steps.map(({ name, party, terms, request }) =>
    h("li", h("p.aside", h("b", name), [party, ...terms].map((term) => ` · ${term}`)), h("p.request-text", request)),
  );
  const more = step_count > steps.length ? `See the graph, and the other ${step_count - steps.length}` : "See the graph";
  return [summary, h("ol.plan", rows), h("a.graph-link", { href: `#/goals/${id}` }, more)];
}

/** @param {Need} need */
async function bringBack({ id, kind }) {
  await post("/api/unhide", { id, kind });
  toast(`${id} is in the inbox again.`);
}

/** @param {Need} need @param {string} label @param {string} [duration] */
function putAside(need, label, duration) {
  const hide = async () => {
    const { kind } = need;
    if (duration) await postAbout(seen(need), "/api/snooze", { kind, duration });
    else await postAbout(seen(need), "/api/dismiss", { kind });
    toast([`${need.id} is set aside. `, h("button.plain", { onclick: acting(() => bringBack(need)) }, "Undo")]);
  };
  return h("button.plain", { onclick: acting(hide) }, label);
}

/** @param {Need} need */
function whose({ team, agent, goal, plan, id }) {
  if (goal) return h("a.nick", { href: `#/goals/${plan?.id ?? id}` }, goal);
  return team ? teamLink(team) : agent && (agent === OVERSEER ? h("b", OVERSEER) : agentLink(agent));
}

/**
 * @param {Need} need
 * @param {{alone?: boolean, marked?: boolean, isAside?: boolean, isOnChange?: boolean}} how
 *   `alone` is for a card on its own assignment's or goal's page, which need not name the work.
 */
export function needCard(need, { alone = false, marked = false, isAside = false, isOnChange = false } = {}) {
  const hiding = isAside
    ? h("button.plain", { onclick: acting(() => bringBack(need)) }, "Bring back")
    : [putAside(need, "Snooze 1 h", "1h"), putAside(need, "Dismiss")];
  const wording = LANDING_KINDS.includes(need.kind) ? `${need.id} ${need.text}` : need.text;
  const text = h("p.text", { tabindex: need.text.length > 200 || need.text.includes("\n") ? 0 : null }, wording);
  const review = need.change && !isOnChange && h("a.button.option", { href: `#/changes/${segment(need.change)}` }, "Review the change");
  return h(
    `article.card.need.${marked ? "marked" : ""}`,
    // A card that has changed is a new one, so that no button keeps the focus and takes on another meaning.
    { "data-key": `${need.key} ${need.version}`, "aria-label": need.id, tabindex: -1 },
    h(
      "header",
      whose(need),
      h("span.quiet", need.plan ? "a plan" : need.goal ? "a goal" : (KINDS[need.kind] ?? plain(need.kind))),
      need.gate && chip(`gate: ${need.gate}`, "needs"),
      h("span.id", need.id),
    ),
    need.permission ? heldCall(need.permission) : need.plan ? proposal(need.plan, alone) : text,
    need.discussion?.map((said) => h("p.text.quiet.remark", `${said.nick}: ${said.text}`)),
    need.about && !alone && h("a.about", { href: `#/${segment(need.about)}` }, `${need.about} · ${need.request}`),
    mayAct()
      ? h("footer", h("div.buttons.grow", review, remedies(need)), !alone && h("div.buttons", hiding))
      : Boolean(need.options?.length) && h("p.quiet", `Options: ${need.options?.join(" · ")}`),
  );
}
