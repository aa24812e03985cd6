// One change: what was found of its commit, its diff, and the owner's decision.

import { link } from "./address.js";
import { changeChip } from "./changes.js";
import { commentsOn, placeOf, short } from "./comments.js";
import { dialog, land } from "./dialogs.js";
import { diffOf } from "./diff.js";
import { draw, h } from "./dom.js";
import { markdown } from "./markdown.js";
import { needCard } from "./needs.js";
import { acting, chip, facts, section } from "./parts.js";
import { get, mayAct, post, postOnce } from "./server.js";
import { agentLink, counted, prose, segment, sentence, workLink } from "./words.js";

/** @import { Comment } from "./comments.js" */
/** @typedef {Api.changes.ChangePage} Change */
/** @typedef {ReturnType<typeof commentsOn>} Comments */

/** The arguments that bind an action to the attempt, and so to the commit, that was shown. @param {Change} change */
const asShown = (change) => ({ id: change.assignment, if_version: change.version });

/** @param {Change} change @param {number} unsent */
function landShown({ assignment, version, commit }, unsent) {
  const warning = unsent > 0 && h("p.quiet", `${counted(unsent, "comment")} of yours will not be sent.`);
  land({ id: assignment, version }, short(commit ?? ""), warning);
}

/** @param {Change} change @param {Comments} comments @param {Comment[]} sent @param {() => void} onSent */
function sendBack(change, comments, sent, onSent) {
  const label = sent.length ? "Anything to add" : "What has to change";
  const fields = [
    sent.length
      ? h("ul.stack.sent", sent.map((one) => h("li", h("p.aside", placeOf(one)), h("p.text", comments.textOf(one)))))
      : h("p.quiet", "To comment on a line, press its number in the diff."),
    h("label", label, h("textarea", { name: "text", rows: 3, required: !sent.length, autofocus: true })),
  ];
  dialog(`Send ${change.id} back`, fields, "Send", async ({ text }) => {
    const rework = [text.trim(), comments.asText(sent)].filter(Boolean).join("\n\n");
    const result = await postOnce("/api/redo", { ...asShown(change), text: rework });
    sent.forEach(comments.remove);
    onSent();
    return [`Sent back to ${result.agent} as `, workLink(result.id), ". ", sentence(result.note ?? "")];
  });
}

/** @param {Change} change */
function discard(change) {
  const fields = h("p", "Nothing of it lands. Its work is saved under a git ref, and its workspace is removed.");
  const giveUp = async () => `${(await post("/api/discard", asShown(change))).id} is discarded.`;
  dialog(`Discard ${change.id}?`, fields, "Discard it", giveUp, { tone: "danger", leave: "Keep it" });
}

/** @param {Api.changes.CheckRun} check */
const checkRow = ({ name, passed, output }) =>
  h(
    "li",
    { "data-key": `${name} ${passed}` },
    h(
      "details",
      { open: !passed },
      h("summary", h("strong", `Check ${name}`), " ", chip(passed ? "passed" : "failed", passed ? "good" : "late")),
      h("pre.code", { tabindex: 0 }, output || "It printed nothing."),
    ),
  );

/** @param {Api.markdown.Document | null} said @param {string | null} id Whose page has all of it. */
const words = (said, id) => said && [markdown(said.tree), !said.is_whole && id && h("p.aside", "The rest is on ", workLink(id))];

/** @param {Api.changes.Verdict} found */
function verdictRow({ by, verdict, review, remarks }) {
  const tone = { approve: "good", reject: "late" }[verdict ?? ""];
  return h(
    "li.stack",
    h("p.did", h("strong", `Review by ${by}`), chip(verdict ?? "under way", tone), review && workLink(review)),
    words(remarks, review),
  );
}

/** @param {Api.changes.Attempt} attempt */
const findings = ({ id, result, checks, conflicts, verdict }) =>
  h(
    "ul.card.rows.findings",
    result && h("li.stack", h("p.did", h("strong", "Its author says"), workLink(id)), words(result, id)),
    checks.length ? checks.map(checkRow) : h("li.quiet", "No check has been run."),
    verdict ? verdictRow(verdict) : h("li.quiet", "It has not been reviewed."),
    conflicts.length > 0 && h("li", h("strong", "Conflicts with the target"), h("p.text", conflicts.join("\n"))),
  );

