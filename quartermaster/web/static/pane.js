// An agent's live output or tmux pane, and the input that types into the pane.

import { draw, h } from "./dom.js";
import { outbox } from "./outbox.js";
import { acting, banner, empty } from "./parts.js";
import { get, post } from "./server.js";
import { sentence, when } from "./words.js";

const KEYS = { Enter: "Enter", Escape: "Esc", Up: "Up", Down: "Down", "C-c": "Ctrl-C" };
const ARROWS = ["Up", "Down"];

/** @param {string} nick */
function keyboard(nick) {
  const queue = outbox(`pane ${nick}`, " ");
  // Every press of an arrow counts, however quick. A double click on Enter must not answer two prompts.
  /** @param {string} press */
  const pressing = (press) => {
    const send = () => queue.send("", () => post("/api/agent_type", { nick, press }));
    return ARROWS.includes(press) ? send : acting(send);
  };
  const field = {
    name: "text",
    required: true,
    placeholder: "Type a line into the pane",
    "aria-label": "Type into the pane",
  };
  return h(
    "div.stack",
    h(
      "form.reply",
      { onsubmit: (event) => queue.submit(event, (text) => post("/api/agent_type", { nick, text })) },
      queue.box(h("input", { ...field, autocomplete: "off", autocapitalize: "off", spellcheck: "false" })),
      h("button.primary", "Type"),
    ),
    h(
      "div.buttons",
      Object.entries(KEYS).map(([press, label]) => h("button", { onclick: pressing(press) }, label)),
      h("span.aside", "All that you type here is kept in the journal."),
    ),
  );
}

/** @param {Api.panes.Screen} one @param {string} agent @param {boolean} typing */
function screen(one, agent, typing) {
  const off = `Typing here is off. \`type_into = ["${agent}"]\` under \`[web]\` turns it on.`;
  return h(
    "div.stack",
    { "data-key": one.title },
    one.trouble
      ? banner(one.trouble, "late")
      : h(
          "figure.screen",
          h("figcaption", one.title, one.written_at && h("span", "last written ", when(one.written_at))),
          h(
            "pre",
            { tabindex: 0 },
            one.text || h("span.nothing", one.tmux || one.written_at ? "Nothing is shown." : "It has not run yet."),
          ),
        ),
    one.tmux && !one.trouble && (typing ? keyboard(agent) : h("p.aside", sentence(off))),
  );
}

/** @param {HTMLElement} holder @param {string} agent */
export async function refreshPane(holder, agent) {
  const { screens, typing } = await get("/page/panes/{agent}", { agent });
  const scrolledBack = [...holder.querySelectorAll("pre")].filter(
    (pre) => pre.scrollHeight - pre.scrollTop - pre.clientHeight > 30,
  );
  draw(
    holder,
    screens.length
      ? screens.map((one) => screen(one, agent, typing))
      : empty(
          "No pane to show",
          `Somebody else starts this agent. If it runs in tmux: \`qm agent set ${agent} --tmux TARGET\``,
        ),
  );
  for (const pre of holder.querySelectorAll("pre")) if (!scrolledBack.includes(pre)) pre.scrollTop = pre.scrollHeight;
}
