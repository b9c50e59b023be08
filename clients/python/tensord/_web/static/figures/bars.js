// Bars: a histogram, or a vector's elements.
import { padded, SCALES } from "../charts/axes.js";
import { clamp, count, moment, number, whole } from "../shell/format.js";
import { axesFigure, distinctly } from "./axes.js";

// How far the outlines of other steps may stretch the y axis.
const HEADROOM = 2.5;
// Below this share of their size, numbers differ in more digits than an axis has room for.
const NARROW = 1e-6;

function drawBars(context, place, bars) {
  context.globalAlpha = 0.8;
  for (const { low, high, height } of bars) {
    const [[left, ground], [right, top]] = [place(low, 0), place(high, height)];
    const span = Math.round(right) - Math.round(left);
    // A count of one beside a count of millions must still show.
    const rise = -Math.sign(height) * Math.max(Math.abs(top - ground), 1);
    context.fillRect(Math.round(left), ground, Math.max(1, span - (span > 4 ? 1 : 0)), rise);
  }
}

/** Another step's histogram as points, scaled to what it would hold in bins of this width. */
function outline({ heights, edges }, width) {
  return heights
    .map((height, index) => {
      const [low, high] = [edges[index], edges[index + 1]];
      return [(low + high) / 2, (height * width) / (high - low)];
    })
    .filter((point) => point.every(Number.isFinite));
}

function drawOutlines(context, place, outlines) {
  context.lineWidth = devicePixelRatio;
  outlines.forEach((points, age) => {
    context.globalAlpha = 0.3 + (0.5 * age) / outlines.length;
    context.beginPath();
    for (const [x, y] of points) context.lineTo(...place(x, y));
    context.stroke();
  });
}

/** The x axis is that of these bars alone, however wide other steps are. */
export function barsFigure(figure, frame) {
  const { heights, edges, stride, size, nonfinite, rebinned, others = [] } = figure;
  const bars = heights
    .map((height, index) => ({ index, height, low: edges[index], high: edges[index + 1] }))
    .filter((bar) => [bar.height, bar.low, bar.high].every(Number.isFinite));
  const [first, last] = [bars[0]?.low ?? 0, bars.at(-1)?.high ?? 1];
  const origin = frame.time || last - first < Math.abs(last) * NARROW ? first : 0;
  const levels = bars.map((bar) => bar.height);
  const [least, most] = [Math.min(0, ...levels), Math.max(0, ...levels)];
  const outlines = others.map((other) => outline(other, edges[1] - edges[0]));
  const peak = Math.max(0, ...outlines.flat().map(([, y]) => y));
  const [floor, ceiling] = padded(least, clamp(peak, most, most * HEADROOM), 0.05);

  function read(x) {
    const bar = bars.find(({ low, high }) => low - origin <= x && x <= high - origin);
    if (!bar) return "";
    const ends = frame.time ? [bar.low, bar.high].map(moment) : distinctly(bar.low, bar.high);
    const within = stride > 1 ? `:${Math.min((bar.index + 1) * stride, size)}` : "";
    const where = stride ? `[${bar.index * stride}${within}]` : ends.join(" to ");
    return `${where}: ${number(bar.height, 6)}`;
  }

  frame.caption(
    size && count(size, "value"),
    nonfinite && `${whole(nonfinite)} not finite`,
    origin && (frame.time ? `Time since ${moment(origin)}` : `Distance from ${origin}`),
    others.length && "Lines are other steps",
    rebinned && "Bins evened out",
    stride > 1 && `Each bar is the extreme of ${whole(stride)}`,
  );
  const x = {
    range: padded(first - origin, last - origin, 0.02),
    scale: frame.time ? SCALES.elapsed : stride ? SCALES.whole : SCALES.linear,
  };
  const y = {
    range: [least && floor, ceiling],
    scale: levels.every(Number.isInteger) ? SCALES.whole : SCALES.linear,
  };
  function draw(context, place) {
    const shifted = (a, b) => place(a - origin, b);
    drawOutlines(context, shifted, outlines);
    drawBars(context, shifted, bars);
  }
  return axesFigure({ label: `${bars.length} bars`, x, y, draw, read }, frame);
}
