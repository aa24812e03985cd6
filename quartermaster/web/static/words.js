// Times, counts and other people's text, as the page shows them. Times are in the owner's timezone.

import { h } from "./dom.js";
import { session } from "./server.js";

/** @typedef {string | number} Moment */

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/** Return the owner's timezone, or undefined, which means the browser's own, if the browser does not know that name. */
function knownZone() {
  try {
    return new Intl.DateTimeFormat("en-GB", { timeZone: session.zone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

/** @param {Moment} moment @param {Intl.DateTimeFormatOptions} options */
function format(moment, options) {
  const name = JSON.stringify([session.zone, options]);
  const made = formats.get(name) ?? new Intl.DateTimeFormat("en-GB", { timeZone: knownZone(), ...options });
  formats.set(name, made);
  return made.format(new Date(moment));
}

/** @param {Moment} moment */
export const clock = (moment) => format(moment, { hour: "2-digit", minute: "2-digit" });
/** @param {Moment} moment */
export const day = (moment) => format(moment, { weekday: "long", day: "numeric", month: "long", year: "numeric" });
/** @param {Moment} moment */
export const exactly = (moment) => format(moment, { dateStyle: "medium", timeStyle: "long" });

/** The time of day, with the date unless it is today's. @param {Moment} moment */
export function when(moment) {
  const date = day(moment) === day(Date.now()) ? "" : `${format(moment, { day: "numeric", month: "short" })} `;
  return h("time", { datetime: moment, title: exactly(moment) }, date + clock(moment));
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 60) return `${Math.max(0, Math.floor(seconds))} s`;
  if (minutes < 120) return `${minutes} min`;
  if (hours < 48) return `${hours} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${Math.floor(hours / 24)} d${hours % 24 ? ` ${hours % 24} h` : ""}`;
}

/** @param {number} count */
export const number = (count) => count.toLocaleString("en");
/** @param {number} count @param {string} noun */
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
/** @param {number} amount */
export const dollars = (amount) =>
  amount > 0 && amount < 0.01 ? `$${amount.toFixed(4)}` : amount.toLocaleString("en", { style: "currency", currency: "USD" });
/** @param {string} name */
export const plain = (name) => name.replaceAll("_", " ");
/** @param {string} name */
export const segment = (name) => encodeURIComponent(name).replaceAll("%3A", ":").replaceAll("%40", "@");

/** @param {string} id */
export const workLink = (id) => h("a.id", { href: `#/${segment(id)}` }, id);
/** @param {string} nick */
export const agentLink = (nick) => h("a.nick", { href: `#/agents/${segment(nick)}` }, nick);
/** @param {string} citation */
export const lineLink = (citation) => h("a.id", { href: `#/rooms/${segment(citation)}` }, citation.split("@")[0]);

/** Whom a tool's result went to. @param {{agent?: string | null, room?: string | null}} result */
export const party = (result) => result.agent ?? `the team in ${result.room}`;
/** @param {string} room */
export const teamLink = (room) => h("a.nick", { href: `#/rooms/${segment(room)}` }, `team ${room}`);

/** A sentence of the server's own, whose `commands` are set as code. @param {string} text */
export const sentence = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

const NAME = "[A-Za-z0-9](?:[\\w.-]{0,38}[A-Za-z0-9])?";
const NOTABLE = new RegExp(
  `(?<![\\w@./-])(@${NAME}|[agpqn]-\\d{1,18}|(?<=[(]|, |at )(?=[A-Za-z])${NAME}:\\d+(?=[):]))(?![\\w-])`,
);

/**
 * A message with its mentions marked, and its ids and citations linked. No link ever leaves the desk.
 * @param {string} text
 */
export function prose(text) {
  return text.split(NOTABLE).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith("@")) {
      return h(part.slice(1).toLowerCase() === session.owner.toLowerCase() ? "span.mention.me" : "span.mention", part);
    }
    return part.includes(":") ? lineLink(part) : workLink(part);
  });
}
