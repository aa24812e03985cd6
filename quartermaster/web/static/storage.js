// What this tab remembers across a reload.

const VERSION = "1 "; // What another version of the page has left is never read.

/** @type {Map<string, unknown>} */
const held = new Map();

/** Return what is remembered under `key`, or undefined. @param {string} key @returns {any} */
export function recall(key) {
  if (!held.has(key)) held.set(key, JSON.parse(sessionStorage.getItem(VERSION + key) ?? "null") ?? undefined);
  return held.get(key);
}

/** @param {string} key @param {unknown} value Undefined forgets it. */
export function remember(key, value) {
  held.set(key, value);
  sessionStorage.removeItem(VERSION + key);
  try {
    if (value !== undefined) sessionStorage.setItem(VERSION + key, JSON.stringify(value));
  } catch {
    // It is more than the browser will store, so it lasts only until a reload.
  }
}
