// The shell: it keeps the view in step with the server, and says at the top whenever it can't.

import { delegate } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { listen } from "./live.js";
import { drawTabs, openView, showMenu, takeKey } from "./navigation.js";
import { acting } from "./parts.js";
import { get, mayAct, session } from "./server.js";
import { clock, sentence } from "./words.js";

const REFRESH_MS = 15_000; // Silences grow, and presence changes, with no event.
const SPACING_MS = 250;

const element = (id) => document.getElementById(id);
let view = null,
  connected = null,
  readAt = null,
  trouble = "";

function showState() {
  const shown = readAt ? ` This is how things stood at ${clock(readAt)}.` : "";
  const warning =
    connected === false ? `Not connected to Quartermaster.${shown} Trying again…` : trouble && trouble + shown;
  draw(element("stale"), warning && sentence(warning));
  document.body.classList.toggle("stale", Boolean(warning && readAt));
  element("live").className = `presence ${connected ? "idle" : "unseen"}`;
  draw(element("live"), connected ? "Live" : connected === false ? "Offline" : "Connecting");
  if (!view) return;
  drawTabs(view.tab, session.needs);
  document.title = `${session.needs ? `(${session.needs}) ` : ""}${view.title} · Quartermaster`;
}

async function readSession() {
  Object.assign(session, await get("/page/session"));
  element("delegate").hidden = !mayAct();
  draw(element("menu"), mayAct() ? session.owner : "auditor");
}

/** `job` runs one at a time. Asked for while it runs, it runs once more, so the last change is never missed. */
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

async function read(one) {
  const [shown] = await Promise.allSettled([one.refresh(), readSession()]);
  if (one !== view) return;
  trouble = shown.reason?.message ?? "";
  if (!trouble) readAt = Date.now();
  showState();
}

function show() {
  const page = h("div.view");
  element("view").replaceChildren(page);
  if (view) element("view").focus();
  const opened = (view = openView(page));
  [readAt, trouble] = [null, ""];
  opened.update = coalesced(() => opened === view && read(opened));
  // A failure here is one that `read` meets and reports too.
  opened.glance = coalesced(() => Promise.allSettled([opened.everySecond?.()]));
  showState();
  opened.update();
}

async function onChange() {
  if (view) return view.update();
  await readSession().catch((error) => ((trouble = error.message), showState()));
  if (session.role && !view) show();
}

function onState(stands) {
  connected = stands;
  showState();
  // An event stream does not say why it failed. If the session has ended, this leads to the sign-in.
  if (!stands) readSession().catch(() => {});
}

const watched = () => view && connected && !document.hidden;
element("skip").onclick = () => element("view").focus();
element("delegate").onclick = acting(() => delegate());
element("menu").onclick = showMenu;
addEventListener("keydown", takeKey);
addEventListener("hashchange", () => session.role && show());
addEventListener("acted", () => view?.update());
setInterval(() => watched() && view.update(), REFRESH_MS);
setInterval(() => watched() && view.glance(), 1_000);
listen(onChange, onState);
