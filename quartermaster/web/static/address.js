// The address, `#/PATH?NAME=VALUE`. A view keeps its filters and its position there, so that Back and a shared link work.

import { byId } from "./dom.js";
import { recall, remember } from "./storage.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Params An empty or false one is left out. */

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
  if (step) history.pushState(null, "", address);
  else history.replaceState(history.state, "", address);
}

/** Return the key under which this entry of the browser's history has its scroll position. */
function scrollKey() {
  if (!history.state) history.replaceState(crypto.getRandomValues(new Uint32Array(2)).join("-"), "");
  return `scroll ${history.state}`;
}

/** @type {Element | null} The view whose position is being noted. Until it is drawn, it can't scroll as far as it was. */
let restored = null;

/** Scroll a view that has just been drawn to where it was, if it is reached by Back, Forward or a reload. */
export function restoreScroll() {
  const position = recall(scrollKey());
  if (position) byId("view").scrollTop = position;
  restored = byId("view").firstElementChild;
}

byId("view").addEventListener("scroll", () => restored?.isConnected && remember(scrollKey(), byId("view").scrollTop));
