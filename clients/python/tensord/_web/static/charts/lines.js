// Turns the server's series into what a chart draws.
import { drawable, padded } from "./axes.js";

const FEW_POINTS = 24;
const OUTLIER_SHARE = 0.05;

const finite = (values) => values.map((value) => (Number.isFinite(value) ? value : null));

/** An exponential moving average with no pull towards zero at its start. Gaps stay gaps. */
function smoothed(values, weight) {
  if (weight === 0) return values;
  let average = 0;
  let mass = 0;
  return values.map((value) => {
    if (value === null) return null;
    mass = mass * weight + 1;
    average = average * (1 - 1 / mass) + value / mass;
    return average;
  });
}

/** Steps too large for a double to tell apart are drawn as distances from the first. */
function originOf(dressed) {
  const ends = dressed.flatMap(({ source }) => [source.x[0], source.end.at(-1)]);
  if (ends.every((end) => Math.abs(end) < 1e13)) return 0n;
  const steps = ends.map(BigInt).sort((a, b) => (a < b ? -1 : 1));
  return Number(steps.at(-1) - steps[0]) < Math.abs(Number(steps[0])) / 1e4 ? steps[0] : 0n;
}

function extent(lists) {
  let [least, most] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (value === null) continue;
      least = Math.min(least, value);
      most = Math.max(most, value);
    }
  }
  return [least, most];
}

/** The range of each line but for its most extreme points, and with its last. */
function typicalExtent(lines) {
  return extent(
    lines.map((line) => {
      const drawn = line.trace.y.filter((y) => y !== null);
      const sorted = drawn.toSorted((a, b) => a - b);
      const cut = Math.floor(sorted.length * OUTLIER_SHARE);
      return drawn.length ? [sorted[cut], sorted.at(-1 - cut), drawn.at(-1)] : [];
    }),
  );
}

/** The band's two edges. That of a group is smoothed as its line is; a run's keeps its spikes. */
function bandOf(source, { deviation, smoothing }) {
  const { mean, min, max, std } = source;
  if (!std) return [min, max].map(finite);
  const off = (sign) => mean.map((y, i) => (Number.isFinite(y) ? y + sign * Number(std[i]) : y));
  return (deviation ? [-1, 1].map(off) : [min, max]).map((edge) =>
    smoothed(finite(edge), smoothing),
  );
}

/** What is drawn of these columns: their part within the range, cut where it crosses an end. */
function traceOf(xs, columns, [from, to]) {
  const first = xs.findIndex((x) => x >= from);
  const last = xs.findLastIndex((x) => x <= to);
  const crosses = first >= 0 && last >= 0;
  const part = (values, crossing) => {
    if (!crosses) return [];
    const entry = first > 0 && xs[first] > from ? [crossing(first, from)] : [];
    const exit = last < xs.length - 1 && xs[last] < to ? [crossing(last + 1, to)] : [];
    return [...entry, ...values.slice(first, last + 1), ...exit];
  };
  const between = (ys) => (next, x) => {
    const share = (x - xs[next - 1]) / (xs[next] - xs[next - 1]);
    return ys[next - 1] === null || ys[next] === null
      ? null
      : ys[next - 1] + (ys[next] - ys[next - 1]) * share;
  };
  const [y, low, high] = columns.map((ys) => part(ys, between(ys)));
  return { x: part(xs, (_, x) => x), y, low, high };
}

function makeLine(line, x, xRange, settings) {
  const { log, smoothing } = settings;
  const placed = (values) =>
    values.map((y) => (y === null || (log && y <= 0) ? null : log ? Math.log10(y) : drawable(y)));
  const values = smoothed(finite(line.source.mean), smoothing);
  const y = placed(values);
  const [low, high] = bandOf(line.source, settings).map(placed);
  const trace = traceOf(x, [y, low.map((each, index) => each ?? y[index]), high], xRange);
  return { ...line, values, x, y, trace };
}

/** `zoom` is null or two strings. `origin + x` is a point's true x. */
export function makeLines(dressed, settings) {
  const { axis, zoom, log, typical } = settings;
  const origin = axis === "step" ? originOf(dressed) : 0n;
  const local = (x) => (origin ? Number(BigInt(x) - origin) : Number(x));
  // A point stands at its first x, but the last at its last, so that a line ends where its rows do.
  const xs = dressed.map(({ source }) => source.x.with(-1, source.end.at(-1)).map(local));
  const [first, last] = zoom?.map(local) ?? extent(xs);
  const xRange =
    first === last && Math.abs(first) < 1e13 ? [first - 1, last + 1] : padded(first, last, 0);
  const lines = dressed
    .map((line, index) => makeLine(line, xs[index], xRange, settings))
    .filter(({ trace }) => trace.x.length > 0);
  const [least, most] = typical
    ? typicalExtent(lines)
    : extent(lines.flatMap(({ trace }) => [trace.low, trace.high, trace.y]));
  return {
    lines,
    origin,
    axis,
    log,
    sparse: lines.every(({ trace }) => trace.x.length <= FEW_POINTS),
    whole: axis === "step" || xs.every((each) => each.every(Number.isInteger)),
    xRange,
    yRange: padded(least, most, typical ? 0.15 : 0.06),
  };
}
