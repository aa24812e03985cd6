// @ts-nocheck
// One assignment, and its timeline.

import { cancel, followUp, reassign, redo } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { needCard } from "./needs.js";
import { acting, banner, section, toast } from "./parts.js";
import { silence, stateChip } from "./rows.js";
import { get, mayAct, post } from "./server.js";
import { agentLink, lineLink, segment, teamLink, when, workLink } from "./words.js";

const TONES = {
  closed: "good",
  chased: "late",
  disregarded: "late",
  question_asked: "needs",
  permission_asked: "needs",
  heard: "said",
  opened: "said",
};

function timeline(work) {
  const attribute = (step) => async () => {
    await post("/api/heard", { id: work.id, message: step.message });
    toast(`That counts as ${work.agent}'s word on ${work.id}.`);
  };
  const tone = (step) => (step.kind === "closed" && work.outcome !== "done" ? "" : (TONES[step.kind] ?? ""));
  return h(
    "ol.timeline",
    work.timeline
      .filter((step) => step.kind !== "intended")
      .map((step) =>
        h(
          `li.${tone(step)}`,
          { "data-key": step.seq },
          when(step.said_at ?? step.at),
          h(
            "div",
            h("p.did", h("span", step.what), step.message && lineLink(step.message)),
            step.text && h("p.text", step.text),
            step.kind === "unattributed" &&
              mayAct() &&
              h("button", { onclick: acting(attribute(step)) }, `This is about ${work.id}`),
          ),
        ),
      ),
  );
}

function facts(work) {
  const named = {
    Agent: work.agent ? agentLink(work.agent) : teamLink(work.room),
    Asked: work.opened_at && when(work.opened_at),
    Due: work.due_at && when(work.due_at),
    After: work.after && (work.after_all ?? [work.after]).map((id) => [workLink(id), " "]),
    Priority: work.priority !== "normal" && work.priority,
    Check: work.check,
    Reviewer: work.reviewer && agentLink(work.reviewer),
    Reviews: work.review_of && workLink(work.review_of),
    Redoes: work.redo_of && workLink(work.redo_of),
    Evidence: work.evidence && lineLink(work.evidence),
    Usage: work.usage,
  };
  return h(
    "dl.facts",
    Object.entries(named).map(([name, fact]) => fact && h("div", h("dt", name), h("dd", fact))),
  );
}

function files(work) {
  return h(
    "div.card",
    work.files.map((file) => h("p.text", `${file.name} (${file.bytes.toLocaleString()} bytes)`)),
    h("p.quiet", `To save them: qm result ${work.id} --files DIR`),
  );
}

export function workView(page, id) {
  return {
    title: id,
    async refresh() {
      const work = await get(`/page/work/${segment(id)}`);
      const button = (label, open) => mayAct() && h("button", { onclick: acting(() => open(work)) }, label);
      draw(
        page,
        h(
          "div.page",
          work.observed === false &&
            banner(`The room ${work.room} could not be read just now, so this is only what is on record.`, "late"),
          h(
            "header.heading",
            h("h1.titled", work.id, stateChip(work)),
            h(
              "div.buttons",
              work.outcome
                ? work.opened_at && button("Take up again", redo)
                : [
                    (work.opened_at || work.turn === "owner") && button("Follow up", followUp),
                    work.opened_at && button("Reassign", reassign),
                    button("Cancel work", cancel),
                  ],
            ),
          ),
          h(
            "div.card.brief",
            h("p.text.asked", { tabindex: 0 }, work.request),
            facts(work),
            h("div.stands", h("p.quiet", work.standing), !work.outcome && silence(work)),
          ),
          work.needs.length > 0 &&
            section(
              "Needs you",
              null,
              h(
                "div.needs-list",
                work.needs.map((need) => needCard(need, { alone: true })),
              ),
            ),
          work.result &&
            work.outcome !== "cancelled" &&
            section("Result", null, h("p.card.text.result", { tabindex: 0 }, work.result)),
          work.outcome && work.files?.length > 0 && section("Files", null, files(work)),
          section("Timeline", null, timeline(work)),
        ),
      );
    },
  };
}
