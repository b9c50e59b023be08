// The values under the cursor.
import { el, swatch } from "../shell/dom.js";
import { duration, moment, number, whole } from "../shell/format.js";

const MOST_ROWS = 12;
const X_LABELS = { step: (x) => `step ${whole(x)}`, elapsed: duration, time: moment };

const node = document.body.appendChild(el("div.tooltip", { role: "status", hidden: true }));

function nearest(xs, x) {
  const after = xs.findIndex((each) => each >= x);
  if (after <= 0) return after < 0 ? xs.length - 1 : 0;
  return x - xs[after - 1] < xs[after] - x ? after - 1 : after;
}

function row({ line, index }, closest) {
  const { min, max, nonfinite } = line.source;
  const value = line.values[index];
  const notes = [];
  if (value !== null && (min[index] !== value || max[index] !== value)) {
    notes.push(
      min[index] === max[index]
        ? number(min[index])
        : `${number(min[index])} – ${number(max[index])}`,
    );
  }
  if (nonfinite[index]) notes.push(`${whole(nonfinite[index])} not finite`);
  return el(
    closest ? "tr.closest" : "tr",
    {},
    el("td.name", {}, swatch(line.colour), line.label),
    el("td.number", {}, value === null ? "" : number(value, 5)),
    el("td.muted", {}, notes.join(", ")),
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
  const heading = X_LABELS[chart.xKind](all[0].line.source.x[all[0].index]);
  const distance = (hit) => Math.abs((hit.y ?? Number.MAX_VALUE) - y);
  const hits = all.sort((a, b) => distance(a) - distance(b)).slice(0, MOST_ROWS);
  const closest = hits[0];
  const rows = hits.sort((a, b) => b.y - a.y).map((hit) => row(hit, hit === closest));
  const rest = all.length > hits.length ? `and ${all.length - hits.length} more` : "";
  node.replaceChildren(
    el("strong", {}, heading),
    el("table", {}, ...rows),
    el("div.muted", {}, rest),
  );
  const fitsRight = left + 18 + node.offsetWidth < document.documentElement.clientWidth;
  node.style.left = `${Math.max(4, fitsRight ? left + 18 : left - 18 - node.offsetWidth)}px`;
  node.style.top = `${Math.max(4, Math.min(top + 14, innerHeight - node.offsetHeight - 4))}px`;
  return hits;
}

export function hideTooltip() {
  node.hidden = true;
}
