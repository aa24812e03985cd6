// What has been typed and not sent. It outlasts navigation, redraws and a reload, with its focus and its caret.

import { recall, remember } from "./storage.js";

/** @import { Versioned } from "./server.js" */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */
/** @typedef {{fields: Record<string, string | boolean>, version?: unknown}} Draft */

const FIELDS = "input, textarea, select";

/** @param {string} key @returns {Draft | undefined} */
const stored = (key) => recall(`draft ${key}`);
/** @param {string} key @param {Draft | undefined} draft */
const store = (key, draft) => remember(`draft ${key}`, draft);

/** @param {Field} field @returns {field is HTMLInputElement & {type: "checkbox" | "radio"}} */
const isTicked = (field) => field.type === "checkbox" || field.type === "radio";
/** @param {unknown} target @returns {target is Field} */
const isKept = (target) => target instanceof Element && target.matches(`:is(${FIELDS})[data-draft]`);
/** @param {Field} field */
const keyOf = (field) => field.dataset.draft ?? "";
/** @param {string} key The fields on the page that hold this draft. */
const fieldsOf = (key) => [...document.querySelectorAll("[data-draft]")].filter(isKept).filter((one) => keyOf(one) === key);

/**
 * Keep a draft under `key` of one field, or of every field inside `element`, and fill them from the draft that there is.
 * @template {HTMLElement} E
 * @param {string} key Says what the words are for, such as `answer q-3`.
 * @param {E} element Fields that share a key are told apart by their `name`.
 * @param {Versioned} [about] What the words answer. The draft keeps the version that it was begun for.
 */
export function drafted(key, element, about) {
  const fields = element.matches(FIELDS) ? [element] : [...element.querySelectorAll(FIELDS)];
  for (const field of /** @type {Field[]} */ (fields)) {
    field.dataset.draft = key;
    if (about) field.dataset.version = JSON.stringify(about.version ?? null);
    const value = stored(key)?.fields[field.name];
    if (value === undefined) continue;
    if (isTicked(field)) field.checked = value === true || value === field.value;
    else if (!("options" in field) || [...field.options].some((one) => one.value === value)) field.value = `${value}`;
  }
  return element;
}

/** Return whether there are unsent words under `key`. @param {string} key */
export const hasDraft = (key) => stored(key) !== undefined;

/** Return the unsent words in one field of a draft. @param {string} key @param {string} name */
export const wordsOf = (key, name) => String(stored(key)?.fields[name] ?? "");

/**
 * Return `item` in the version that the draft was begun for, to give to `postAbout`.
 * @param {string} key
 * @param {Versioned} item
 * @returns {Versioned}
 */
export function asBegun(key, { id, version }) {
  return {
    id,
    get version() {
      return stored(key)?.version ?? version;
    },
    set version(seen) {
      const draft = stored(key);
      if (draft) store(key, { ...draft, version: seen });
      version = seen;
    },
  };
}

/**
 * Forget a draft that has been sent.
 * @param {string} key
 * @param {string} [sent] For a box that stays on the page: the text to take out of it. What was typed since is kept.
 */
export function forget(key, sent) {
  store(key, undefined);
  remember("caret", undefined);
  for (const field of sent === undefined ? [] : fieldsOf(key)) {
    if (isTicked(field) || "options" in field) continue;
    if (sent && field.value.startsWith(sent)) field.value = field.value.slice(sent.length);
    if (field.value) field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

/**
 * Put words that could not be sent back in front of whatever has been typed since.
 * @param {string} key The draft of one box, named `text`.
 * @param {string} words
 * @param {string} between
 */
export function giveBack(key, words, between) {
  const text = [words, stored(key)?.fields.text].filter(Boolean).join(between);
  store(key, text ? { fields: { text } } : undefined);
  for (const field of fieldsOf(key)) field.value = text;
}

/** @param {Field} field */
function save(field) {
  const draft = stored(keyOf(field)) ?? { fields: {}, version: JSON.parse(field.dataset.version ?? "null") };
  const fields = { ...draft.fields, [field.name]: isTicked(field) && field.type !== "radio" ? field.checked : field.value };
  store(keyOf(field), Object.values(fields).some((value) => value !== "") ? { ...draft, fields } : undefined);
}

/** Note which kept field is being typed in, and where. Only the person's own move away from it ends that. */
function noteCaret() {
  const field = document.activeElement;
  if (field === document.body) return;
  const range = isKept(field) && "selectionStart" in field ? [field.selectionStart, field.selectionEnd] : [];
  remember("caret", isKept(field) ? { key: keyOf(field), name: field.name, range } : undefined);
}

/** Give the focus back to the field that had it, if that has been drawn anew. */
function restoreCaret() {
  const caret = recall("caret");
  if (!caret || document.activeElement !== document.body) return;
  const field = fieldsOf(caret.key).find((one) => one.name === caret.name);
  if (!field) return;
  if ("setSelectionRange" in field && caret.range[0] != null) field.setSelectionRange(caret.range[0], caret.range[1]);
  field.focus();
}

/** Return whether the field that was being typed in has left the page. Keys are then still words, not shortcuts. */
export const fieldWasTakenAway = () => document.activeElement === document.body && hasDraft(recall("caret")?.key);

addEventListener("input", ({ target }) => isKept(target) && (save(target), noteCaret()), true);
for (const name of ["focusin", "selectionchange", "pagehide"]) addEventListener(name, noteCaret, true);
addEventListener("pointerdown", ({ target }) => target !== document.activeElement && remember("caret", undefined), true);
addEventListener("keydown", ({ key }) => key === "Escape" && remember("caret", undefined));
addEventListener("close", () => document.activeElement === document.body && remember("caret", undefined), true);
new MutationObserver(restoreCaret).observe(document.body, { childList: true, subtree: true });
