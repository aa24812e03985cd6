// A goal's graph, drawn beside its list of steps: a dot for each step, and a line down to each that waits for it.

import { svg } from "./dom.js";

export const ROW = 58; // The height of a step, in pixels.
const LANE = 18;
const WIDEST = 108;
const MARGIN = 11;

/** @typedef {{name: string, after: string[], tone: string}} Node */
/** @typedef {{from: number, to: number, lane: number}} Edge `from` and `to` are rows. */

/**
 * Give each step a lane, and each edge the lane that it runs down. Steps that lead to the same steps share one.
 * @param {Node[]} nodes Each comes after all that it waits for.
 */
function layOut(nodes) {
  const rowOf = new Map(nodes.map(({ name }, row) => [name, row]));
  const waiters = nodes.map(() => /** @type {number[]} */ ([]));
  for (const [row, { after }] of nodes.entries()) for (const name of after) waiters[rowOf.get(name) ?? -1]?.push(row);
  /** @type {number[][]} For each lane, the rows that it has yet to reach. */
  const ahead = [];
  /** @type {Edge[]} */
  const edges = [];
  const lanes = waiters.map((own, row) => {
    const arriving = ahead.filter((rows) => rows[0] === row);
    for (const rows of arriving) rows.shift();
    const ended = arriving.find((rows) => !rows.length) ?? ahead.find((rows) => !rows.length);
    const lane = ended ? ahead.indexOf(ended) : ahead.push([]) - 1;
    const shared = ahead.findIndex((rows) => rows.length === own.length && rows.every((to, at) => to === own[at]));
    if (shared < 0) ahead[lane] = [...own];
    edges.push(...own.map((to) => ({ from: row, to, lane: shared < 0 ? lane : shared })));
    return lane;
  });
  return { lanes, edges, laneCount: ahead.length };
}

/** @param {Node[]} nodes @param {string[]} criticalPath */
export function graph(nodes, criticalPath) {
  const { lanes, edges, laneCount } = layOut(nodes);
  const spacing = Math.min(LANE, WIDEST / laneCount);
  /** @param {number} lane */
  const x = (lane) => Math.round(MARGIN + lane * spacing);
  /** @param {number} row */
  const y = (row) => (row + 0.5) * ROW;
  /** @param {Edge} edge */
  const outline = ({ from, to, lane }) =>
    `M${x(lanes[from])} ${y(from)}Q${x(lane)} ${y(from)} ${x(lane)} ${y(from) + ROW / 2}` +
    `V${y(to) - ROW / 2}Q${x(lane)} ${y(to)} ${x(lanes[to])} ${y(to)}`;
  const next = new Map(criticalPath.map((name, index) => [name, criticalPath[index + 1]]));
  const critical = edges.filter(({ from, to }) => next.get(nodes[from].name) === nodes[to].name);
  return svg(
    "svg",
    { class: "lanes", width: x(laneCount - 1) + MARGIN, height: nodes.length * ROW, "aria-hidden": "true" },
    svg("path", { d: edges.map(outline).join("") }),
    svg("path", { class: "critical", d: critical.map(outline).join("") }),
    nodes.map(({ tone }, row) => svg("circle", { cx: x(lanes[row]), cy: y(row), r: 6, class: tone })),
  );
}
