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
  traceBand(context, line, place);
  context.globalAlpha = alpha * 0.13;
  context.fill();
  // The outline keeps a spike visible where the band is thinner than a pixel.
  context.globalAlpha = alpha * 0.28;
  context.lineWidth = devicePixelRatio;
  context.stroke();
}

function drawPoints({ ctx: context }, line, place, all) {
  const isGap = (index) => (line.y[index] ?? null) === null;
  line.y.forEach((y, index) => {
    const alone = isGap(index - 1) && isGap(index + 1);
    if (y === null || !(alone || all)) return;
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
    if (!count) return;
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
  #plot = null;
  #lines = [];
  #layout = "";
  #highlighted = null;
  /** What makeLines gave, with a `colour` and a `label` on each line. */
  chart = null;

  /** `attach(plot)` runs for each uPlot that this makes. */
  constructor(host, attach) {
    this.host = host;
    this.attach = attach;
  }

  show(chart) {
    this.chart = chart;
    // The newest run is listed first and drawn last, on top.
    this.#lines = chart.lines.toReversed();
    const data = [null, ...this.#lines.map((line) => [line.x, line.y])];
    if (data.length === 1) data.push([[], []]);
    const layout = JSON.stringify([chart.xKind, chart.lines.map((line) => line.colour)]);
    if (layout !== this.#layout) {
      this.destroy();
      this.#plot = new uPlot(this.#options(), data, this.host);
      this.#layout = layout;
      this.attach(this.#plot);
    }
    this.#plot.batch(() => {
      this.#plot.setData(data, false);
      this.#plot.setScale("x", { min: chart.xRange[0], max: chart.xRange[1] });
      this.#plot.setScale("y", { min: chart.yRange[0], max: chart.yRange[1] });
    });
    this.highlight(this.#highlighted);
  }

  highlight(run) {
    if (run === null && this.#highlighted === null) return;
    this.#highlighted = run;
    this.#lines.forEach((line, index) => (this.#plot.series[index + 1].alpha = this.#alpha(line)));
    this.#plot?.redraw(false);
  }

  resize() {
    if (this.host.clientWidth) this.#plot?.setSize(this.#size());
  }

  destroy() {
    this.#plot?.destroy();
  }

  #size() {
    return { width: this.host.clientWidth, height: this.host.clientHeight };
  }

  #alpha(line) {
    return this.#highlighted === null || this.#highlighted === line.source.run ? 1 : DIMMED;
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
    const { xKind } = this.chart;
    const colours = this.#lines.length ? this.#lines.map((line) => line.colour) : ["transparent"];
    const xAxis =
      xKind === "time"
        ? CLOCK_AXIS
        : axis(() => (xKind === "step" ? SCALES.whole : SCALES.elapsed), false);
    const points = (plot, line, place) => drawPoints(plot, line, place, this.chart.sparse);
    return {
      ...this.#size(),
      mode: 2,
      padding: [12, 16, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: xKind === "time", auto: false, range: () => this.chart.xRange },
        y: { auto: false, range: () => this.chart.yRange },
      },
      axes: [xAxis, axis(() => (this.chart.log ? SCALES.log : SCALES.linear), true)],
      series: [
        {},
        ...colours.map((stroke) => ({
          stroke,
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
