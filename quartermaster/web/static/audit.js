// The journal: filter and search it, replay it to a time, verify it, prove a part of it and export it.

import { link, param, params } from "./address.js";
import { draw, h } from "./dom.js";
import { drafted } from "./drafts.js";
import { line } from "./fields.js";
import { acting, banner, empty, heading, moreButton, section, tabs } from "./parts.js";
import { downloadProof } from "./proofs.js";
import { workList } from "./rows.js";
import { searching } from "./searching.js";
import { get, mayAct } from "./server.js";
import { counted, exactly, lineLink, number, plain, sentence, when, workLink } from "./words.js";

/** @param {string} label @param {string} name @param {string} placeholder */
const field = (label, name, placeholder, more = {}) => line(label, name, { placeholder, value: param(name), ...more });

/** @param {Api.audit.EventRow} event @param {() => unknown} showWhole */
const eventRow = (event, showWhole) =>
  h(
    "li.event",
    { "data-key": event.seq },
    h("span.id", event.seq),
    when(event.at),
    h(
      "div",
      h("p.did", event.id && workLink(event.id), h("span", event.what), event.message && lineLink(event.message)),
      event.text && h("p.text", event.text),
      moreButton(event.characters_left_out, showWhole),
    ),
    h("span.quiet.actor", event.actor),
  );

/** The address has the filter and, in `pages`, the `before` of each page that was turned. @param {HTMLElement} holder */
function journal(holder) {
  const [kinds, found] = [h("select", { name: "kind" }, h("option", { value: "" }, "Any")), h("div")];
  const pages = () => param("pages").split("-").filter(Boolean);
  /** @type {Map<number, Api.audit.EventRow>} */
  const wholes = new Map();

  /** @param {Api.audit.EventPage} result */
  function show(result) {
    /** @param {string} label @param {unknown[]} to */
    const turn = (label, to) =>
      h("a.button", { "data-key": label, href: link("#/audit", { ...params(), pages: to.join("-") }) }, label);
    /** @param {Api.audit.EventRow} event */
    const row = (event) =>
      eventRow(wholes.get(event.seq) ?? event, async () => {
        wholes.set(event.seq, await get("/page/journal/{seq}", { seq: event.seq }));
        show(result);
      });
    if (kinds.length === 1) {
      kinds.append(...result.kinds.map((kind) => h("option", { value: kind, selected: kind === param("kind") }, plain(kind))));
    }
    draw(
      found,
      section(
        "Events",
        result.total,
        result.events.length
          ? h("ol.card.rows", result.events.map(row))
          : empty("No event matches", "Every word must appear, and every filter must fit."),
      ),
      h(
        "div.buttons.end.turning",
        pages().length > 0 && turn("Newer", pages().slice(0, -1)),
        result.older && turn("Older", [...pages(), result.events.at(-1)?.seq]),
      ),
      h("p.aside", "Head ", h("code", result.head)),
    );
  }

  const search = searching(
    found,
    ({ words, id, kind, actor }) => get("/page/journal", { words, id, kind, actor, before: pages().at(-1) }),
    show,
  );
  kinds.onchange = () => kinds.form?.requestSubmit();
  holder.append(
    h(
      "form.filters",
      { onsubmit: (event) => search.submit(event, { pages: "" }) },
      field("Words", "words", "Search the messages", { type: "search" }),
      field("Assignment", "id", "a-7"),
      h("label", "Kind", kinds),
      field("Actor", "actor", "Anyone"),
      h("button.primary", "Search"),
    ),
    found,
  );
  return search.refresh;
}

/** @param {HTMLElement} holder */
function asOf(holder) {
  const found = h("div", empty("Choose a time", "The ledger is replayed from the journal up to then. No room is read."));
  /** @param {string} title @param {Api.results.AssignmentRow[]} rows @param {number} total */
  const list = (title, rows, total) =>
    total > 0 &&
    section(
      title,
      total,
      rows.length > 0 && workList(rows, { historic: true }),
      rows.length < total && h("p.aside", `${number(total - rows.length)} of them are not listed.`),
    );
  const replay = searching(
    found,
    ({ time }) => get("/page/as-of", { time }),
    (ledger) =>
      draw(
        found,
        banner(
          `${ledger.bound.complete ? "" : "Incomplete. "}As of ${exactly(ledger.as_of ?? "")}. ${ledger.bound.note}`,
          ledger.bound.complete ? "" : "late",
        ),
        list("Open then", ledger.open, ledger.total_open),
        list("Closed by then", ledger.closed, ledger.total_closed),
      ),
  );
  holder.append(
    h(
      "form.filters.one",
      { onsubmit: replay.submit },
      field("Time", "time", "09:00, 2h ago or 2027-01-31T09:00", { required: true }),
      h("button.primary", "Show"),
    ),
    found,
  );
  return () => param("time") && replay.once();
}

const MOST_CHECKPOINT_BYTES = 4_000; // It travels in an address. One of ours has about 200.

