// @ts-nocheck
// The mesh: each topology as a graph, and whose turn it is on each conversation.

import { h, svg } from "./dom.js";
import { banner, empty, section } from "./parts.js";
import { counted, segment } from "./words.js";

const [WIDTH, HEIGHT, RADIUS] = [440, 340, 125];
const MOST_DRAWN = 24;

/** Around a circle, in the order of a walk along the edges, so that neighbours sit together. A hub is in the middle. */
function layOut(nodes) {
  const agents = new Map(nodes.filter((node) => !node.human).map((node) => [node.name, node]));
  const peers = (node) => node.neighbours.filter((name) => agents.has(name));
  const hubs = agents.size > 3 ? [...agents.values()].filter((node) => peers(node).length === agents.size - 1) : [];
  const hub = hubs.length === 1 ? hubs[0] : null;
  const around = new Set(nodes.filter((node) => node.human));
  const walk = (node) => {
    if (node === hub || around.has(node)) return;
    around.add(node);
    for (const name of peers(node)) walk(agents.get(name));
  };
  agents.forEach(walk);
  const places = new Map(hub ? [[hub.name, { x: 0, y: 0 }]] : []);
  [...around].forEach((node, index) => {
    const angle = (2 * Math.PI * index) / around.size;
    places.set(node.name, { x: RADIUS * Math.sin(angle), y: -RADIUS * Math.cos(angle) });
  });
  return places;
}

function graph(topology) {
  const places = layOut(topology.nodes);
  const humans = new Set(topology.nodes.filter((node) => node.human).map((node) => node.name));
  const link = ({ edge, participants }) => {
    const talk = topology.edges.find((one) => one.edge === edge);
    // A human is everyone's neighbour, which is worth a line only once they have talked.
    if (!talk && participants.some((name) => humans.has(name))) return null;
    const awaited = participants.includes(talk?.turn);
    const [to, from] = (participants[1] === talk?.turn ? [...participants].reverse() : participants).map((name) =>
      places.get(name),
    );
    const angle = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
    return svg(
      "g",
      { class: `edge ${talk?.held ? "held" : awaited ? "live" : talk ? "parked" : ""}` },
      svg("title", {}, `${participants.join(" and ")}: ${talk?.standing ?? "not begun"}`),
      svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y }),
      awaited && svg("path", { d: "M-10 0l-11 -5v10z", transform: `translate(${to.x} ${to.y}) rotate(${angle})` }),
    );
  };
  const node = (one) => {
    const { x, y } = places.get(one.name);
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
    topology.links.map(link),
    topology.nodes.map(node),
  );
}

function topologyCard(topology) {
  const talks = topology.edges.map((edge) =>
    h("li", { "data-key": edge.edge }, h("strong", edge.participants.join(" and ")), h("p.aside", edge.standing)),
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

export function mesh({ topologies, unreadable }) {
  return [
    unreadable.map((one) => banner(`Incomplete: ${one.reason}`, "late")),
    topologies.map(topologyCard),
    !topologies.length &&
      !unreadable.length &&
      empty("No mesh", "Agents on a mesh talk in pairs, one at a time. `coop mesh create pair NICK NICK` makes one."),
  ];
}
