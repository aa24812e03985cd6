// The address, `#/PATH?NAME=VALUE`. A view keeps its filters and its position there, so that Back and a shared link work.

import { byId } from "./dom.js";
import { recall, remember } from "./storage.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Params An empty or false one is left out. */

let shownKey = ""; // The `scrollKey` of the view on the page, once it is drawn.

const halves = () => location.hash.split(/\?(.*)/s);

/** Return the parts of the address's path. */
export function path() {
  try {
    return halves()[0].split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** Return all that the address has after its `?`. */
export const params = () => Object.fromEntries(new URLSearchParams(halves()[1]));
/** Return one value from the address, or "". @param {string} name */
export const param = (name) => new URLSearchParams(halves()[1]).get(name) ?? "";

/** Make an address: `link("#/find", {words})`. @param {string} base @param {Params} given */
export function link(base, given) {
  const set = Object.entries(given).filter(([, value]) => value || value === 0);
  const query = new URLSearchParams(set.map(([name, value]) => [name, String(value)])).toString();
  return query ? `${base}?${query}` : base;
}

/**
 * Change some values in the address. The view is not opened again, so it must draw the change itself.
 * @param {Params} changes
 * @param {{step?: boolean}} how With `step`, Back undoes the change. That suits a search, and not each key of a filter.
 */
export function setParams(changes, { step = false } = {}) {
  const address = link(halves()[0] || "#/", { ...params(), ...changes });
  if (address === location.hash) return;
  if (!step) return history.replaceState(history.state, "", address);
  saveScroll();
  history.pushState(null, "", address);
  restoreScroll();
}

/** Return the key under which this entry of the browser's history has its scroll position. */
function scrollKey() {
  if (!history.state) history.replaceState(crypto.getRandomValues(new Uint32Array(2)).join("-"), "");
  return `scroll ${history.state}`;
}

/** Note how far the view that is being left was scrolled. */
export function saveScroll() {
  if (shownKey) remember(shownKey, byId("view").scrollTop);
  shownKey = "";
}

/** Scroll a view that has just been drawn to where it was, if it is reached by Back, Forward or a reload. */
export function restoreScroll() {
  shownKey = scrollKey();
  if (recall(shownKey)) byId("view").scrollTop = recall(shownKey);
}

addEventListener("pagehide", saveScroll);
