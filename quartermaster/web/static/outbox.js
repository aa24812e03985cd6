// Sending from a box that stays on the page. Each Enter counts, in order, however slow the link is.

import { drafted, forget, giveBack } from "./drafts.js";
import { clearRefusal, toast } from "./parts.js";
import { recall, remember } from "./storage.js";
import { sentence } from "./words.js";

/** @type {Map<string, ReturnType<typeof create>>} */
const outboxes = new Map();

/**
 * Return the outbox of the box whose draft is `key`.
 * If a send fails, or the page is reloaded, all that is unsent goes back into the box, joined by `between`.
 * @param {string} key
 */
export function outbox(key, between = "\n") {
  const found = outboxes.get(key) ?? create(key, between);
  outboxes.set(key, found);
  return found;
}

/** @param {string} key @param {string} between */
function create(key, between) {
  let sending = Promise.resolve(true);
  /** @returns {string[]} */
  const unsent = () => recall(`unsent ${key}`) ?? [];

  function returnUnsent() {
    giveBack(key, unsent().filter(Boolean).join(between), between);
    remember(`unsent ${key}`, undefined);
  }

  /**
   * Run `post` after those before it, and return whether it went through. None runs behind one that has failed.
   * @param {string} text
   * @param {(text: string) => Promise<unknown>} post
   */
  function send(text, post) {
    clearRefusal();
    remember(`unsent ${key}`, [...unsent(), text]);
    return (sending = sending.then(async (mayGo) => {
      try {
        if (!mayGo) return false;
        await post(text);
        remember(`unsent ${key}`, unsent().slice(1));
        return true;
      } catch (error) {
        sending = Promise.resolve(true);
        returnUnsent();
        toast(sentence(/** @type {Error} */ (error).message), true);
        return false;
      }
    }));
  }

  returnUnsent();
  return {
    unsent,
    send,
    /** Keep the draft of the box, which is named `text`. @template {HTMLElement} E @param {E} field */
    box: (field) => drafted(key, field),
    /**
     * Handle the box's form: empty the box, and send what it held.
     * @param {Event & {currentTarget: HTMLFormElement}} event
     * @param {(text: string) => Promise<unknown>} post
     */
    submit(event, post) {
      event.preventDefault();
      const text = event.currentTarget.text.value;
      forget(key, text);
      return send(text, post);
    },
  };
}
