// Bars: a histogram, or a vector's elements.
import { axis, padded, SCALES } from "../charts/axes.js";
import { el } from "../shell/dom.js";
import { number, whole } from "../shell/format.js";

// How far the outlines of other steps may stretch the y axis.
const HEADROOM = 2.5;

function drawBars(plot, bars, colour) {
  const ground = plot.valToPos(0, "y", true);
  plot.ctx.save();
  Object.assign(plot.ctx, { fillStyle: colour, globalAlpha: 0.8 });
  for (const { low, high, height } of bars) {
    const [left, right] = [low, high].map((x) => Math.round(plot.valToPos(x, "x", true)));
    const width = Math.max(1, right - left - (right - left > 4 ? 1 : 0));
    const rise = plot.valToPos(height, "y", true) - ground;
    // A count of one beside a count of millions must still show.
    plot.ctx.fillRect(left, ground, width, Math.sign(rise) * Math.max(Math.abs(rise), 1));
  }
  plot.ctx.restore();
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

function drawOutlines(plot, outlines, colour) {
  const { ctx: context, bbox } = plot;
  context.save();
  context.beginPath();
  context.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  context.clip();
  Object.assign(context, { strokeStyle: colour, lineWidth: devicePixelRatio });
  outlines.forEach((points, age) => {
    context.globalAlpha = 0.3 + (0.5 * age) / outlines.length;
    context.beginPath();
    for (const [x, y] of points)
      context.lineTo(plot.valToPos(x, "x", true), plot.valToPos(y, "y", true));
    context.stroke();
  });
  context.restore();
}

export function barsFigure({ heights, edges, stride, rebinned, others = [] }, colour, caption) {
  const bars = heights
    .map((height, index) => ({ index, height, low: edges[index], high: edges[index + 1] }))
    .filter((bar) => [bar.height, bar.low, bar.high].every(Number.isFinite));
  const levels = bars.map((bar) => bar.height);
  const [least, most] = [Math.min(0, ...levels), Math.max(0, ...levels)];
  const outlines = others.map((other) => outline(other, edges[1] - edges[0]));
  const peak = Math.max(0, ...outlines.flat().map(([, y]) => y));
  const [floor, ceiling] = padded(least, Math.max(most, Math.min(peak, most * HEADROOM)), 0.05);
  const ends = [{ edges }, ...others]
    .flatMap((each) => [each.edges[0], each.edges.at(-1)])
    .filter(Number.isFinite);
  const xRange = padded(Math.min(...ends), Math.max(...ends), 0.01);
  const node = el("div.plot", { role: "img", "aria-label": `${bars.length} bars` });
  const plot = new uPlot(
    {
      width: 100,
      height: 100,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: false, range: () => xRange },
        y: { range: () => [least && floor, ceiling] },
      },
      axes: [
        axis(() => (stride ? SCALES.whole : SCALES.linear), false),
        axis(() => (levels.every(Number.isInteger) ? SCALES.whole : SCALES.linear), true),
      ],
      series: [{}, { paths: () => null, points: { show: false } }],
      hooks: {
        draw: [
          (each) => drawOutlines(each, outlines, colour),
          (each) => drawBars(each, bars, colour),
        ],
      },
    },
    [xRange, [least, most]],
    node,
  );
  const resting = [
    others.length > 0 && "Lines are other steps",
    rebinned && "Bins evened out",
    stride > 1 && `One element in ${whole(stride)}`,
    bars.length < heights.length && `${whole(heights.length - bars.length)} not finite`,
  ]
    .filter(Boolean)
    .join(" · ");
  caption(resting);
  plot.over.onpointerleave = () => caption(resting);
  plot.over.onpointermove = (event) => {
    const x = plot.posToVal(event.offsetX, "x");
    const bar = bars.find(({ low, high }) => low <= x && x <= high);
    if (!bar) return;
    const where = stride ? `[${bar.index * stride}]` : `${number(bar.low)} to ${number(bar.high)}`;
    caption(`${where}: ${number(bar.height, 6)}`);
  };
  const observer = new ResizeObserver(() => {
    if (node.clientWidth) plot.setSize({ width: node.clientWidth, height: node.clientHeight });
  });
  observer.observe(node);
  const destroy = () => {
    observer.disconnect();
    plot.destroy();
  };
  return { node, destroy };
}
