// @ts-nocheck
// An item of the inbox, with the buttons that settle it.

import { askBack, cancel, cancelGoal, deny, drop, followUp, reassign, retry, review, setBudget } from "./dialogs.js";
import { h } from "./dom.js";
import { acting, chip, sendOnEnter, toast } from "./parts.js";
import { mayAct, post, postAbout, postOnce } from "./server.js";
import { agentLink, party, plain, segment, sentence, teamLink, when, workLink } from "./words.js";

const OVERSEER = "quartermaster";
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
};

// An answer that is being typed, by its item's id. It keeps the version that it was begun for, whatever is drawn since.
const drafts = new Map();

function answerForm(need, answer) {
  const keep = ({ target }) => {
    const begun = drafts.get(need.id) ?? { id: need.id, version: need.version };
    if (target.value) drafts.set(need.id, Object.assign(begun, { text: target.value }));
    else drafts.delete(need.id);
  };
  const send = async ({ text }) => {
    await answer(text, drafts.get(need.id));
    drafts.delete(need.id);
  };
  const box = h("textarea", {
    name: "text",
    rows: 1,
    required: true,
    placeholder: "Your answer",
    "aria-label": `Answer ${need.id}`,
    onkeydown: sendOnEnter,
    oninput: keep,
  });
  box.value = drafts.get(need.id)?.text ?? "";
  return h("form.reply", { onsubmit: acting(send) }, box, h("button.primary", "Answer"));
}

function remedies(need) {
  // Each press is for the card as it was drawn, so a refusal must not bring the card's own version up to date.
  const seen = () => ({ id: need.id, version: need.version });
  const button = (spec, label, action) => h(spec, { type: "button", onclick: acting(action) }, label);
  const answer = async (text, item = seen()) => {
    const result = await postAbout(item, "/api/answer", { text });
    toast(result.reply || [workLink(result.id), `: answered ${party(result)}. `, sentence(result.note ?? "")]);
  };
  if (need.permission) {
    const allow = (always) => async () => {
      const { agent, outcome, saved, note } = await postAbout(seen(), "/api/allow", { always });
      const rules = saved.length ? ` From now on it may use: ${saved.join(", ")}` : "";
      toast([`${need.id} is allowed${outcome ? `, and ${agent} has gone ahead` : ""}.${rules} `, sentence(note ?? "")]);
    };
    return [
      button("button.option", "Allow once", allow(false)),
      need.permission.rules.length > 0 && button("button", "Always", allow(true)),
      button("button", "Deny", () => deny(need)),
    ];
  }
  // By its text, which the server matches first: an option may itself be a number. None is the default.
  if (need.options?.length) {
    return [
      need.options.map((option) => button("button.option", option, () => answer(option))),
      need.agent !== OVERSEER && button("button", "Ask back", () => askBack(need)),
    ];
  }
  if (need.kind === "question" || need.kind === "blocked") return answerForm(need, answer);
  const step = (action) => need.steps.find((step) => step.action === action);
  // Stuck work, and goals that can't go on.
  const waysOn = need.steps.map(({ action, subject: id, text }, index) => {
    const skip = async () => toast(`${(await post("/api/skip", { id })).id}: skipped.`);
    const approve = async () => toast(`${(await post("/api/overrule", { id, verdict: "approve" })).id}: approved.`);
    const primary = index === 0 ? "button.option" : "button";
    // The dialog of a retry has a choice of agent.
    if (action === "redo" || (action === "redo_by" && !step("redo"))) {
      return button("button.option", `Retry ${id}`, () => retry(id, Boolean(text)));
    }
    if (action === "review") return button(primary, `Review ${id} again`, () => review(id));
    if (action === "overrule") return button("button", `Approve ${id}`, approve);
    if (action === "skip") return button("button", `Skip ${id}`, skip);
    if (action === "goal_budget") return button(primary, "Change the budget", () => setBudget(id));
    if (action === "goal_cancel") return button("button", `Cancel ${id}`, () => cancelGoal(id));
    return action === "drop" && button("button", "Drop all that waits", () => drop(id, Number(text)));
  });
  if (waysOn.some(Boolean) && !step("follow_up")) return waysOn;
  if (need.about !== need.id) return !step("dismiss") && h("code", need.command);
  const accept = async () => toast(`${need.id}: closed as ${(await postAbout(seen(), "/api/accept")).outcome}.`);
  // Such as "try again" or "go ahead": the words that the inbox's own command would send.
  const usual = step("follow_up")?.text;
  const sayUsual = async () => {
    const result = await postAbout(seen(), "/api/follow_up", { text: usual }, postOnce);
    toast([`${need.id}: told ${party(result)} to ${usual}. `, sentence(result.note ?? "")]);
  };
  return [
    step("accept") && button("button.option", "Accept as done", accept),
    waysOn,
    usual && button(step("overrule") ? "button" : "button.option", usual[0].toUpperCase() + usual.slice(1), sayUsual),
    need.kind === "check_failed" && button("button", "Accept anyway", accept),
    (need.kind !== "stranded" || step("reassign")) &&
      button(need.kind === "unclaimed" || step("reassign") ? "button.option" : "button", "Reassign", () => reassign(need)),
    // Any words to a request that is stuck would send it.
    !waysOn.some(Boolean) && button("button", "Follow up", () => followUp(need)),
    button("button", "Cancel work", () => cancel(need)),
  ];
}

// The call is never cut or scrolled: the buttons come only after its last line.
function heldCall({ tool, detail, tool_note, rules, until }) {
  return [
    h("p.quiet", "To use ", h("b", tool), ". It expires at ", when(until), "."),
    h("pre.call", detail),
    tool_note && h("p.text.quiet", `Its note: ${tool_note}`),
    rules.length > 0 && h("p.quiet", "Always adds to its allowed tools: ", rules.map((rule) => [h("code.rule", rule), " "])),
  ];
}

function putAside(need, label, duration) {
  const hide = () => postAbout({ ...need }, duration ? "/api/snooze" : "/api/dismiss", { kind: need.kind, duration });
  return h("button.plain", { onclick: acting(hide) }, label);
}

/** `alone` is for a card on its own assignment's page, which need not name the work. */
export function needCard(need, { alone = false, marked = false } = {}) {
  return h(
    `article.card.need.${marked ? "marked" : ""}`,
    { "data-key": need.key, "aria-label": need.id, tabindex: -1 },
    h(
      "header",
      need.team ? teamLink(need.team) : need.agent && (need.agent === OVERSEER ? h("b", need.goal ?? OVERSEER) : agentLink(need.agent)),
      h("span.quiet", need.goal ? "a goal" : KINDS[need.kind] ?? plain(need.kind)),
      need.gate && chip(`gate: ${need.gate}`, "needs"),
      h("span.id", need.id),
    ),
    need.permission ? heldCall(need.permission) : h("p.text", need.text),
    need.discussion?.map((said) => h("p.text.quiet", `${said.nick}: ${said.text}`)),
    need.about && !alone && h("a.about", { href: `#/${segment(need.about)}` }, `${need.about} · ${need.request}`),
    mayAct()
      ? h(
          "footer",
          h("div.buttons.grow", remedies(need)),
          !alone && h("div.buttons", putAside(need, "Snooze 1 h", "1h"), putAside(need, "Dismiss")),
        )
      : need.options?.length > 0 && h("p.quiet", `Options: ${need.options.join(" · ")}`),
  );
}
