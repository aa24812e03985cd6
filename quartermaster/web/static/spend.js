// A chart of the reported spend by day, with a band for each agent.

import { h, svg } from "./dom.js";
import { dollars } from "./words.js";

const MOST_BANDS = 5;
const OTHERS = "all others"; // No nick has a space.

/** @param {number[]} amounts */
const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);
/** @param {string} day */
const dayName = (day) => new Date(day).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

/** Return each band's name and its dollars by day, the dearest first. @param {Api.morning.DaySpend[]} days */
function bandsOf(days) {
  const spent = days.map((day) => new Map(Object.entries(day.agents)));
  const bands = [...new Set(spent.flatMap((day) => [...day.keys()]))]
    .map((name) => ({ name, byDay: spent.map((day) => day.get(name) ?? 0) }))
    .sort((one, other) => sum(other.byDay) - sum(one.byDay));
  if (bands.length <= MOST_BANDS) return bands;
  const rest = bands.splice(MOST_BANDS - 1);
  return [...bands, { name: OTHERS, byDay: days.map((_, index) => sum(rest.map((band) => band.byDay[index]))) }];
}

/** Draw the chart, or nothing if no cost was reported. @param {Api.morning.DaySpend[]} days */
export function spendChart(days) {
  const bands = bandsOf(days);
  const totals = days.map((_, index) => sum(bands.map((band) => band.byDay[index])));
  const top = Math.max(...totals);
  if (!top) return null;
  const bars = days.map(({ day }, index) => {
    let level = 100;
    return bands.map(({ name, byDay }, band) => {
      const height = (100 * byDay[index]) / top;
      level -= height;
      const shape = { x: index + 0.14, width: 0.72, y: level, height, class: `band-${band}` };
      return height > 0 && svg("rect", shape, svg("title", {}, `${dayName(day)}, ${name}: ${dollars(byDay[index])}`));
    });
  });
  const inWords = days.flatMap(({ day }, index) => (totals[index] ? `${dayName(day)} ${dollars(totals[index])}` : []));
  const picture = { viewBox: `0 0 ${days.length} 100`, preserveAspectRatio: "none", role: "img" };
  return h(
    "figure.chart.spend",
    h("p.scale", h("span", `up to ${dollars(top)} a day`), h("span", `${dollars(sum(totals))} in ${days.length} days`)),
    svg("svg", { ...picture, "aria-label": `Spend by day: ${inWords.join(", ")}` }, bars),
    h("p.scale", h("span", dayName(days[0].day)), h("span", "today")),
    h(
      "figcaption.legend",
      bands.map(({ name, byDay }, band) => h("span", h(`i.band-${band}`), `${name} ${dollars(sum(byDay))}`)),
    ),
  );
}