/** @param {Change} change */
const brief = (change) =>
  h(
    "section.card.brief",
    { "aria-label": "Change" },
    h("p.asked", h("a", { href: `#/${segment(change.id)}` }, change.title)),
    facts({
      Agent: change.agent && agentLink(change.agent),
      Project: change.project,
      Branch: h("span.id", change.branch),
      Attempts: change.attempts.map(({ id }) => [workLink(id), " "]),
      Priority: change.priority !== "normal" && change.priority,
      "In the queue": change.position && h("a", { href: "#/changes" }, `number ${change.position}`),
    }),
    h("p.stands.quiet", h("span", prose(change.standing.replace(/^(is|can't) /, "It $&")))),
  );

/** @param {HTMLElement} page @param {string} id @returns {import("./navigation.js").View} */
export function changeView(page, id) {
  const [head, diff, bar] = [h("div"), h("div"), h("div.decision")];
  page.append(h("div.page.change", head, diff, bar));
  /** @type {Change} */
  let change;
  /** @type {Comments} */
  let comments;
  /** The commit whose diff is on the page. A newer one never takes its place unasked. */
  let shown = "";
  let isWorkSoFar = false;

  const latestCommit = () => change.commit ?? change.attempts.findLast(({ commit }) => commit)?.commit;
  const isCurrent = () => shown === (change.commit ?? shown);
  /** @param {Comment} comment */
  const isForShown = (comment) => (comment.keptFor ?? comment.commit) === shown;

  /** Show a commit or, with none, the author's work so far. @param {string} [commit] */
  async function showDiff(commit) {
    const files = await (commit ? get("/page/changes/{id}/files", { id, commit }) : get("/page/changes/{id}/so-far", { id }));
    [shown, isWorkSoFar] = [files.commit, !commit];
    const review = { id, commit: shown, comments, onComment: show };
    const patch = h("a.aside", { href: link(`/page/changes/${segment(id)}/patch`, { commit: shown }), download: true }, "Download the patch");
    const title = isWorkSoFar ? "The work so far" : `Commit ${short(shown)}`;
    const hasFiles = files.files.length > 0;
    const hint = hasFiles && h("p.aside.comment-hint", "Press a line's number to comment on it.");
    diff.replaceChildren(section(title, null, hint, diffOf(review, files), hasFiles && h("p.aside", patch)));
    show();
  }

  /** @param {Comment} comment */
  function earlierComment(comment) {
    const keep = () => {
      comments.put({ ...comment, keptFor: shown });
      show();
    };
    return h(
      "li.stack",
      { "data-key": `${comment.commit} ${placeOf(comment)}` },
      h("p.aside", `${placeOf(comment)} of ${short(comment.commit)}`),
      h("pre.code", { tabindex: 0 }, comment.quote),
      comments.box(comment, show),
      isForShown(comment) ? h("p.aside", "It will be sent with the others.") : h("div.buttons", h("button", { onclick: keep }, "Send it with the others")),
    );
  }

  function decisions() {
    const written = comments.written().filter(isForShown);
    /** @param {string} spec @param {string} label @param {() => unknown} action */
    const button = (spec, label, action) => h(spec, { "data-key": label, onclick: acting(action) }, label);
    if (shown && !isCurrent()) {
      const showLatest = button("button.primary", "Show the new commit", () => showDiff(change.commit ?? ""));
      return [h("span.grow", { role: "status" }, "There is a newer commit than the one shown."), showLatest];
    }
    const afterSending = () => {
      for (const box of diff.querySelectorAll(".line-comment")) box.remove();
      show();
    };
    return [
      written.length > 0 && h("span.grow.aside", `${counted(written.length, "comment")}, not sent`),
      !change.commit && change.state !== "unchanged" && button("button", "Show the work so far", () => showDiff()),
      mayAct() && [
        change.may_discard && button("button", "Discard", () => discard(change)),
        change.may_send_back && isCurrent() && button(written.length ? "button.primary" : "button", "Send back", () => sendBack(change, comments, written, afterSending)),
        change.may_land && isCurrent() && button(written.length ? "button" : "button.primary", "Land", () => landShown(change, written.length)),
      ],
    ];
  }

  function show() {
    const attempt = change.attempts.findLast(({ id, commit }) => (shown && !isWorkSoFar ? commit === shown : id === change.assignment));
    const earlier = comments.all().filter((comment) => comment.commit !== shown && (comments.textOf(comment) || comment.keptFor));
    const isBeingReworked = shown && !isWorkSoFar && !change.commit && change.may_discard;
    diff.classList.toggle("takes-comments", mayAct() && change.may_send_back && isCurrent());
    draw(
      head,
      h("header.heading", h("h1.titled", `Change ${change.id}`, changeChip(change))),
      brief(change),
      // A card can approve the latest commit, so it is there only with that one.
      change.needs.length > 0 && isCurrent() && section("Needs you", null, h("div.needs-list", change.needs.map((need) => needCard(need, { alone: true, isOnChange: true })))),
      attempt && (attempt.result || attempt.checks.length > 0) && section(isBeingReworked || (shown && !isCurrent()) ? "The earlier attempt" : "Findings", null, findings(attempt)),
      mayAct() && (shown || !latestCommit()) && earlier.length > 0 && section("Unsent comments on an earlier commit", null, h("ul.card.rows", earlier.map(earlierComment))),
    );
    draw(bar, decisions());
  }

  return {
    title: `Change ${id}`,
    async refresh() {
      change = await get("/page/changes/{id}", { id });
      comments ??= commentsOn(change.branch);
      const first = shown ? null : latestCommit();
      show();
      if (first) await showDiff(first);
    },
  };
}