/** The fields that say which checkpoints to verify against, and the function that reads them. */
function checkpointFields() {
  const file = h("input", { type: "file", required: true });
  const key = field("The journal's public key", "key", "NAME+HEXID+BASE64", { required: true });
  const mine = h("fieldset.stack.mine", { hidden: true, disabled: true }, h("label", "Checkpoint file", file), key);
  const choices = { own: "This home's own checkpoints", mine: "A checkpoint that I kept", none: "No checkpoint" };
  const against = h(
    "select",
    Object.entries(choices).map(([value, label]) => h("option", { value }, label)),
  );
  against.onchange = () => {
    mine.disabled = against.value !== "mine";
    mine.hidden = mine.disabled;
  };
  const read = async () => {
    const chosen = against.value === "mine" && file.files?.[0];
    if (!chosen) return { own: against.value === "own" };
    if (chosen.size > MOST_CHECKPOINT_BYTES) {
      throw new Error(`${chosen.name} is over ${number(MOST_CHECKPOINT_BYTES)} bytes, too large for a checkpoint.`);
    }
    return { name: chosen.name, checkpoint: await chosen.text() };
  };
  return { fields: [h("label", "Against", against), mine], read };
}

/** @param {HTMLElement} holder */
function verifying(holder) {
  const checkpoints = checkpointFields();
  const about = "This checks the hash chain, that each close cites a line under the right name, and the indexes.";
  const found = h("div", { role: "status" }, empty("Not checked yet", about));
  /** @param {Record<string, string>} given */
  const verify = async ({ anchor, key, accept_loss }) => {
    draw(found, empty("Checking…", about));
    const against = await checkpoints.read();
    const result = await get("/page/verify", { anchor, key, accept_loss, ...against }, 3_600);
    draw(
      found,
      h(
        "div.card.stack.verdict",
        h("h2", "The journal verifies"),
        h(
          "p",
          `${counted(result.events, "event")} in one chain, ${counted(result.closes, "close")} citing a line under the right name, and indexes that match a full replay. `,
          result.anchor && "It holds the anchor. ",
          against.own && !result.checkpoints && "This home has no checkpoint yet. ",
          !(result.anchor || against.name) && "Only a checkpoint that you kept can show a cut or a rewrite by the owner.",
        ),
        [...result.checkpoints_text, ...result.restores.map((restore) => restore.text)].map((text) => h("p", text)),
        result.senders_text.length > 0 && h("p", `Closes: ${result.senders_text.join("; ")}.`),
        h("p.quiet", result.not_proved),
        h("p.quiet", sentence("The owner's machine made this check. To trust only your own, run `qm journal verify` on an export.")),
        result.unknown_kinds.length > 0 &&
          h(
            "p",
            `Only the hashes were checked for ${counted(result.unknown_kinds.length, "unknown kind")}: ${result.unknown_kinds.join(", ")}.`,
          ),
        h("p.quiet", sentence(`Keep this elsewhere, as the next anchor: \`${result.head}\``)),
      ),
    );
  };
  holder.append(
    h(
      "form.stack.verifying",
      { onsubmit: acting(verify, (reason) => draw(found, h("p.banner.late", reason))) },
      checkpoints.fields,
      h(
        "div.filters.two",
        drafted("anchor", field("Anchor, if you kept one", "anchor", "SEQ:HASH")),
        field("Losses that you accept, if any", "accept_loss", "As for --accept-loss"),
        h("button.primary", "Verify"),
      ),
    ),
    found,
  );
  return () => {};
}

/** @param {HTMLElement} holder */
function proving(holder) {
  const [found, signed] = [h("div", { role: "status" }), h("div.stack.signed")];
  /** @param {Record<string, string>} given */
  const download = async ({ id }) => {
    draw(found, h("p.banner", sentence(await downloadProof(id.trim()))));
    await refresh();
  };
  async function refresh() {
    const { key, covered, events } = await get("/page/signing");
    const later = mayAct() ? "A download makes a new one first." : "A proof has only the events under that checkpoint.";
    draw(
      signed,
      h("p", covered ? `The latest checkpoint covers ${counted(covered, "event")}, and the journal has ${number(events)}. ${later}` : "There is no checkpoint yet."),
      h("p.quiet", sentence("A proof has one piece of work's events. Check it anywhere with `qm journal verify-proof FILE --key KEY`. It can't show that no event was left out.")),
      key && h("p.quiet", "The public key: ", h("code", key)),
    );
  }
  holder.append(
    h(
      "form.filters.one",
      { onsubmit: acting(download, (reason) => draw(found, h("p.banner.late", reason))) },
      field("Assignment, change or goal", "id", "a-7 or g-2", { required: true, pattern: String.raw`\s*([AaGg]-)?\d+\s*` }),
      h("button.primary", "Download proof"),
    ),
    found,
    signed,
  );
  return refresh;
}

/** @type {Record<string, [label: string, build: (holder: HTMLElement) => () => unknown]>} Each returns its refresh. */
const PARTS = {
  "": ["Journal", journal],
  "as-of": ["As of a time", asOf],
  verify: ["Verify", verifying],
  proofs: ["Proofs", proving],
};
/** @param {string} part */
const address = (part) => (part ? `#/audit/${part}` : "#/audit");

/** @param {HTMLElement} page */
export function auditView(page, named = "") {
  const part = Object.hasOwn(PARTS, named) ? named : "";
  /** @param {string} format @param {string} label */
  const download = (format, label) => h("a.button", { href: `/page/export?format=${format}`, download: true }, label);
  const holder = h(
    "div.page",
    heading(
      "Audit",
      "Everything that happened, in one hash chain.",
      download("csv", "Export CSV"),
      download("jsonl", "Export JSONL"),
    ),
    tabs(
      Object.entries(PARTS).map(([name, [label]]) => [label, address(name)]),
      address(part),
    ),
  );
  page.append(holder);
  return { title: "Audit", refresh: PARTS[part][1](holder) };
}
