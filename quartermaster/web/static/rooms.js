// Rooms: the list of them, one room's lines, and the agents in it.

import { link, param, setParams } from "./address.js";
import { draw, h } from "./dom.js";
import { roomLog } from "./log.js";
import { chip, empty, unreadable } from "./parts.js";
import { presence } from "./presence.js";
import { get } from "./server.js";
import { counted, segment, when } from "./words.js";

/** @typedef {Api.results.AgentRow} Agent */

/** @param {string} one @param {string} other */
const same = (one, other) => one.toLowerCase() === other.toLowerCase();
/** @type {Api.results.FleetResult | null} Kept from room to room, so that the list neither blinks nor jumps. */
let fleet = null;
let scrolled = 0;

/** @param {Agent} agent */
const agentEntry = (agent) =>
  h(
    "li",
    { "data-key": agent.nick },
    h("a", { href: `#/agents/${segment(agent.nick)}` }, h("strong", agent.nick), presence(agent)),
  );

/** `place` is ROOM, ROOM:LINE or a whole citation. With none, no room is open. @param {HTMLElement} page */
export function roomsView(page, place = "") {
  const [room, cited] = place.split(":");
  const [index, head, rail] = [
    h("nav.room-index", { "aria-label": "Rooms" }),
    h("header.room-head"),
    h("aside.rail", { "aria-label": "Agents" }),
  ];
  /** @type {string[]} */
  let members = [];
  let seenHere = new Map();

  const filterBox = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", value: param("filter") });
  filterBox.oninput = () => (setParams({ filter: filterBox.value }), render());

  function render() {
    if (!fleet) return;
    const filter = param("filter");
    const rooms = fleet.rooms.filter((one) => one.name.toLowerCase().includes(filter.trim().toLowerCase()));
    draw(
      index,
      h("h2", "Rooms"),
      (filter || fleet.rooms.length > 12 || filterBox.isConnected) && filterBox,
      h(
        "ul",
        fleet.unreachable.map((one) =>
          h("li", h("a", { href: `#/rooms/${segment(one.room)}` }, h("strong", one.room), chip("unreadable", "late"))),
        ),
        rooms.map((one) =>
          h(
            "li",
            { "data-key": one.name },
            h(
              "a",
              { href: link(`#/rooms/${segment(one.name)}`, { filter }), "aria-current": same(one.name, room) && "page" },
              h("strong", one.name),
              h(
                "span.quiet",
                one.open_assignments > 0 && `${one.open_assignments} open · `,
                one.last_heard ? ["heard ", when(one.last_heard)] : "nothing heard",
              ),
            ),
          ),
        ),
      ),
    );
    /** @param {Agent} agent */
    const seated = (agent) => members.some((nick) => same(nick, agent.nick));
    /** @param {string} title @param {Agent[]} agents @param {string} spec */
    const group = (title, agents, spec) =>
      agents.length > 0 && h(spec, h("h2", title), h("ul", agents.map(agentEntry)));
    const here = fleet.agents
      .filter(seated)
      .map((one) => ({ ...one, presence: seenHere.get(one.nick.toLowerCase()) ?? one.presence }));
    const others = fleet.agents.filter((agent) => !seated(agent) && !agent.heir);
    draw(
      rail,
      group("In this room", here, "div"),
      room ? group("Elsewhere", others, "div.elsewhere") : group("Agents", others, "div"),
    );
    const about = fleet.rooms.find((one) => same(one.name, room));
    draw(
      head,
      room
        ? [
            h("a.back", { href: link("#/rooms", { filter }) }, "‹ Rooms"),
            h("h1", room),
            h("p.quiet", members.join(", "), about?.note && ` · ${about.note}`),
          ]
        : [h("h1", "Rooms"), h("p.quiet", counted(fleet.rooms.length, "room")), unreadable(fleet)],
    );
  }

  const log =
    room &&
    roomLog(room, {
      cited,
      placeholder: `Post in ${room}`,
      whenEmpty: empty("Nothing has been said here", "For work that you want followed up, choose Delegate."),
      onRead: (read) => {
        members = read.members;
        seenHere = new Map(Object.entries(read.presence));
        render();
      },
    });
  const body = log ? log.element : empty("Choose a room", "Every request and every reply is a line in one of them.");
  page.append(h(room ? "div.rooms.one-open" : "div.rooms", index, h("div.room", head, body), rail));
  render();
  index.scrollTop = scrolled;
  index.onscroll = () => (scrolled = index.scrollTop);

  return {
    title: room || "Rooms",
    async refresh() {
      await Promise.all([log ? log.refresh() : null, get("/api/fleet").then((read) => ((fleet = read), render()))]);
    },
  };
}
