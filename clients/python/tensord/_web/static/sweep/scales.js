// Where a column's values lie along an axis that goes from 0 to 1.
import { attr, brief, exact, number, telling } from "../shell/format.js";
import { compareValues } from "../shell/groups.js";
import { titleOf } from "../runs/columns.js";

const MOST_TICKS = 8;
const MARGIN = 0.04;
// The low end of an axis is for the runs that have no place on it, if there are any.
const ROOM_FOR_STRAYS = 0.12;
const LOG_FROM_RATIO = 100;

/** Evenly spaced, in order. */
function categories(distinct) {
  const places = new Map(
    distinct
      .sort((a, b) => compareValues(a, b))
      .map((value, index) => [exact(value), (index + 0.5) / distinct.length]),
  );
  const every = Math.ceil(distinct.length / MOST_TICKS);
  return {
    place: (value) => places.get(exact(value)),
    marks: distinct.filter((_, index) => index % every === 0),
  };
}

/** Multiples of 1, 2 or 5 times a power of ten. */
function roundNumbers(least, most, smallestStep = 0) {
  const rough = Math.max(most / 6 - least / 6, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(least / step);
  const all = Array.from({ length: MOST_TICKS }, (_, index) => (first + index) * step);
  return [...new Set(all.map((x) => Number(x.toPrecision(15))))].filter((x) => x <= most);
}

function continuum(distinct) {
  const [least, most] = [Math.min(...distinct), Math.max(...distinct)];
  const isLog = least > 0 && most / least >= LOG_FROM_RATIO;
  const warp = isLog ? Math.log10 : (x) => x / 2; // halved, so that no range overflows
  const [low, high] = [warp(least), warp(most)];
  const marks = isLog
    ? roundNumbers(low, high, 1).map((power) => Number(`1e${power}`))
    : roundNumbers(least, most, distinct.every(Number.isInteger) ? 1 : 0);
  return {
    place: (x) => MARGIN + ((warp(x) - low) / (high - low)) * (1 - 2 * MARGIN),
    marks,
    isLog,
  };
}

/** Whether it is text of so many kinds, such as a path for each run, that an axis says nothing. */
export function isCrowded(column, runs) {
  const texts = runs.map(column.valueOf).filter((value) => typeof value === "string");
  return new Set(texts).size > 2 * MOST_TICKS;
}

/** Gives `{column, title, at(run), isStray(run), ticks: [{at, text}]}`. */
export function scaleOf(column, runs) {
  const strays = (value) => value === null || (column.isMetric && !Number.isFinite(value));
  const values = [...new Map(runs.map(column.valueOf).map((x) => [exact(x), x])).values()];
  const distinct = values.filter((value) => !strays(value));
  const isContinuous =
    distinct.every(Number.isFinite) && distinct.length > (column.isMetric ? 1 : MOST_TICKS);
  const { place, marks, isLog } = (isContinuous ? continuum : categories)(distinct);
  const start = distinct.length < values.length ? ROOM_FOR_STRAYS : 0;
  const at = (value) => (strays(value) ? MARGIN : start + place(value) * (1 - start));
  const text = telling((mark) => brief(attr(mark)), marks);
  const ticks = marks.map((mark) => ({ at: at(mark), text: text(mark) }));
  const stray = values.filter(strays).map((value) => (value === null ? "none" : number(value)));
  if (start) ticks.push({ at: MARGIN, text: stray.sort().join(", ") });
  return {
    column,
    title: titleOf(column) + (isLog ? " (log)" : ""),
    at: (run) => at(column.valueOf(run)),
    isStray: (run) => strays(column.valueOf(run)),
    ticks,
  };
}
