// The mesh: each topology as a graph, whose turn it is on each conversation, and what was said.

import { link, param } from "./address.js";
import { draw, h, svg } from "./dom.js";
import { markdown } from "./markdown.js";
import { banner, empty, heading, section } from "./parts.js";
import { get } from "./server.js";
import { counted, number, segment, when } from "./words.js";

/** @typedef {Api.mesh.Topology} Topology */
/** @typedef {Api.mesh.Participant} Participant */

const [WIDTH, HEIGHT, RADIUS] = [440, 340, 125];
const MOST_DRAWN = 24;

/** @param {string} topology @param {string} edge */
const addressOf = (topology, edge) => `#/mesh/${segment(topology)}/${segment(edge)}`;

/**
 * Place the nodes around a circle, in the order of a walk along the edges, so that neighbours sit together. A hub is in
 * the middle.
 * @param {Participant[]} nodes
 */
function layOut(nodes) {
  const agents = new Map(nodes.filter((node) => !node.human).map((node) => [node.name, node]));
  /** @param {Participant} node */
  const peers = (node) => node.neighbours.filter((name) => agents.has(name));
  const hubs = agents.size > 3 ? [...agents.values()].filter((node) => peers(node).length === agents.size - 1) : [];
  const hub = hubs.length === 1 ? hubs[0] : null;
  const around = new Set(nodes.filter((node) => node.human));
  /** @param {Participant | undefined} node */
  const walk = (node) => {
    if (!node || node === hub || around.has(node)) return;
    around.add(node);
    for (const name of peers(node)) walk(agents.get(name));
  };
  agents.forEach(walk);
  const places = new Map(hub ? [[hub.name, { x: 0, y: 0 }]] : []);
  [...around].forEach((node, index) => {
    const angle = (2 * Math.PI * index) / around.size;
    places.set(node.name, { x: RADIUS * Math.sin(angle), y: -RADIUS * Math.cos(angle) });
  });
  return (/** @type {string} */ name) => places.get(name) ?? { x: 0, y: 0 };
}

/** @param {Topology} topology */
function graph(topology) {
  const placeOf = layOut(topology.nodes);
  const humans = new Set(topology.nodes.filter((node) => node.human).map((node) => node.name));
  /** @param {Api.mesh.Link} link */
  const line = ({ edge, participants }) => {
    const talk = topology.edges.find((one) => one.edge === edge);
    // A human is everyone's neighbour, which is worth a line only once they have talked.
    if (!talk && participants.some((name) => humans.has(name))) return null;
    const awaited = participants.includes(talk?.turn ?? "");
    const [to, from] = (participants[1] === talk?.turn ? [...participants].reverse() : participants).map(placeOf);
    const angle = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
    return svg(
      "g",
      { class: `edge ${talk?.held ? "held" : awaited ? "live" : talk ? "parked" : ""}` },
      svg("title", {}, `${participants.join(" and ")}: ${talk?.standing ?? "not begun"}`),
      svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y }),
      awaited && svg("path", { d: "M-10 0l-11 -5v10z", transform: `translate(${to.x} ${to.y}) rotate(${angle})` }),
    );
  };
  /** @param {Participant} one */
  const node = (one) => {
    const { x, y } = placeOf(one.name);
    const side = Math.abs(x) < 20 ? 0 : Math.sign(x);
    const label = {
      x: x + side * 14,
      y: side ? y + 4 : y + (y <= 0 ? -16 : 25),
      "text-anchor": ["end", "middle", "start"][side + 1],
    };
    return svg(
      one.nick ? "a" : "g",
      { class: one.human ? "node human" : "node", href: one.nick && `#/agents/${segment(one.nick)}` },
      svg("title", {}, [one.name, one.role].filter(Boolean).join(": ")),
      svg("circle", { cx: x, cy: y, r: 8 }),
      svg("text", label, one.name.length > 12 ? `${one.name.slice(0, 11)}…` : one.name),
    );
  };
  return svg(
    "svg",
    {
      class: "graph",
      viewBox: [-WIDTH / 2, -HEIGHT / 2, WIDTH, HEIGHT].join(" "),
      role: "group",
      "aria-label": `Graph of ${topology.topology}`,
    },
    topology.links.map(line),
    topology.nodes.map(node),
  );
}

/** @param {Topology} topology */
function topologyCard(topology) {
  const talks = topology.edges.map((edge) =>
    h(
      "li",
      { "data-key": edge.edge },
      h("a", { href: addressOf(topology.topology, edge.edge) }, h("strong", edge.participants.join(" and "))),
      h("p.aside", edge.standing),
    ),
  );
  return section(
    topology.topology,
    null,
    h(
      "div.card.topology",
      topology.nodes.length <= MOST_DRAWN
        ? graph(topology)
        : h("p.aside", `${counted(topology.nodes.length, "member")} are too many to draw.`),
      h(
        "div.stack",
        h("p.aside", topology.description, " An arrow points at whose turn it is."),
        talks.length ? h("ul.stack", talks) : h("p", "No conversation has begun."),
      ),
    ),
  );
}

/** @param {Api.mesh.Graphs} graphs */
export function mesh({ topologies, unreadable }) {
  return [
    unreadable.map((one) => banner(`Incomplete: ${one.reason}`, "late")),
    topologies.map(topologyCard),
    !topologies.length &&
      !unreadable.length &&
      empty("No mesh", "Agents on a mesh talk in pairs, one at a time. `coop mesh create pair NICK NICK` makes one."),
  ];
}

/** @param {Api.mesh.Section} said */
const sectionCard = (said) =>
  h(
    "li.card.stack.result",
    { "data-key": said.number },
    h("p.did", h("strong", said.author), h("span.quiet", said.topic), said.at && h("span.aside", when(said.at))),
    markdown(said.tree),
  );

/** @type {import("./navigation.js").OpenView} */
export function conversationView(page, topology = "", edge = "") {
  return {
    title: "Mesh",
    async refresh() {
      const talk = await get("/page/mesh", { topology, edge, until: param("until") });
      const [first, last] = [talk.sections[0]?.number ?? 0, talk.sections.at(-1)?.number ?? 0];
      /** @param {string} label @param {number} until */
      const turnTo = (label, until) =>
        h("a.button", { href: link(addressOf(topology, edge), { until: until < talk.total && until }) }, label);
      draw(
        page,
        h(
          "div.page",
          heading(
            talk.participants.join(" and "),
            `On ${topology}: ${talk.standing}`,
            h("a.button", { href: "#/team/mesh" }, "The mesh"),
          ),
          talk.total ? h("ol.stack", talk.sections.map(sectionCard)) : empty("Nothing has been said yet"),
          talk.total > talk.sections.length &&
            h(
              "div.buttons.turning",
              first > 1 && turnTo("Earlier", first - 1),
              last < talk.total && turnTo("Later", last + talk.page_size),
              h("span.aside", `${number(first)} to ${number(last)} of ${number(talk.total)}`),
            ),
        ),
      );
    },
  };
}
