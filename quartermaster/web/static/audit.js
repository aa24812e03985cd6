// @ts-nocheck
// The journal: filter and search it, replay it to a time, verify it and export it.

import { draw, h } from "./dom.js";
import { acting, banner, empty, heading, section, tabs } from "./parts.js";
import { workList } from "./rows.js";
import { get } from "./server.js";
import { counted, exactly, lineLink, number, plain, sentence, when, workLink } from "./words.js";

const field = (label, name, placeholder, more = {}) =>
  h("label", label, h("input", { name, placeholder, autocomplete: "off", ...more }));

const eventRow = (event) =>
  h(
    "li.event",
    { "data-key": event.seq },
    h("span.id", event.seq),
    when(event.at),
    h(
      "div",
      h("p.did", event.id && workLink(event.id), h("span", event.what), event.message && lineLink(event.message)),
      event.text && h("p.text", event.text),
    ),
    h("span.quiet.actor", event.actor),
  );

function journal(holder) {
  const [kinds, found] = [h("select", { name: "kind" }), h("div")];
  let filter = {},
    pages = []; // The `before` of each page that was turned.

  async function refresh() {
    const asked = [filter, pages];
    const result = await get("/page/journal", { ...filter, before: pages.at(-1) });
    if (asked[0] !== filter || asked[1] !== pages) return; // A later search has overtaken this one.
    const turn = (label, to) =>
      h(
        "button",
        {
          "data-key": label,
          onclick: acting(async () => {
            pages = to;
            await refresh();
            found.scrollIntoView();
          }),
        },
        label,
      );
    draw(
      kinds,
      h("option", { value: "" }, "Any"),
      result.kinds.map((kind) => h("option", { value: kind }, plain(kind))),
    );
    draw(
      found,
      section(
        "Events",
        result.total,
        result.events.length
          ? h("ol.card.rows", result.events.map(eventRow))
          : empty("No event matches", "Every word must appear, and every filter must fit."),
      ),
      h(
        "div.buttons.end.turning",
        pages.length > 0 && turn("Newer", pages.slice(0, -1)),
        result.older && turn("Older", [...pages, result.events.at(-1).seq]),
      ),
      h("p.aside", "Head ", h("code", result.head)),
    );
  }

  const search = (given) => (([filter, pages] = [given, []]), refresh());
  kinds.onchange = () => kinds.form.requestSubmit();
  holder.append(
    h(
      "form.filters",
      { onsubmit: acting(search) },
      field("Words", "words", "Search the messages", { type: "search" }),
      field("Assignment", "id", "a-7"),
      h("label", "Kind", kinds),
      field("Actor", "actor", "Anyone"),
      h("button.primary", "Search"),
    ),
    found,
  );
  return refresh;
}

function asOf(holder) {
  const found = h(
    "div",
    empty("Choose a time", "The ledger is replayed from the journal up to then. No room is read."),
  );
  const replay = async ({ time }) => {
    const ledger = await get("/page/as-of", { time });
    const list = (title, rows, total) => rows.length > 0 && section(title, total, workList(rows, { historic: true }));
    draw(
      found,
      banner(
        `${ledger.bound.complete ? "" : "Incomplete. "}As of ${exactly(ledger.as_of)}. ${ledger.bound.note}`,
        ledger.bound.complete ? "" : "late",
      ),
      list("Open then", ledger.open, ledger.total_open),
      list("Closed by then", ledger.closed, ledger.closed.length),
    );
  };
  holder.append(
    h(
      "form.filters.one",
      { onsubmit: acting(replay, (reason) => draw(found, h("p.banner.late", reason))) },
      field("Time", "time", "09:00, 2h ago or 2027-01-31T09:00", { required: true }),
      h("button.primary", "Show"),
    ),
    found,
  );
}

function verifying(holder) {
  const about = "This checks the hash chain, that each close rests on the right party's word, and the indexes.";
  const found = h("div", { role: "status" }, empty("Not checked yet", about));
  const verify = async ({ anchor }) => {
    draw(found, empty("Checking…", about));
    const result = await get("/page/verify", { anchor }, 3_600);
    draw(
      found,
      h(
        "div.card.stack.verdict",
        h("h2", "The journal verifies"),
        h(
          "p",
          `${counted(result.events, "event")} in one chain, ${counted(result.closes, "close")} on the right party's word, and indexes that match a full replay. `,
          result.anchor ? "It holds the anchor." : "Only an anchor can show a removed tail.",
        ),
        result.unknown_kinds.length > 0 &&
          h(
            "p",
            `Only the hashes were checked for ${number(result.unknown_kinds.length)} unknown kinds: ${result.unknown_kinds.join(", ")}.`,
          ),
        h("p.quiet", sentence(`Keep this elsewhere, as the next anchor: \`${result.head}\``)),
      ),
    );
  };
  holder.append(
    h(
      "form.filters.one",
      { onsubmit: acting(verify, (reason) => draw(found, h("p.banner.late", reason))) },
      field("Anchor, if you kept one", "anchor", "SEQ:HASH"),
      h("button.primary", "Verify"),
    ),
    found,
  );
}

const PARTS = { "": ["Journal", journal], "as-of": ["As of a time", asOf], verify: ["Verify", verifying] };
const address = (part) => (part ? `#/audit/${part}` : "#/audit");

export function auditView(page, named = "") {
  const part = Object.hasOwn(PARTS, named) ? named : "";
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
  return { title: "Audit", refresh: PARTS[part][1](holder) ?? (() => {}) };
}
