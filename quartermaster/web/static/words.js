// Times, counts and other people's text, as the page shows them. Times are in the owner's timezone.

import { h } from "./dom.js";
import { session } from "./server.js";

const formats = new Map();

function format(moment, options) {
  const name = JSON.stringify([session.zone, options]);
  if (!formats.has(name)) formats.set(name, new Intl.DateTimeFormat("en-GB", { timeZone: session.zone, ...options }));
  return formats.get(name).format(new Date(moment));
}

export const clock = (moment) => format(moment, { hour: "2-digit", minute: "2-digit" });
export const day = (moment) => format(moment, { weekday: "long", day: "numeric", month: "long", year: "numeric" });
export const exactly = (moment) => format(moment, { dateStyle: "medium", timeStyle: "long" });

/** The time of day, with the date unless it is today's. */
export function when(moment) {
  const date = day(moment) === day(Date.now()) ? "" : `${format(moment, { day: "numeric", month: "short" })} `;
  return h("time", { datetime: moment, title: exactly(moment) }, date + clock(moment));
}

export function spoken(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 60) return `${Math.max(0, Math.floor(seconds))} s`;
  if (minutes < 120) return `${minutes} min`;
  if (hours < 48) return `${hours} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${Math.floor(hours / 24)} d${hours % 24 ? ` ${hours % 24} h` : ""}`;
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
export const plain = (name) => name.replaceAll("_", " ");
export const segment = (name) => encodeURIComponent(name).replaceAll("%3A", ":").replaceAll("%40", "@");

export const workLink = (id) => h("a.id", { href: `#/${segment(id)}` }, id);
export const agentLink = (nick) => h("a.nick", { href: `#/agents/${segment(nick)}` }, nick);
export const lineLink = (citation) => h("a.id", { href: `#/rooms/${segment(citation)}` }, citation.split("@")[0]);

/** Whom a tool's result went to. */
export const party = (result) => result.agent ?? `the team in ${result.room}`;
export const teamLink = (room) => h("a.nick", { href: `#/rooms/${segment(room)}` }, `team ${room}`);

/** A sentence of the server's own, whose `commands` are set as code. */
export const sentence = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

const NAME = "[A-Za-z0-9](?:[\\w.-]{0,38}[A-Za-z0-9])?";
const NOTABLE = new RegExp(
  `(?<![\\w@./-])(@${NAME}|[apqn]-\\d{1,18}|(?<=[(]|, |at )(?=[A-Za-z])${NAME}:\\d+(?=[):]))(?![\\w-])`,
);

/** A message with its mentions marked, and its ids and citations linked. No link ever leaves the desk. */
export function prose(text) {
  return text.split(NOTABLE).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith("@")) {
      return h(part.slice(1).toLowerCase() === session.owner.toLowerCase() ? "span.mention.me" : "span.mention", part);
    }
    return part.includes(":") ? lineLink(part) : workLink(part);
  });
}
