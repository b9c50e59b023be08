// The card that compares a chart's metrics across the shown runs or groups.
import * as api from "../shell/api.js";
import { versionOf } from "../shell/catalog.js";
import { widener } from "../shell/controls.js";
import { el, nameNode, setText, swatch } from "../shell/dom.js";
import { clamp, count, joined, number, whole } from "../shell/format.js";
import { groupId, groupKeys } from "../shell/groups.js";
import { selection } from "../shell/selection.js";
import * as state from "../shell/state.js";
import { attachCursor } from "./cursor.js";
import { dress } from "./dress.js";
import { makeLines } from "./lines.js";
import { CurvePlot } from "./plot.js";
import { hideTooltip } from "./tooltip.js";
import { currentZoom, metricOf } from "./zoom.js";

const PIXELS_PER_POINT = 2;
const KEYS_HELP =
  "Arrow keys read values, plus and minus zoom, Shift with an arrow pans, 0 resets.";
const SUMMARIES = { min: "legend: lowest", max: "legend: highest" };

const settingsFor = (axis) => ({
  axis,
  zoom: currentZoom(axis),
  log: state.get("log") !== "",
  typical: state.get("typical") !== "",
  deviation: state.get("band") === "std",
  smoothing: clamp(Number(state.get("smooth")) || 0, 0, 0.99),
});

function remarks(chart, notes) {
  const nonfinite = chart.lines.flatMap((line) => line.source.nonfinite).reduce((a, b) => a + b, 0);
  const dropped = chart.log && chart.lines.some((line) => line.source.min.some((min) => min <= 0));
  return joined([
    chart.lines.length === 0 && notes.length === 0 && "nothing in this range",
    nonfinite > 0 && `▼ ${whole(nonfinite)} not finite`,
    dropped && "values ≤ 0 hidden",
    chart.origin !== 0n && `steps after ${whole(chart.origin)}`,
    ...notes,
  ]);
}

/** A piece of the line, where the dashes matter. */
function sample({ colour, dash }, dashed) {
  const node = swatch(colour);
  node.classList.toggle("stroke", dashed);
  let at = 0;
  const stops = dash.map(
    (size, i) => `${i % 2 ? "transparent" : colour} ${at}px ${(at += size)}px`,
  );
  if (stops.length) node.style.background = `repeating-linear-gradient(90deg, ${stops})`;
  return node;
}

function showLegend(legend, lines, plot) {
  const dashed = lines.some((line) => line.dash.length > 0);
  const item = (line) => {
    const { owner, source, label, last } = line;
    const title = joined([owner.name, source.group && count(owner.runs.length, "run")]);
    const onmouseenter = () => plot.highlight((other) => other.label === label);
    const value = el("span.number", { title: last }, number(last));
    return el("li", { title, onmouseenter }, sample(line, dashed), nameNode(label), value);
  };
  const longest = Math.max(0, ...lines.map((line) => line.label.length + (dashed ? 2 : 0)));
  legend.style.setProperty("--label", `${longest}ch`);
  legend.replaceChildren(...lines.map(item));
}

/** `spec()` gives what `chartsOf` says of it, and `plots` holds the plot of every card. */
export function curveCard(title, spec, plots) {
  const host = el("div.plot", {
    tabIndex: 0,
    role: "application",
    "aria-label": `${title}. ${KEYS_HELP}`,
  });
  const plot = new CurvePlot(host);
  const [remark, caption] = [el("span.warning"), el("span.muted")];
  const legend = el("ul.legend", { onmouseleave: () => plot.highlight(null) });
  const button = (text, does, onclick) =>
    el("button.tool", { title: does, "aria-label": `${does}: ${title}`, onclick }, text);
  const pin = button("Pin", "Pin", () => state.toggle("pin", title));
  const saves = ["PNG", "CSV"].map((kind) => button(kind, `Save as ${kind}`, () => save(kind)));
  const tools = el("div.chart-tools", {}, ...saves, pin);
  const head = el("div.chart-head", {}, nameNode(title, "h3"), tools);
  const foot = el("div.chart-foot", {}, remark, caption);
  const node = el("section.card.curve", { "data-key": title }, head, host, foot, legend);
  const widen = widener(node, title);
  tools.append(widen.node);
  attachCursor(plot);
  let answer = null;
  let drawn = "";

  const fail = (error) => setText(remark, error.message);

  function query(points) {
    const { keys, axis } = spec();
    const runs = selection().shown.filter((run) => keys.some((key) => run.metrics.has(key)));
    const [from, to] = currentZoom(axis) ?? [];
    const by = groupKeys();
    const split = by.length
      ? { group: runs.map(groupId) }
      : { workers: state.get("workers") || null };
    return { key: keys, run: runs.map((run) => run.name), x: axis, points, from, to, by, ...split };
  }

  async function save(kind) {
    try {
      const { points, write } = (await import("./export/files.js")).FORMATS[kind];
      const asked = query(points);
      const { series } = await api.get("series", asked);
      await write(title, makeLines(dress(series, spec()), settingsFor(asked.x)));
    } catch (error) {
      fail(error);
    }
  }

  /** A zoom shows at once, in the points at hand, so that the next key or move builds on it. */
  function draw() {
    if (!node.isConnected || String(answer?.by) !== String(groupKeys())) return;
    const settings = settingsFor(answer.x);
    const dressed = dress(answer.series, spec());
    // A run's last value comes with its summary, which may arrive after the curve.
    const looks = dressed.map(({ label, colour, last }) => [label, colour, String(last)]);
    if (drawn === (drawn = JSON.stringify([settings, looks]))) return;
    const chart = makeLines(dressed, settings);
    plot.show(chart);
    showLegend(legend, chart.lines, plot);
    setText(remark, remarks(chart, answer.notes));
    const summary = dressed.every(({ source }) => !("last" in source)) && SUMMARIES[spec().summary];
    setText(caption, joined([summary, metricOf(chart.axis) && `x: ${metricOf(chart.axis)}`]));
    node.dataset.points = chart.lines.reduce((sum, line) => sum + line.x.length, 0);
    node.dispatchEvent(new Event("chartdrawn", { bubbles: true }));
  }

  function take(data, { x, by }) {
    answer = { ...data, x, by };
    drawn = "";
    draw();
  }

  const want = api.resource("series", take, fail);

  function update() {
    if (!node.isConnected) return;
    widen.update();
    pin.ariaPressed = state.getAll("pin").includes(title);
    const asked = query(50 * Math.ceil(host.clientWidth / PIXELS_PER_POINT / 50));
    const keys = [...asked.key, metricOf(asked.x)];
    want(
      asked,
      asked.run.flatMap((run) => keys.map((key) => versionOf(`${run}/${key}`))),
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
