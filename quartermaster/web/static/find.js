// Find: one search over all work, open or finished, and over rooms and mail.

import { link, param } from "./address.js";
import { draw, h } from "./dom.js";
import { markup } from "./markdown.js";
import { banner, chip, empty, heading, section, tabs, unreadable } from "./parts.js";
import { searching } from "./searching.js";
import { get } from "./server.js";
import { agentLink, lineLink, number, plain, segment, teamLink, when } from "./words.js";

/** @import { Child } from "./dom.js" */

const AMONG = { "": "All", open: "Open", finished: "Finished", rooms: "Rooms", mail: "Mail" };
const [FIRST_SHOWN, MOST_SHOWN] = [10, 500];
const FITS_A_LINE = 60;
/** @type {Record<string, string>} */
const TONES = { done: "good", failed: "late", declined: "needs", blocked: "needs" };

/** @param {Api.find.FoundWork} work */
function workRow(work) {
  const passage = h("span", markup(work.passage));
  const isRequest = work.request.length < FITS_A_LINE && passage.textContent === work.request;
  return h(
    "li.found",
    { "data-key": work.id },
    h(
      "header",
      h("a.request", { href: `#/${segment(work.id)}` }, isRequest ? passage : work.request),
      chip(plain(work.state), TONES[work.state]),
    ),
    !isRequest && h("p.passage", passage),
    h(
      "p.source",
      h("span.id", work.id),
      work.agent ? agentLink(work.agent) : teamLink(work.room),
      !isRequest && h("span", work.what),
      when(work.at),
    ),
  );
}

/** @param {Api.find.FoundText} found */
function textRow({ kind, where, nick, passage, text }) {
  const place =
    kind === "room" ? lineLink(where) : kind === "mesh" ? h("a", { href: "#/team/mesh" }, `mesh ${where}`) : h("span", where);
  return h(
    "li.found",
    { "data-key": where },
    text === null
      ? h("p.passage", markup(passage))
      : h("details", h("summary.passage", markup(passage)), h("p.text", text)),
    h("p.source", nick && h("strong", nick), place),
  );
}

/** @param {HTMLElement} page */
export function findView(page) {
  const about = "Every word must appear, in any form: in a request or its thread, a line of a room, a letter or a task.";
  const [scopes, found] = [h("div"), h("div", empty("Search everything", about))];
  const most = () => Math.min(MOST_SHOWN, Number(param("most")) || FIRST_SHOWN);

  /** @param {Api.find.Found} result */
  function show(result) {
    const words = param("words");
    /** @param {string} title @param {number} total @param {Child[]} rows */
    const list = (title, total, rows) =>
      total > 0 &&
      section(
        title,
        total,
        h("ul.card.rows", rows),
        rows.length < total &&
          (most() < MOST_SHOWN
            ? h("button.plain.wide", { onclick: () => search.change({ most: most() * 5 }) }, "Show more")
            : h("p.aside", `${number(total - rows.length)} more. Add a word to narrow the search.`)),
      );
    const sections = [
      list("Work", result.total_work, result.work.map(workRow)),
      list("Rooms", result.total_rooms, result.rooms.map(textRow)),
      list("Mail and tasks", result.total_mail, result.mail.map(textRow)),
    ];
    draw(
      scopes,
      tabs(
        Object.entries(AMONG).map(([among, label]) => [label, link("#/find", { words, among })]),
        link("#/find", { words, among: param("among") }),
      ),
    );
    draw(
      found,
      unreadable(result),
      result.unread.map((reason) => banner(`Incomplete: ${reason}`, "late")),
      sections.some(Boolean) ? sections : empty("Nothing matches", about),
      h("p.aside", h("a", { href: link("#/audit", { words }) }, "Search the journal's events"), " for the same words."),
    );
  }

  const search = searching(found, ({ words, among }) => get("/page/find", { words, among, most: most() }), show);
  const field = { name: "words", type: "search", required: true, maxlength: 500, autocomplete: "off" };
  const box = h("input", { ...field, value: param("words"), placeholder: "Work, rooms and mail", "aria-label": "Words" });
  const form = h(
    "form.reply",
    { role: "search", onsubmit: (event) => search.submit(event, { most: "" }) },
    box,
    h("button.primary", "Search"),
  );
  page.append(h("div.page.find", heading("Find"), form, scopes, found));
  if (!box.value) box.focus();
  return { title: "Find", refresh: () => param("words") && search.once() };
}
