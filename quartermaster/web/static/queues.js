// The agents' own queues of tasks.

import { link, param } from "./address.js";
import { h } from "./dom.js";
import { banner, empty, priorityChip, section } from "./parts.js";
import { agentLink, counted, when, workLink } from "./words.js";

const MOST_FINISHED = 30;

/** @param {Api.team.Task} task */
function taskRow(task) {
  const notes = [
    task.blocked_on && `on: ${task.blocked_on}`,
    task.assignment_outcome && `its assignment ended ${task.assignment_outcome}`,
    task.trouble && `can't be read: ${task.trouble}`,
  ];
  return h(
    "li.task",
    { "data-key": task.path },
    h(
      "div",
      h("p", task.title),
      h(
        "p.standing",
        agentLink(task.agent),
        task.number != null && h("span.id", `#${task.number}`),
        task.assignment && workLink(task.assignment),
        h("span", notes.filter(Boolean).join("; ")),
      ),
    ),
    task.closed ? h("span.aside", when(task.closed)) : priorityChip(task.priority),
  );
}

/** @param {Api.team.Queues} team */
export function queues(team) {
  const all = h("a", { href: link("#/team/queues", { all: 1 }) }, "Show all");
  /** @param {string} title @param {Api.team.Task[]} tasks */
  const list = (title, tasks, most = Infinity) =>
    tasks.length > 0 &&
    section(
      title,
      tasks.length,
      h("ul.card.rows", tasks.slice(0, most).map(taskRow)),
      tasks.length > most && h("p.aside", `The latest ${most}. `, all),
    );
  const mail = Object.entries(team.mail_in_transit).map(([nick, count]) => `${counted(count, "letter")} for ${nick}`);
  return [
    team.unreadable.map((one) => banner(`Incomplete: ${one.agent}'s queue. ${one.reason}`, "late")),
    team.note && empty("No tasks", team.note),
    list("Urgent", team.urgent),
    list("Blocked", team.blocked),
    list("Open", team.open.filter((task) => task.priority !== "urgent")),
    list("Finished this week", team.finished, param("all") ? Infinity : MOST_FINISHED),
    mail.length > 0 && h("p.aside", `Mail not yet fetched: ${mail.join(", ")}.`),
  ];
}
