// One assignment: what was asked, how it stands, what came of it, and its timeline.

import { cancel, followUp, reassign, redo, setPriority } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { markdown } from "./markdown.js";
import { needCard } from "./needs.js";
import { acting, banner, chip, facts, section, toast } from "./parts.js";
import { proofButton } from "./proofs.js";
import { reader } from "./reader.js";
import { silence, stateChip } from "./rows.js";
import { get, mayAct, post } from "./server.js";
import { watcher } from "./watch.js";
import { agentLink, counted, lineLink, plain, prose, segment, teamLink, when, workLink } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @typedef {Api.assignment.AssignmentPage} Work */

/** @type {Record<string, string>} By the kind of a step. */
const TONES = {
  closed: "good",
  chased: "said",
  amended: "said",
  answered: "said",
  disregarded: "late",
  question_asked: "needs",
  permission_asked: "needs",
  heard: "said",
  opened: "said",
};
/** @type {Record<string, string>} By how other work stands. */
const STATE_TONES = { done: "good", approve: "good", failed: "late", reject: "late", blocked: "needs" };

/** @param {Work} work @param {Api.assignment.Step} step */
function timelineStep(work, step) {
  const attribute = async () => {
    await post("/api/heard", { id: work.id, message: step.message });
    toast(`That counts as ${work.agent}'s word on ${work.id}.`);
  };
  const tone = step.automatic ? "late" : step.kind === "closed" && work.outcome !== "done" ? "" : TONES[step.kind];
  const isShownAbove = step.kind === "opened" || (step.kind === "closed" && work.result && !work.row?.judged_by);
  return h(
    `li.${tone ?? ""}`,
    { "data-key": step.seq },
    when(step.said_at ?? step.at),
    h(
      "div",
      h("p.did", h("span", step.what), step.message && lineLink(step.message)),
      step.text && !isShownAbove && h("p.text", prose(step.text)),
      step.kind === "unattributed" &&
        mayAct() &&
        h("button", { onclick: acting(attribute) }, `This is about ${work.id}`),
    ),
  );
}

/** @param {Work} work @param {Child} request */
function brief(work, request) {
  const { row } = work;
  const onlyQuotesResult = work.result && !(row?.reviewer || row?.judged_by || row?.turn === "owner");
  return h(
    "section.card.brief",
    { "aria-label": "Request" },
    request,
    work.amendments.map(({ at, said }) =>
      h("div.amendment", h("p.aside", "Amended at ", when(at)), markdown(said.tree)),
    ),
    facts({
      Agent: work.agent ? agentLink(work.agent) : teamLink(work.room),
      Asked: row && when(row.opened_at),
      Closed: row?.closed_at && when(row.closed_at),
      "Asked by": row?.requester && agentLink(row.requester),
      Due: row?.due_at && when(row.due_at),
      Priority: work.priority !== "normal" && work.priority,
      Goal: work.goal && workLink(work.goal),
      Change: work.change && h("a", { href: `#/changes/${segment(work.change)}` }, "Files and diff"),
      Check: row?.check && `${row.check}${row.checked ? ", passed" : ""}`,
      Reviewer: row?.reviewer && agentLink(row.reviewer),
      Evidence: row?.evidence && lineLink(row.evidence),
      Sender: work.sender?.text,
      Usage: work.usage,
    }),
    !onlyQuotesResult && h("div.stands", h("p.quiet", prose(work.standing)), row && !row.outcome && silence(row)),
  );
}

/** @param {Api.assignment.Related} other */
const relatedRow = ({ relation, id, request, state }) =>
  h(
    "li.related",
    h("span.aside", relation),
    h("a.how", { href: `#/${segment(id)}` }, h("span.id", id), " ", request),
    chip(plain(state), STATE_TONES[state]),
  );

/** @param {string} id @param {Api.result_files.FileRow} file */
function fileRow(id, { name, bytes }) {
  const explainFailure = () =>
    void get("/page/work/{id}/file", { id, name }).catch((error) => toast(error.message, true));
  const href = `/page/download/${segment(id)}?${new URLSearchParams({ name })}`;
  return h(
    "li.file",
    h("a", { href, download: true, onclick: explainFailure }, name),
    h("span.aside", counted(bytes, "byte")),
  );
}

/** @param {Work} work */
function actions(work) {
  /** @param {string} label @param {(work: Work) => unknown} open */
  const button = (label, open) => h("button", { "data-key": label, onclick: acting(() => open(work)) }, label);
  if (work.outcome) return work.row && button("Redo", redo);
  return [
    (work.row || work.turn === "owner") && button("Follow up", followUp),
    button("Reassign", reassign),
    button("Priority", setPriority),
    button("Cancel work", cancel),
  ];
}

/** The words are cited, so that nothing that the agent has said since can be taken for them. @param {Work} work */
function acceptButton({ id, prose }) {
  const accept = async () => {
    await post("/api/close_assignment", { id, message: prose?.message });
    toast(`${id}: closed as done.`);
  };
  return h("div.buttons", h("button.option", { onclick: acting(accept) }, "Accept as done"));
}

/** @type {import("./navigation.js").OpenView} */
export function workView(page, id) {
  /** @type {Work | undefined} */
  let work;
  const [head, turn, rest] = [h("div"), h("div"), h("div")];
  const [readRequest, readResult, readProse] = [
    reader(id, "request", show),
    reader(id, "result", show),
    reader(id, "prose", show),
  ];
  const watch = watcher(turn);
  page.append(h("div.page", head, turn, rest));

  function show() {
    if (!work) return;
    const shown = work;
    const isOnCard = work.needs.some((need) =>
      need.steps.some((/** @type {{action: string}} */ step) => step.action === "accept"),
    );
    draw(
      head,
      work.row?.observed === false &&
        banner(`The room ${work.room} could not be read just now, so this is only what is on record.`, "late"),
      h(
        "header.heading",
        h("h1.titled", work.id, stateChip(work.row ?? work)),
        h("div.buttons", mayAct() && actions(work), proofButton(work.id)),
      ),
      brief(work, readRequest(work.request)),
      work.needs.length > 0 &&
        section(
          "Needs you",
          null,
          h(
            "div.needs-list",
            work.needs.map((need) => needCard(need, { alone: true })),
          ),
        ),
      work.prose &&
        section(
          "Latest word",
          null,
          h("div.card.stack.result", readProse(work.prose.said), mayAct() && !isOnCard && acceptButton(work)),
        ),
      work.result && section("Result", null, h("div.card.result", readResult(work.result))),
      work.files.length > 0 &&
        section(
          "Files",
          work.files.length,
          h(
            "ul.card.rows",
            work.files.map((file) => fileRow(id, file)),
          ),
        ),
    );
    const steps = work.timeline.filter((step) => step.kind !== "intended");
    draw(
      rest,
      work.related.length > 0 && section("Related work", null, h("ul.card.rows", work.related.map(relatedRow))),
      section(
        "Timeline",
        null,
        h(
          "ol.timeline",
          steps.map((step) => timelineStep(shown, step)),
        ),
      ),
    );
  }

  // A turn may show secrets, so it is for the owner alone.
  const look = () => (work?.is_launched && mayAct() ? watch.look(work) : draw(turn));
  return {
    title: id,
    everySecond: () => (!work?.outcome || watch.isRunning()) && look(),
    async refresh() {
      work = await get("/page/work/{id}", { id });
      show();
      await look();
    },
  };
}
