// A chart of how long an agent took over each of its replies, against its normal.

import { h, svg } from "./dom.js";
import { counted, formatDuration } from "./words.js";

const FEWEST_SLOTS = 20; // So that a few replies are not drawn as slabs.

/** @param {Api.team.Pace} pace */
export function replyChart({ replies, normal }) {
  if (!replies) return h("div.chart.none", h("p.aside", "No replies to time yet."));
  const { seconds, median, p90 } = replies;
  const usual = (normal.expect_minutes ?? 0) * 60;
  const top = Math.max(1, usual, ...seconds);
  /** @param {number} taken @param {number} index */
  const bar = (taken, index) => {
    const height = Math.max(2, (100 * taken) / top);
    const shape = { x: index + 0.14, width: 0.72, y: 100 - height, height };
    return svg("rect", { ...shape, class: usual && taken > usual ? "late" : null }, svg("title", {}, formatDuration(taken)));
  };
  const slots = Math.max(FEWEST_SLOTS, seconds.length);
  const level = 100 - (100 * usual) / top;
  const summary = `${counted(seconds.length, "reply", "replies")}: median ${formatDuration(median)}, 9 in 10 within ${formatDuration(p90)}`;
  return h(
    "figure.chart",
    h("p.scale", h("span", formatDuration(top)), h("span", usual > 0 && h("i"), normal.wording)),
    svg(
      "svg",
      {
        viewBox: `0 0 ${slots} 100`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `Reply times, oldest first. ${summary}`,
      },
      seconds.map(bar),
      usual > 0 && svg("line", { x1: 0, x2: slots, y1: level, y2: level }),
    ),
    h("figcaption.aside", summary),
  );
}
