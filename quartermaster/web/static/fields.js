// The labelled fields that dialogs are made of.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @typedef {Record<string, unknown>} More Further attributes. */

/** @param {string} label @param {string} name @param {More} more */
export const words = (label, name, more = {}) =>
  h("label", label, h("textarea", { name, rows: 4, required: true, ...more }));

/** @param {string} label @param {string} name @param {More} more */
export const line = (label, name, more = {}) => h("label", label, h("input", { name, autocomplete: "off", ...more }));

/** @param {string} label @param {string} name */
export const tick = (label, name) => h("label.check", h("input", { type: "checkbox", name }), label);

/** @param {string} label @param {string} name @param {Child} options @param {More} more */
export const choice = (label, name, options, more = {}) => h("label", label, h("select", { name, ...more }, options));

/** The option that stands for no choice. @param {string} label */
export const none = (label) => h("option", { value: "" }, label);

/** @param {string[]} names @param {string} [chosen] */
export const options = (names, chosen) => names.map((name) => h("option", { selected: name === chosen }, name));

/** @param {{nick: string, role: string}[]} agents @param {string} [chosen] */
export const agentOptions = (agents, chosen) =>
  agents.map(({ nick, role }) => h("option", { value: nick, selected: nick === chosen }, nick, role && ` · ${role}`));

/** @param {string[]} teams */
export const teamOptions = (teams) => teams.length > 0 && h("optgroup", { label: "Teams" }, options(teams));

export const PRIORITIES = ["urgent", "high", "normal", "low"];

/** Return the fields with each blank one as null, which an action takes as left out. @param {Record<string, string>} given */
export const filled = (given) =>
  Object.fromEntries(Object.entries(given).map(([name, value]) => [name, value.trim() ? value : null]));
