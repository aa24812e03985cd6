// Which view an address means, the links to the views, and the keys.

import { path } from "./address.js";
import { agentView } from "./agent.js";
import { auditView } from "./audit.js";
import { changeView } from "./change.js";
import { changesView } from "./changes.js";
import { chatView } from "./chat.js";
import { dialog } from "./dialogs.js";
import { byId, draw, h, svg } from "./dom.js";
import { fieldWasTakenAway } from "./drafts.js";
import { findView } from "./find.js";
import { conversationView } from "./mesh.js";
import { session, signOut } from "./server.js";
import { roomsView } from "./rooms.js";
import { goalsView } from "./goals.js";
import { reportsView, schedulesView } from "./routine.js";
import { teamView } from "./team.js";
import { todayView } from "./today.js";
import { workView } from "./work.js";

/**
 * @typedef {object} View
 * @property {string} title
 * @property {() => unknown} refresh Read from the server, and draw. It is called whenever anything has changed.
 * @property {() => unknown} [everySecond] The same, for what changes with no event.
 */
/** @typedef {(page: HTMLElement, ...path: string[]) => View} OpenView */

const TABS = [
  ["Today", "#/", "M4 13h4l2 3h4l2-3h4M4 13l2.5-8h11l2.5 8v6H4z"],
  ["Chat", "#/chat", "M5 5h14v11h-8l-4 4v-4H5z"],
  ["Rooms", "#/rooms", "M10 4L8 20M16 4l-2 16M5 9h15M4 15h15"],
  ["Team", "#/team", "M9 11a3 3 0 1 0 0-6 3 3 0 0 0 0 6M3 19c0-6 12-6 12 0M16 5.2a3 3 0 0 1 0 5.6M18 15c2 .7 3 2 3 4"],
  ["Audit", "#/audit", "M12 3l7 3v6c0 4-3 7-7 9-4-2-7-5-7-9V6zM9 12l2 2 4-4"],
];
/** @type {Record<string, [tab: string, open: OpenView]>} By the first part of the address. */
const VIEWS = {
  goals: ["Today", goalsView],
  changes: ["Today", (page, id) => (id ? changeView(page, id) : changesView(page))],
  schedules: ["Today", schedulesView],
  reports: ["Today", reportsView],
  chat: ["Chat", chatView],
  rooms: ["Rooms", roomsView],
  team: ["Team", teamView],
  agents: ["Team", agentView],
  mesh: ["Team", conversationView],
  audit: ["Audit", auditView],
  find: ["Find", findView],
};

/** Build the view for the address in `page`. @param {HTMLElement} page @returns {View & {tab: string}} */
export function openView(page) {
  const [name = "", ...rest] = path();
  if (Object.hasOwn(VIEWS, name)) {
    const [tab, view] = VIEWS[name];
    return { tab, ...view(page, ...rest) };
  }
  const id = name.toLowerCase();
  if (/^g-\d+$/.test(id)) return { tab: "Today", ...goalsView(page, id) };
  return { tab: "Today", ...(/^a-\d+$/.test(id) ? workView(page, id) : todayView(page, id)) };
}

/** @param {string} current @param {number} needs */
export function drawTabs(current, needs) {
  byId("find").ariaCurrent = current === "Find" ? "page" : null;
  draw(
    byId("nav"),
    TABS.map(([label, href, outline]) =>
      h(
        "a",
        { href, "aria-current": label === current && "page" },
        svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: outline })),
        label,
        label === "Today" && needs > 0 && h("span.badge", { title: "Needs you" }, needs),
      ),
    ),
  );
}

export function showMenu() {
  const keys = {
    "1 to 5": "Today, Chat, Rooms, Team, Audit",
    d: "Delegate",
    f: "Find",
    "/": "Go to the filter or the message box",
    "j, k": "Next and previous item",
    "Ctrl+Enter": "Send a dialog",
    Esc: "Leave a dialog or a box",
  };
  const list = h(
    "dl.keys",
    Object.entries(keys).map(([key, does]) => [h("dt", h("kbd", key)), h("dd", does)]),
  );
  const who = session.role === "owner" ? `Signed in as ${session.owner}` : "Signed in as the auditor, who only reads";
  dialog(who, list, "Sign out", signOut, { tone: "" });
}

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {number} by */
function step(by) {
  const items = all("#view :is(.need, a.request, .room-index a)").filter((item) => item.checkVisibility());
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[Math.max(0, Math.min(items.length - 1, at + by))]?.focus();
}

/** @param {KeyboardEvent} event */
export function takeKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches("input, textarea, select")) return void (event.key === "Escape" && target.blur());
  if (fieldWasTakenAway()) return;
  const action = {
    ...Object.fromEntries(TABS.map(([, href], index) => [index + 1, () => (location.hash = href)])),
    d: () => all("#delegate:not([hidden])")[0]?.click(),
    "/": () => (all("#view .composer textarea")[0] ?? all("#view input")[0])?.focus(),
    f: () => (path()[0] === "find" ? all("#view input")[0].focus() : byId("find").click()),
    j: () => step(1),
    k: () => step(-1),
    "?": showMenu,
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}
