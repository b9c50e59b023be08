// Ranges and ticks for uPlot that hold for every finite double, from 1e-300 to 1e300.
import { clamp, duration, moment, number } from "../shell/format.js";

const FONT = "11px system-ui, sans-serif";
const CLOCK_STEPS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200,
];
const LARGEST = Number.MAX_VALUE / 4;

/** Pulls in what is so large that the width of a range would overflow. */
export const drawable = (value) => clamp(value, -LARGEST, LARGEST);

// These greys read on both backgrounds, so a change of theme needs no redraw.
const PLAIN_AXIS = {
  stroke: "#7b8494",
  font: FONT,
  grid: { stroke: "#8089992b", width: 1 },
  ticks: { show: false },
  gap: 5,
  size: 26,
};

/** Widens a range by a share of itself, and gives a single value some room. */
export function padded(least, most, share) {
  if (least > most) return [0, 1];
  const [low, high] = [least, most].map(drawable);
  const flat = high - low <= Math.abs(high) * 1e-13;
  const margin = flat ? Math.abs(high) * 0.1 || 1 : (high - low) * share;
  return [low - margin, high + margin];
}

const roundStep = (rough) => {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
};

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  const length = Math.min(50, Math.floor(high / step) - first + 1) || 0;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

/** The shortest labels that are all true to their ticks. */
function exactLabels(values, label) {
  const slack = Math.abs(values[1] - values[0]) / 100 || 0;
  let digits = 3;
  const isTrue = (value) => Math.abs(value.toPrecision(digits) - value) <= slack;
  while (digits < 16 && !values.every(isTrue)) digits++;
  return values.map((value) => label(value, digits));
}

function compact(value, digits) {
  const power = Math.floor(Math.log10(Math.abs(value)) / 3);
  if (!(power >= 1 && power <= 4)) return number(value, digits);
  return number(value / 1000 ** power, digits) + " kMBT"[power];
}

const linear = (low, high, room) => multiples(low, high, roundStep((high - low) / room));

/** Each is `{ticks(low, high, room), labels(ticks)}`, where `room` is how many ticks fit. */
export const SCALES = {
  linear: { ticks: linear, labels: (ticks) => exactLabels(ticks, compact) },
  whole: {
    ticks: (low, high, room) => multiples(low, high, Math.max(1, roundStep((high - low) / room))),
    labels: (ticks) => exactLabels(ticks, compact),
  },
  // The data are logarithms already.
  log: {
    ticks(low, high, room) {
      if (high - low < 1) return linear(10 ** low, 10 ** high, room).map(Math.log10);
      if (high - low > room / 2) return SCALES.whole.ticks(low, high, room);
      const factors = high - low > room / 3 ? [1, 3] : [1, 2, 5];
      return multiples(low - 1, high, 1)
        .flatMap((power) => factors.map((factor) => power + Math.log10(factor)))
        .filter((tick) => tick >= low && tick <= high);
    },
    labels: (ticks) =>
      exactLabels(ticks.map((tick) => 10 ** tick).filter(Number.isFinite), compact),
  },
  elapsed: {
    ticks(low, high, room) {
      const rough = (high - low) / room;
      if (rough < 1) return linear(low, high, room);
      const step =
        CLOCK_STEPS.find((each) => each >= rough) ?? 86400 * Math.max(1, roundStep(rough / 86400));
      return multiples(low, high, step);
    },
    labels: (ticks) => ticks.map(duration),
  },
};

/** uPlot places these ticks, as it knows the calendar. A date shows where it changes. */
export const CLOCK_AXIS = {
  ...PLAIN_AXIS,
  size: 38,
  space: 70,
  values(_plot, ticks, _axis, _space, step) {
    const moments = ticks.map((tick) => moment(tick).split(" "));
    return moments.map(([date, time = ""], index) => {
      if (step >= 86400) return date;
      const fraction = step < 1 ? (ticks[index] % 1).toFixed(3).slice(1) : "";
      const clock = step < 60 ? time + fraction : time.slice(0, 5);
      return date === moments[index - 1]?.[0] ? clock : `${clock}\n${date}`;
    });
  },
};

const widest = (labels) => Math.max(0, ...(labels ?? []).map((label) => label.length)) * 6.6;

/** `scale()` gives the one of SCALES to use now. */
export function axis(scale, upright) {
  return {
    ...PLAIN_AXIS,
    // uPlot draws no axis unless one of its own steps fits, and this one always does.
    incrs: [Number.MAX_VALUE],
    splits(plot, _, low, high) {
      if (upright) return scale().ticks(low, high, Math.max(2, plot.height / 36));
      const ticks = scale().ticks(low, high, Math.max(2, plot.width / 56));
      const room = plot.width / (widest(scale().labels(ticks)) + 30);
      return room >= ticks.length ? ticks : scale().ticks(low, high, Math.max(1, room));
    },
    values: (_, ticks) => scale().labels(ticks),
    size: upright ? (_, labels) => Math.max(36, Math.ceil(widest(labels)) + 10) : PLAIN_AXIS.size,
  };
}
