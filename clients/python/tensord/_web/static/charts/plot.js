// One uPlot of curves, with their min-max bands, lone points and marks for non-finite values.
import { axis, CLOCK_AXIS, SCALES } from "./axes.js";

const DIMMED = 0.15;
const FACETS = [
  { scale: "x", auto: false },
  { scale: "y", auto: false },
];

function traceBand(context, line, place) {
  let start = 0;
  for (let end = 0; end <= line.x.length; end++) {
    if ((line.high[end] ?? null) !== null && line.low[end] !== null) continue;
    for (let i = start; i < end; i++) {
      context[i === start ? "moveTo" : "lineTo"](...place(line.x[i], line.high[i]));
    }
    for (let i = end - 1; i >= start; i--) context.lineTo(...place(line.x[i], line.low[i]));
    start = end + 1;
  }
}

function drawBand({ ctx: context }, line, place) {
  const alpha = context.globalAlpha;
  context.beginPath();
  traceBand(context, line.trace, place);
  context.globalAlpha = alpha * 0.13;
  context.fill();
  if (line.source.group) return;
  // The outline keeps a spike visible where the band is thinner than a pixel.
  context.globalAlpha = alpha * 0.28;
  context.lineWidth = devicePixelRatio;
  context.stroke();
}

const isInView = ({ scales }, x) => x >= scales.x.min && x <= scales.x.max;

function drawPoints(plot, line, place, all) {
  const { ctx: context } = plot;
  const isGap = (index) => (line.y[index] ?? null) === null;
  line.y.forEach((y, index) => {
    const alone = isGap(index - 1) && isGap(index + 1);
    if (y === null || !(alone || all) || !isInView(plot, line.x[index])) return;
    context.beginPath();
    context.arc(...place(line.x[index], y), 2.4 * devicePixelRatio, 0, 2 * Math.PI);
    context.fill();
  });
}

function drawMarks(plot, line, place) {
  const size = 4 * devicePixelRatio;
  const { ctx: context, bbox } = plot;
  context.beginPath();
  line.source.nonfinite.forEach((count, index) => {
    if (!count || !isInView(plot, line.x[index])) return;
    const [x] = place(line.x[index], 0);
    context.moveTo(x - size, bbox.top - 2 * size);
    context.lineTo(x + size, bbox.top - 2 * size);
    context.lineTo(x, bbox.top);
  });
  context.fill();
}

/** Keeps what lies above or below the range of y off the axes. */
const clipped =
  (draw) =>
  (plot, ...rest) => {
    plot.ctx.beginPath();
    plot.ctx.rect(0, plot.bbox.top, plot.ctx.canvas.width, plot.bbox.height);
    plot.ctx.clip();
    draw(plot, ...rest);
  };

export class CurvePlot {
  #lines = [];
  #layout = "";
  #picks = null;
  /** What makeLines gave, and the uPlot that shows it, which is replaced when the lines change. */
  chart = null;
  plot = null;
  /** Nodes that lie over the plot. */
  overlays = [];

  constructor(host) {
    this.host = host;
  }

  show(chart) {
    this.chart = chart;
    // The newest run is listed first and drawn last, on top.
    this.#lines = chart.lines.toReversed();
    const data = [null, ...this.#lines.map(({ trace }) => [trace.x, trace.y])];
    if (data.length === 1) data.push([[], []]);
    const layout = JSON.stringify([
      chart.axis,
      chart.lines.map((line) => [line.colour, line.dash]),
    ]);
    if (layout !== this.#layout) {
      this.destroy();
      this.plot = new uPlot(this.#options(), data, this.host);
      this.#layout = layout;
      this.plot.over.append(...this.overlays);
    }
    this.plot.batch(() => {
      this.plot.setData(data, false);
      this.plot.setScale("x", { min: chart.xRange[0], max: chart.xRange[1] });
      this.plot.setScale("y", { min: chart.yRange[0], max: chart.yRange[1] });
    });
    this.highlight(this.#picks);
  }

  /** Dims the lines that `picks(line)` refuses; with null, none. */
  highlight(picks) {
    if (picks === null && this.#picks === null) return;
    this.#picks = picks;
    this.#lines.forEach((line, index) => (this.plot.series[index + 1].alpha = this.#alpha(line)));
    this.plot?.redraw(false);
  }

  resize() {
    if (this.host.clientWidth) this.plot?.setSize(this.#size());
  }

  destroy() {
    this.plot?.destroy();
  }

  #size() {
    return { width: this.host.clientWidth, height: this.host.clientHeight };
  }

  #alpha(line) {
    return this.#picks === null || this.#picks(line) ? 1 : DIMMED;
  }

  #eachLine(draw) {
    return (plot) => {
      const place = (x, y) => [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)];
      for (const line of this.#lines) {
        plot.ctx.save();
        plot.ctx.fillStyle = plot.ctx.strokeStyle = line.colour;
        plot.ctx.globalAlpha = this.#alpha(line);
        draw(plot, line, place);
        plot.ctx.restore();
      }
    };
  }

  #options() {
    const kind = this.chart.axis;
    const strokes = this.#lines.length ? this.#lines : [{ colour: "transparent", dash: [] }];
    const numbers = () => (this.chart.whole ? SCALES.whole : SCALES.linear);
    const xScale = kind === "elapsed" ? () => SCALES.elapsed : numbers;
    const xAxis = kind === "time" ? CLOCK_AXIS : axis(xScale, false);
    const points = (plot, line, place) => drawPoints(plot, line, place, this.chart.sparse);
    return {
      ...this.#size(),
      mode: 2,
      padding: [12, 16, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: kind === "time", auto: false, range: () => this.chart.xRange },
        y: { auto: false, range: () => this.chart.yRange },
      },
      axes: [xAxis, axis(() => (this.chart.log ? SCALES.log : SCALES.linear), true)],
      series: [
        {},
        ...strokes.map(({ colour, dash }) => ({
          stroke: colour,
          dash: dash.map((size) => size * devicePixelRatio),
          width: 1.6,
          pxAlign: 0,
          facets: FACETS,
          paths: uPlot.paths.linear(),
        })),
      ],
      hooks: {
        drawAxes: [this.#eachLine(clipped(drawBand))],
        draw: [this.#eachLine(clipped(points)), this.#eachLine(drawMarks)],
      },
    };
  }
}
