// The links between Today and the views that belong with it.

import { tabs } from "./parts.js";

const LINKS = [
  ["Now", "#/"],
  ["Goals", "#/goals"],
  ["Changes", "#/changes"],
  ["Schedules", "#/schedules"],
  ["Reports", "#/reports"],
];

/** @param {string} current */
export const todayTabs = (current) => Object.assign(tabs(LINKS, current), { className: "tabs today" });
