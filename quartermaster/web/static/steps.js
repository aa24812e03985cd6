// The owner's next steps, which the server gives as data, as buttons.

import { cancelGoal, drop, land, retry, review, setBudget } from "./dialogs.js";
import { h } from "./dom.js";
import { resume } from "./members.js";
import { actionButton, toast } from "./parts.js";
import { post, postAbout } from "./server.js";
import { segment } from "./words.js";

/** @import { Child } from "./dom.js" */

/** A command that no token may run. @param {string} command */
export const onTheHost = (command) => h("p.aside.host", "On the host: ", h("code", command));

/**
 * Return the control that takes a step, or nothing if only a card knows enough to draw one.
 * @param {Api.cards.Step} step
 * @returns {Child}
 */
export function stepButton({ action, subject: id, text, command, version }, isUsual = false) {
  // Each press is for the step as it was drawn, so a refusal must not bring its version up to date.
  const seen = () => ({ id, version });
  /** @param {string} label @param {() => Promise<unknown>} call @param {string} done */
  const direct = (label, call, done, usual = isUsual) => actionButton(label, () => call().then(() => toast(done)), usual);
  switch (action) {
    case "redo":
    case "redo_by":
      return actionButton(`Retry ${id}`, () => retry(seen(), Boolean(text)), true);
    case "review":
      return actionButton(`Review ${id} again`, () => review(seen()), isUsual);
    case "overrule":
      return direct(`Approve ${id}`, () => postAbout(seen(), "/api/overrule", { verdict: "approve" }), `${id}: approved.`, false);
    case "land":
      return actionButton(`Land ${id}`, () => land(seen(), text));
    case "skip":
      return direct(`Skip ${id}`, () => postAbout(seen(), "/api/skip"), `${id}: skipped.`, false);
    case "drop":
      return actionButton("Drop all that waits", () => drop(seen(), Number(text)));
    case "goal_budget":
      return actionButton("Change the budget", () => setBudget(id), isUsual);
    case "goal_cancel":
      return actionButton(`Cancel ${id}`, () => cancelGoal(id));
    case "resume":
      return actionButton(id ? `Resume ${id}` : "Resume all", () => resume(id || undefined), true);
    case "notify_test":
      return direct("Send a test notice", () => post("/api/notify_test"), "The test notice went through.");
    case "room_add":
      return direct(`Make the room ${id}`, () => post("/api/room_add", { room: id }), `The room ${id} is made.`);
    case "room_invite":
      return direct(`Invite ${text}`, () => post("/api/room_invite", { room: id, nick: text }), `${text} is in ${id}.`);
    case "doctor":
      return h("a.button", { href: `#/agents/${segment(id)}` }, `See why ${id} is quiet`);
    case "create_room":
    case "remotes":
    case "workspace":
      return onTheHost(command);
    default:
      return null;
  }
}
