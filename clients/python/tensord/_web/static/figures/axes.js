// A pair of axes that fills its frame, for a figure to draw in.
import { axis, SCALES } from "../charts/axes.js";
import { el } from "../shell/dom.js";
import { number } from "../shell/format.js";

/** Two numbers, with enough digits to tell them apart. */
export function distinctly(low, high) {
  let digits = 4;
  while (digits < 17 && low !== high && number(low, digits) === number(high, digits)) digits++;
  return [number(low, digits), number(high, digits)];
}

/**
 * `x` and `y` are each `{range, scale?, label?}`. `draw(context, place)` paints, where
 * `place(x, y)` gives a point of the canvas. `read(x, y, place)` says what is at a point.
 */
export function axesFigure({ label, x, y, draw, read }, frame) {
  const node = el("div.plot", { role: "img", "aria-label": label });
  const place = (a, b) => [plot.valToPos(a, "x", true), plot.valToPos(b, "y", true)];
  function paint({ ctx: context, bbox }) {
    context.save();
    context.beginPath();
    context.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    context.clip();
    Object.assign(context, { fillStyle: frame.colour, strokeStyle: frame.colour });
    draw(context, place);
    context.restore();
  }
  const plot = new uPlot(
    {
      width: 100,
      height: 100,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false, range: () => x.range }, y: { range: () => y.range } },
      axes: [x, y].map(({ scale = SCALES.linear, label }, index) => ({
        ...axis(() => scale, index === 1),
        ...(label && { label, labelSize: 14, labelFont: "11px system-ui, sans-serif" }),
      })),
      series: [{}, { paths: () => null, points: { show: false } }],
      hooks: { draw: [paint] },
    },
    [x.range, y.range],
    node,
  );
  followPointer(plot.over, frame, ({ offsetX, offsetY }) =>
    read(plot.posToVal(offsetX, "x"), plot.posToVal(offsetY, "y"), place),
  );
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

/** What a finger pressed stays told after it lifts. */
export function followPointer(node, frame, read) {
  node.onpointerdown = node.onpointermove = (event) => frame.point(read(event));
  node.onpointerleave = (event) => event.pointerType === "touch" || frame.point("");
}
