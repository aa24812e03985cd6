// A search whose terms are in the address. Only the answer to the latest terms is ever shown.

import { params, setParams } from "./address.js";
import { draw } from "./dom.js";
import { banner } from "./parts.js";
import { Abandoned, Refusal } from "./server.js";

/**
 * @template Result
 * @param {HTMLElement} found Where the results are. It is marked busy while they are those of other terms.
 * @param {(terms: Record<string, string>) => Promise<Result>} read
 * @param {(result: Result) => void} show
 */
export function searching(found, read, show) {
  let answered = "",
    latest = 0;

  async function refresh() {
    const [address, turn] = [location.hash, ++latest];
    if (address !== answered) found.ariaBusy = "true";
    try {
      const result = await read(params());
      if (turn !== latest) return;
      show(result);
    } catch (error) {
      if (turn !== latest) return;
      if (!(error instanceof Refusal) || error.code === "unreachable") throw error;
      draw(found, banner(error.message, "late"));
    }
    answered = address;
    found.ariaBusy = null;
  }

  /** Search for what the address now says. @param {import("./address.js").Params} changes */
  async function change(changes) {
    setParams(changes, { step: true });
    found.ariaBusy = "true";
    await refresh().catch((error) => {
      if (error instanceof Abandoned) return;
      [answered, found.ariaBusy] = ["", null];
      draw(found, banner(error.message, "late"));
    });
  }

  return {
    refresh,
    change,
    /** Search unless these terms have been answered. For a search that is too costly to repeat at each change. */
    once: () => answered === location.hash || refresh(),
    /** Handle a form whose fields are the terms. @param {Event & {currentTarget: HTMLFormElement}} event */
    submit(event, more = {}) {
      event.preventDefault();
      const terms = [...new FormData(event.currentTarget)].map(([name, value]) => [name, `${value}`.trim()]);
      return change({ ...Object.fromEntries(terms), ...more });
    },
  };
}
