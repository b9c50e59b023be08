// The card that compares one metric across the shown runs.
import * as api from "../shell/api.js";
import { isCurve, versionOf } from "../shell/catalog.js";
import { widener } from "../shell/controls.js";
import { el, setText, swatch } from "../shell/dom.js";
import { number, whole } from "../shell/format.js";
import { colourOf, isShown, PALETTE, selection } from "../shell/selection.js";
import * as state from "../shell/state.js";
import { attachCursor } from "./cursor.js";
import { makeLines } from "./lines.js";
import { CurvePlot } from "./plot.js";
import { hideTooltip } from "./tooltip.js";
import { currentZoom, xKind } from "./zoom.js";

const PIXELS_PER_POINT = 2;
const KEYS_HELP =
  "Arrow keys read values, plus and minus zoom, Shift with an arrow pans, 0 resets.";

/** The folders that all of these names begin with, which tell none of them apart. */
function sharedFolders(names) {
  let shared = names.length > 1 ? names[0] : "";
  for (const name of names)
    while (!name.slice(0, -1).startsWith(shared)) shared = shared.slice(0, -1);
  return shared.slice(0, shared.lastIndexOf("/") + 1);
}

function dress(chart, key) {
  const runs = new Map(selection().shown.map((run) => [run.name, run]));
  const skip = sharedFolders([...runs.keys()]).length;
  chart.lines.forEach((line, index) => {
    const { run, worker, mean } = line.source;
    const merged = worker === null;
    const name = run.slice(skip);
    line.label = merged ? name : runs.size > 1 ? `${name} · w${worker}` : `worker ${worker}`;
    line.colour = merged || runs.size > 1 ? colourOf(run) : PALETTE[index % PALETTE.length];
    line.last = merged ? runs.get(run).metrics.get(key)?.last : mean.at(-1);
  });
  return chart;
}

function remarks(chart, { workersLeftOut }) {
  const nonfinite = chart.lines.flatMap((line) => line.source.nonfinite).reduce((a, b) => a + b, 0);
  const dropped = chart.log && chart.lines.some((line) => line.source.min.some((min) => min <= 0));
  return [
    chart.lines.length === 0 && "nothing in this range",
    nonfinite > 0 && `▼ ${whole(nonfinite)} not finite`,
    dropped && "values ≤ 0 hidden",
    chart.origin !== 0n && `steps after ${whole(chart.origin)}`,
    workersLeftOut && "first workers only",
  ]
    .filter(Boolean)
    .join(" · ");
}

const legendItem = ({ colour, label, last, source }) =>
  el(
    "li",
    { title: source.run },
    swatch(colour),
    el("span.name", {}, label),
    el("span.number", {}, number(last)),
  );

/** `plots` holds the plot of every card that exists. */
export function curveCard(key, plots) {
  const host = el("div.plot", {
    tabIndex: 0,
    role: "application",
    "aria-label": `${key}. ${KEYS_HELP}`,
  });
  const remark = el("span.remark");
  const legend = el("ul.legend");
  const head = el("div.card-head", {}, el("h2", { title: key }, key), remark);
  const node = el("section.card.curve", { "data-key": key }, head, host, legend);
  const widen = widener(node, key);
  head.append(widen.node);
  const plot = new CurvePlot(host, (made) => attachCursor(made, host, () => plot.chart));
  let answer = null;
  let drawn = "";

  function draw() {
    if (answer === null || !node.isConnected) return;
    const series = answer.series.filter((each) => isShown(each.run));
    const smoothing = Math.max(0, Math.min(Number(state.get("smooth")) || 0, 0.99));
    const settings = {
      xKind: answer.x,
      zoom: answer.zoom,
      log: state.get("log") !== "",
      typical: state.get("typical") !== "",
      smoothing,
    };
    // A run's last value comes with its summary, which may arrive after the curve.
    const lasts = selection().shown.map((run) => String(run.metrics.get(key)?.last));
    const look = JSON.stringify([settings, lasts, series.map((each) => colourOf(each.run))]);
    if (look === drawn) return;
    drawn = look;
    const chart = dress(makeLines(series, settings), key);
    plot.show(chart);
    legend.style.setProperty(
      "--label",
      `${Math.max(0, ...chart.lines.map((line) => line.label.length))}ch`,
    );
    legend.replaceChildren(...chart.lines.map(legendItem));
    setText(remark, (remark.title = remarks(chart, answer)));
    node.dataset.points = chart.lines.reduce((sum, line) => sum + line.x.length, 0);
    node.dispatchEvent(new Event("chartdrawn", { bubbles: true }));
  }

  const want = api.resource(
    "series",
    (data, query) => {
      answer = { ...data, x: query.x, zoom: query.from ? [query.from, query.to] : null };
      drawn = "";
      draw();
    },
    (error) => setText(remark, error.message),
  );

  function update() {
    widen.update();
    const run = selection()
      .shown.filter(({ metrics }) => metrics.has(key) && isCurve(metrics.get(key)))
      .map(({ name }) => name);
    const [from, to] = currentZoom() ?? [];
    const points = 50 * Math.ceil(host.clientWidth / PIXELS_PER_POINT / 50);
    const query = { key, run, points, from, to, x: xKind(), workers: state.get("workers") || null };
    want(
      query,
      run.map((name) => versionOf(`${name}/${key}`)),
    );
    draw();
  }

  const observer = new ResizeObserver(() => plot.resize());
  observer.observe(host);
  plots.add(plot);

  function destroy() {
    plots.delete(plot);
    observer.disconnect();
    plot.destroy();
    hideTooltip();
  }

  return { node, update, destroy };
}
