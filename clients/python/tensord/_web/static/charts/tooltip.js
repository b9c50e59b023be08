// The values under the cursor.
import { el, nameNode, swatch } from "../shell/dom.js";
import { clamp, count, duration, moment, number, whole } from "../shell/format.js";
import { metricOf } from "./zoom.js";

const MOST_ROWS = 12;
const X_LABELS = { step: whole, elapsed: duration, time: moment };

const node = document.body.appendChild(el("div.tooltip", { role: "status", hidden: true }));

function nearest(xs, x) {
  const after = xs.findIndex((each) => each >= x);
  if (after <= 0) return after < 0 ? xs.length - 1 : 0;
  return x - xs[after - 1] < xs[after] - x ? after - 1 : after;
}

/** The step, or the range of steps, whose values a point holds; likewise for other axes. */
function placeOf({ line: { source }, index }, axis) {
  const label = X_LABELS[axis] ?? ((x) => (Number.isSafeInteger(x) ? whole(x) : number(x, 6)));
  const ends = [...new Set([source.x[index], source.end[index]].map(label))];
  const name = axis === "step" ? (ends.length > 1 ? "steps" : "step") : metricOf(axis);
  return [name, ends.join(" – ")].filter(Boolean).join(" ");
}

function row({ line, index }, place, closest) {
  const { source } = line;
  const [mean, min, max] = [source.mean[index], source.min[index], source.max[index]];
  const value = line.values[index];
  const isSingle = source.x[index] === source.end[index];
  const notes = [
    isSingle && value !== null && value !== mean && `unsmoothed ${mean}`,
    min !== max && `${number(min)} – ${number(max)}`,
    source.group && count(source.count[index], "run"),
    source.nonfinite[index] > 0 && `${whole(source.nonfinite[index])} not finite`,
  ];
  const text = value === null ? "" : isSingle && value === mean ? String(value) : number(value, 5);
  return el(
    closest ? "tr.closest" : "tr",
    {},
    el("td", {}, el("div", {}, swatch(line.colour), nameNode(line.label))),
    el("td.number", {}, text),
    el("td.place", {}, place),
    el("td.muted", {}, notes.filter(Boolean).join(", ")),
  );
}

/** Each line's point nearest to x, for the lines that reach it; else the nearest point of all. */
function hitsAt(chart, x) {
  const slack = (chart.xRange[1] - chart.xRange[0]) / 50;
  const all = chart.lines
    .map((line) => ({ line, index: nearest(line.x, x) }))
    .map((hit) => ({ ...hit, x: hit.line.x[hit.index], y: hit.line.y[hit.index] }))
    .sort((a, b) => Math.abs(a.x - x) - Math.abs(b.x - x));
  const at = all[0]?.x;
  return all.filter(({ line }) => line.x[0] - slack <= at && at <= line.x.at(-1) + slack);
}

/** Shows the tooltip beside the page position `[left, top]`, and gives the points that it lists. */
export function showTooltip(chart, [x, y], [left, top]) {
  const all = hitsAt(chart, x);
  node.hidden = all.length === 0;
  if (node.hidden) return [];
  const distance = (hit) => Math.abs((hit.y ?? Number.MAX_VALUE) - y);
  const hits = all.sort((a, b) => distance(a) - distance(b)).slice(0, MOST_ROWS);
  const closest = hits[0];
  const places = hits.sort((a, b) => b.y - a.y).map((hit) => placeOf(hit, chart.axis));
  // A heading speaks for every row, so rows that differ each name their own.
  const heading = new Set(places).size === 1 ? places[0] : "";
  const rows = hits.map((hit, at) => row(hit, heading ? "" : places[at], hit === closest));
  const rest = all.length > hits.length ? `and ${all.length - hits.length} more` : "";
  node.replaceChildren(
    el("strong", {}, heading),
    el("table", {}, ...rows),
    el("div.muted", {}, rest),
  );
  node.style.left = "0"; // where it is free to take its full width
  const fitsRight = left + 18 + node.offsetWidth < document.documentElement.clientWidth;
  node.style.left = `${Math.max(4, fitsRight ? left + 18 : left - 18 - node.offsetWidth)}px`;
  node.style.top = `${clamp(top + 14, 4, innerHeight - node.offsetHeight - 4)}px`;
  return hits;
}

export function hideTooltip() {
  node.hidden = true;
}
