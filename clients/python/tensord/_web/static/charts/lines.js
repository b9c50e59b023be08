// Turns the server's series into what a chart draws.
import { drawable, padded } from "./axes.js";

const FEW_POINTS = 24;
const OUTLIER_SHARE = 0.05;

/** An exponential moving average with no pull towards zero at its start. Gaps stay gaps. */
function smoothed(values, weight) {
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
function originOf(series) {
  const ends = series.flatMap(({ x }) => [x[0], x.at(-1)]);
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
      const drawn = line.y.filter((y) => y !== null);
      const sorted = drawn.toSorted((a, b) => a - b);
      const cut = Math.floor(sorted.length * OUTLIER_SHARE);
      return drawn.length ? [sorted[cut], sorted.at(-1 - cut), drawn.at(-1)] : [];
    }),
  );
}

function makeLine(source, { origin, log, smoothing }) {
  const finite = (values) => values.map((value) => (typeof value === "number" ? value : null));
  const placed = (values) =>
    values.map((y) => (y === null || (log && y <= 0) ? null : log ? Math.log10(y) : drawable(y)));
  const mean = finite(source.mean);
  const values = smoothing ? smoothed(mean, smoothing) : mean;
  const y = placed(values);
  return {
    source,
    values,
    y,
    x: source.x.map((x) => (origin ? Number(BigInt(x) - origin) : Number(x))),
    low: placed(finite(source.min)).map((low, index) => low ?? y[index]),
    high: placed(finite(source.max)),
  };
}

/** `zoom` is null or two strings. `origin + x` is a point's true x. */
export function makeLines(series, { xKind, zoom, log, smoothing, typical }) {
  const origin = xKind === "step" ? originOf(series) : 0n;
  const lines = series.map((source) => makeLine(source, { origin, log, smoothing }));
  const local = (end) => (origin ? Number(BigInt(end) - origin) : Number(end));
  const [first, last] = zoom?.map(local) ?? extent(lines.map((line) => line.x));
  const [least, most] = typical
    ? typicalExtent(lines)
    : extent(lines.flatMap((line) => [line.low, line.high, line.y]));
  return {
    lines,
    origin,
    xKind,
    log,
    sparse: lines.every((line) => line.x.length <= FEW_POINTS),
    xRange:
      first === last && Math.abs(first) < 1e13 ? [first - 1, last + 1] : padded(first, last, 0),
    yRange: padded(least, most, typical ? 0.15 : 0.06),
  };
}
