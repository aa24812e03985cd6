// An item of the inbox, with the buttons that settle it.

import { cancel, followUp, reassign } from "./dialogs.js";
import { h } from "./dom.js";
import { acting, chip, sendOnEnter, toast } from "./parts.js";
import { mayAct, post, postOnce } from "./server.js";
import { agentLink, party, plain, segment, sentence, teamLink, workLink } from "./words.js";

const KINDS = {
  question: "asks",
  blocked: "asks",
  idle: "ended its turn",
  chased_out: "still silent",
  past_due: "past its deadline",
  agent_removed: "was removed",
  no_room: "can't see its work",
  no_runner: "is not being run",
};

function remedies(need) {
  const item = { id: need.id, shown: need.key };
  const button = (spec, label, action) => h(spec, { type: "button", onclick: acting(action) }, label);
  const answer = async (text) => {
    const result = await post("/api/answer", { ...item, text });
    toast(result.reply || [workLink(result.id), `: answered ${party(result)}. `, sentence(result.note ?? "")]);
  };
  // By its text, which the server matches first: an option may itself be a number. None is the default.
  if (need.options?.length) return need.options.map((option) => button("button.option", option, () => answer(option)));
  if (need.kind === "question" || need.kind === "blocked") {
    return h(
      "form.reply",
      { onsubmit: acting(({ text }) => answer(text)) },
      h("textarea", {
        name: "text",
        rows: 1,
        required: true,
        placeholder: "Your answer",
        "aria-label": `Answer ${need.id}`,
        onkeydown: sendOnEnter,
      }),
      h("button.primary", "Answer"),
    );
  }
  const step = (action) => need.steps.find((step) => step.action === action);
  if (need.about !== need.id) return !step("dismiss") && h("code", need.command);
  const accept = async () => toast(`${need.id}: closed as ${(await post("/api/accept", item)).outcome}.`);
  // Such as "try again" or "go ahead": the words that the inbox's own command would send.
  const usual = step("follow_up")?.text;
  const sayUsual = async () => {
    const result = await postOnce("/api/follow_up", { id: need.id, text: usual });
    toast(`${need.id}: told ${party(result)} to ${usual}.`);
  };
  return [
    step("accept") && button("button.option", "Accept as done", accept),
    usual && button("button.option", usual[0].toUpperCase() + usual.slice(1), sayUsual),
    need.kind === "check_failed" && button("button", "Accept anyway", accept),
    (need.kind !== "stranded" || step("reassign")) &&
      button(need.kind === "unclaimed" || step("reassign") ? "button.option" : "button", "Reassign", () => reassign(need.id)),
    button("button", "Follow up", () => followUp(need.id)),
    button("button", "Cancel work", () => cancel(need.id)),
  ];
}

function putAside(need, label, duration) {
  const hide = () => post(duration ? "/api/snooze" : "/api/dismiss", { id: need.id, shown: need.key, duration });
  return h("button.plain", { onclick: acting(hide) }, label);
}

/** `alone` is for a card on its own assignment's page, which need not name the work. */
export function needCard(need, { alone = false, marked = false } = {}) {
  return h(
    `article.card.need.${marked ? "marked" : ""}`,
    { "data-key": need.key, "aria-label": need.id, tabindex: -1 },
    h(
      "header",
      need.team ? teamLink(need.team) : agentLink(need.agent),
      h("span.quiet", KINDS[need.kind] ?? plain(need.kind)),
      need.gate && chip(`gate: ${need.gate}`, "needs"),
      h("span.id", need.id),
    ),
    h("p.text", need.text),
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
