// The Sweep view: settings against results, where brushing ticks runs.
import { attrKeys, catalog } from "../shell/catalog.js";
import { listChoice, liveChoice, toolbar } from "../shell/controls.js";
import { el, setText } from "../shell/dom.js";
import { count, joined, whole } from "../shell/format.js";
import * as chosen from "../shell/selection.js";
import { sidebar } from "../shell/sidebar.js";
import * as state from "../shell/state.js";
import { attrColumn, columnOf, metricColumn, metricKeys, valueChoice } from "../runs/columns.js";
import { differences } from "./differences.js";
import { parallelPlot } from "./parallel.js";
import { isCrowded, scaleOf } from "./scales.js";
import { scatterPlot } from "./scatter.js";

const MOST_DRAWN = 2000;
const AXES_BY_DEFAULT = 6;
const PLOT_SETTINGS = ["filter", "result", "value", "axis", "against", "picked", "run"];

const settings = () => JSON.stringify(PLOT_SETTINGS.map(state.getAll));
const optionsOf = (columns) => columns.map(({ id, label }) => [id, label]);

/** The columns on offer, and those that the URL chooses, or else the likeliest. */
function plan(runs) {
  const attrs = attrKeys(runs).differing.map(attrColumn);
  const metrics = metricKeys(runs).map(metricColumn);
  const all = [...attrs, ...metrics];
  const among = (columns, id) => columns.find((column) => column.id === id);
  const result =
    among(metrics, state.get("result")) ?? among(metrics, state.get("sort")) ?? metrics[0];
  const others = all.filter((column) => column !== result);
  const listed = [...new Set(state.getAll("axis"))].map(columnOf).filter(Boolean);
  const axes = listed.length
    ? listed
    : attrs.filter((column) => !isCrowded(column, runs)).slice(0, AXES_BY_DEFAULT);
  return {
    metrics,
    others,
    result,
    axes: axes.filter(({ id }) => id !== result?.id),
    against: among(others, state.get("against")) ?? others[0] ?? columnOf("step"),
  };
}

export function mount() {
  let planned;
  let drawn;
  // The ranges by column, and the settings under which they chose the ticked runs.
  let brushed = { ranges: new Map() };
  const runList = sidebar(highlight);
  const resultChoice = liveChoice("result", "Result", () => ({
    options: optionsOf(planned.metrics),
    value: planned.result?.id,
  }));
  const againstChoice = liveChoice("against", "X axis", () => ({
    options: optionsOf([planned.against, ...planned.others]),
    value: planned.against.id,
  }));
  const axisChoice = listChoice("axis", "Add an axis", () => ({
    options: optionsOf([...planned.others, ...planned.axes]),
    values: planned.axes.map(({ id }) => id),
  }));
  const [hint, note] = [el("span.muted"), el("p.note")];
  const clear = el("button", { onclick: chosen.pickNewest }, "Clear brushes");
  const tools = toolbar(resultChoice, valueChoice(), { node: el("div.push", {}, hint, clear) });
  const [parallel, scatter, table] = [
    parallelPlot(axisChoice),
    scatterPlot(againstChoice),
    differences(),
  ];
  const plots = el("div.plots", {}, parallel.node, scatter.node);

  function highlight(name) {
    for (const mark of plots.querySelectorAll(".mark"))
      mark.classList.toggle("pointed", mark.dataset.run === name);
  }

  function brush(ranges, runs, scales) {
    const inside = runs.filter((run) =>
      ranges.every(([id, [low, high]]) => {
        const at = scales.find(({ column }) => column.id === id).at(run);
        return low <= at && at <= high;
      }),
    );
    chosen.pick(inside.map((run) => run.name));
    brushed = { ranges: new Map(ranges), inside: inside.length, settings: settings() };
    draw();
  }

  function draw() {
    const { matching } = chosen.selection();
    const runs = matching.slice(0, MOST_DRAWN);
    const columns = [planned.result, planned.against, ...planned.axes];
    const scales = columns.map((column) => scaleOf(column, runs));
    const [result, against, ...axes] = scales;
    const isLit = (run) => !chosen.isPicked() || chosen.isShown(run.name);
    if (brushed.settings !== settings()) brushed = { ranges: new Map() };
    const scene = {
      runs: runs.toSorted((a, b) => isLit(a) - isLit(b)),
      axes: [...axes, result],
      against,
      result,
      isLit,
      brushes: brushed.ranges,
      brush: (ranges) => brush(ranges, runs, scales),
    };
    parallel.show(scene);
    scatter.show(scene);
    clear.hidden = brushed.ranges.size === 0;
    const remarks = [
      matching.length > runs.length && `The newest ${whole(MOST_DRAWN)} runs are drawn`,
      clear.hidden
        ? "Drag along an axis or over the dots to tick runs"
        : `${count(brushed.inside, "run")} brushed`,
      brushed.inside > chosen.mostShown() && `the newest ${chosen.mostShown()} are ticked`,
    ];
    setText(hint, joined(remarks));
  }

  function update() {
    const { key, matching, shown } = chosen.selection();
    runList.update();
    if (drawn === key + settings()) return;
    drawn = key + settings();
    planned = plan(matching);
    for (const control of [tools, axisChoice, againstChoice]) control.update();
    plots.hidden = tools.node.hidden = !planned.result;
    note.hidden = !plots.hidden;
    setText(
      note,
      catalog.complete ? "No run that matches has logged a number." : "Reading the runs…",
    );
    if (planned.result) draw();
    table.show(shown);
  }

  const content = el("div.content.sweep", {}, tools.node, note, plots, table.node);
  return { node: el("div.split", {}, runList.node, content), update };
}
