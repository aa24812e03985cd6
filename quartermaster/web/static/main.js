// The shell: it keeps the view in step with the server, and says at the top whenever it can't.

import { restoreScroll, saveScroll } from "./address.js";
import { delegate } from "./delegate.js";
import { byId, draw, h } from "./dom.js";
import { listen } from "./live.js";
import { drawTabs, openView, showMenu, takeKey } from "./navigation.js";
import { acting, clearRefusal } from "./parts.js";
import { abandonReads, mayAct, readSession, session } from "./server.js";
import { clock, sentence } from "./words.js";

const REFRESH_MS = 15_000; // Silences grow, and presence changes, with no event.
const SPACING_MS = 250;

/** @typedef {ReturnType<typeof openView> & {update: () => void, glance: () => void}} OpenedView */

/** @type {OpenedView | null} */
let view = null;
/** @type {boolean | null} */
let connected = null;
let readAt = 0,
  trouble = "";

function showState() {
  const shown = readAt ? ` This is how things stood at ${clock(readAt)}.` : "";
  const warning =
    connected === false ? `Not connected to Quartermaster.${shown} Trying again…` : trouble && trouble + shown;
  draw(byId("stale"), warning && sentence(warning));
  document.body.classList.toggle("stale", Boolean(warning && readAt));
  byId("live").className = `presence ${connected ? "idle" : "unseen"}`;
  draw(byId("live"), connected ? "Live" : connected === false ? "Offline" : "Connecting");
  if (!view) return;
  drawTabs(view.tab, session.needs);
  document.title = `${session.needs ? `(${session.needs}) ` : ""}${view.title} · Quartermaster`;
}

async function showSession() {
  await readSession();
  byId("delegate").hidden = !mayAct();
  draw(byId("menu"), mayAct() ? session.owner : "auditor");
}

/**
 * Make `job` run one at a time. Asked for while it runs, it runs once more, so the last change is never missed.
 * @param {() => unknown} job
 */
function coalesced(job) {
  let running = false,
    wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      const began = performance.now();
      await job();
      // Rest as long as it took, so that a busy fleet's page leaves the server time for its real work.
      await new Promise((resume) =>
        setTimeout(resume, Math.min(2_000, Math.max(SPACING_MS, performance.now() - began))),
      );
    }
    running = false;
  };
}

/** @param {OpenedView} one */
async function read(one) {
  const [shown] = await Promise.allSettled([one.refresh(), showSession()]);
  if (one !== view) return;
  trouble = shown.status === "rejected" ? shown.reason.message : "";
  if (!trouble && !readAt) restoreScroll();
  if (!trouble) readAt = Date.now();
  byId("view").ariaBusy = null;
  showState();
}

function show() {
  saveScroll();
  abandonReads();
  clearRefusal();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const page = h("div.view");
  byId("view").replaceChildren(page);
  byId("view").ariaBusy = "true";
  if (view) byId("view").focus();
  /** @type {OpenedView} */
  const opened = Object.assign(openView(page), {
    update: coalesced(() => opened === view && read(opened)),
    // A failure here is one that `read` meets and reports too.
    glance: coalesced(() => Promise.allSettled([opened === view && opened.everySecond?.()])),
  });
  [view, readAt, trouble] = [opened, 0, ""];
  showState();
  opened.update();
}

async function onChange() {
  if (view) return view.update();
  await showSession().catch((error) => ((trouble = error.message), showState()));
  if (session.role && !view) show();
}

/** @param {boolean} stands */
function onState(stands) {
  if (stands && connected === false) clearRefusal();
  connected = stands;
  showState();
  // An event stream does not say why it failed. If the session has ended, this leads to the sign-in.
  if (!stands) showSession().catch(() => {});
}

const watched = () => connected && !document.hidden;
byId("skip").onclick = () => byId("view").focus();
byId("delegate").onclick = acting(() => delegate());
byId("menu").onclick = showMenu;
addEventListener("keydown", takeKey);
addEventListener("hashchange", () => session.role && show());
addEventListener("acted", () => view?.update());
setInterval(() => watched() && view?.update(), REFRESH_MS);
setInterval(() => watched() && view?.glance(), 1_000);
listen(onChange, onState);
