// The Charts view: cards of curves, in sections.
import { catalog, isCurve, keysOf } from "../shell/catalog.js";
import { choice, searchBox, slider, switchBox, toolbar } from "../shell/controls.js";
import { el, nameNode, setText } from "../shell/dom.js";
import { whole } from "../shell/format.js";
import { cardGrid } from "../shell/grid.js";
import { groupKeys } from "../shell/groups.js";
import { sleep } from "../shell/pace.js";
import { isShown, selection } from "../shell/selection.js";
import { sidebar } from "../shell/sidebar.js";
import * as state from "../shell/state.js";
import { curveCard } from "./card.js";
import { chartsOf, isFolded, layoutReader, sectionsOf } from "./layout.js";
import { chosenAxis, currentZoom, metricAxis, metricOf, NO_ZOOM, resetZoom } from "./zoom.js";

const LIST_PATIENCE_MS = 300;
const AXES = [
  ["", "Automatic"],
  ["step", "Step"],
  ["elapsed", "Elapsed time"],
  ["time", "Clock time"],
];
const BANDS = [
  ["", "Min to max"],
  ["std", "± std. dev."],
];

let listsRuns = false;

function axisControl() {
  const control = choice("x", "X axis", AXES, NO_ZOOM);
  const metrics = el("optgroup", { label: "Metrics" });
  control.node.querySelector("select").append(metrics);
  control.node.classList.add("axis-choice");
  let listed = "";
  const update = () => {
    const keys = new Set(keysOf(selection().shown, isCurve));
    if (metricOf(chosenAxis())) keys.add(metricOf(chosenAxis()));
    if (listed !== (listed = JSON.stringify([...keys]))) {
      metrics.replaceChildren(
        ...[...keys].map((key) => el("option", { value: metricAxis(key) }, key)),
      );
    }
    control.update();
  };
  return { node: control.node, update };
}

function zoomControl() {
  const hint = el("span.muted.hint", {}, "Drag to zoom");
  const reset = el("button.primary", { onclick: resetZoom }, "Reset zoom");
  const update = () => {
    reset.hidden = currentZoom() === null;
    setText(hint, reset.hidden ? "Drag to zoom" : "Shift-drag to pan");
  };
  return { node: el("div.push", {}, hint, reset), update };
}

function heading(id, size) {
  const total = el("span.muted");
  const onclick = () => state.toggle("fold", id);
  const button = el("button", { onclick }, nameNode(id.replace(/\/$/, "")), total);
  const update = () => {
    button.ariaExpanded = !isFolded(id);
    setText(total, whole(size()));
  };
  update();
  return { node: el("h2.section", { "data-section": id }, button), update };
}

export function mount() {
  const plots = new Set();
  let [charts, sections, pointedAt, problem] = [new Map(), new Map(), null, ""];
  const runs = sidebar(highlight);
  const layoutsOf = layoutReader(
    () => refresh(""),
    (error) => refresh(error.message),
  );
  const grid = cardGrid((item) => {
    const { section, title } = JSON.parse(item);
    if (section) return heading(section, () => sections.get(section)?.length);
    const card = curveCard(title, () => charts.get(title), plots);
    // The first need not wait a frame to hear that it is in view.
    if (plots.size === 1) queueMicrotask(card.update);
    return card;
  });
  const [workers, band] = [switchBox("workers", "By worker"), choice("band", "Band", BANDS)];
  const tools = toolbar(
    searchBox("keys", "Filter metrics"),
    axisControl(),
    slider("smooth", "Smoothing", { min: 0, max: 0.99, step: 0.01 }),
    switchBox("log", "Log scale"),
    switchBox("typical", "Crop outliers"),
    workers,
    band,
    zoomControl(),
  );

  function highlight(name) {
    pointedAt = name;
    const picks = (line) => line.owner.runs.some((run) => run.name === name);
    for (const plot of plots) plot.highlight(name === null ? null : picks);
  }

  function refresh(message) {
    problem = message;
    state.refresh();
  }

  function whyEmpty(shown, layouts) {
    if (!catalog.complete || layouts === null) return problem || "Reading the runs…";
    if (shown.length === 0) return "No run is shown. Tick one, or change the filter.";
    if (charts.size === 0) return "The shown runs have logged no numbers yet.";
    return "No metric matches the filter.";
  }

  function update() {
    const { shown } = selection();
    // A run that leaves the list is never told that the pointer has left it.
    if (pointedAt !== null && !isShown(pointedAt)) highlight(null);
    const layouts = layoutsOf(shown);
    charts = chartsOf(shown, layouts ?? new Map());
    sections = sectionsOf(charts);
    if (listsRuns) runs.update();
    tools.update();
    workers.node.hidden = groupKeys().length > 0;
    band.node.hidden = !workers.node.hidden;
    const headed = sections.size > 1 || !sections.has("General");
    const items = [...sections].flatMap(([section, its]) => [
      ...(headed ? [{ section }] : []),
      ...(headed && isFolded(section) ? [] : its.map(({ title }) => ({ title }))),
    ]);
    const sizes = [...sections.values()].map((its) => its.length);
    const few = sizes.every((size) => size <= 2) || (sizes.length === 1 && sizes[0] <= 4);
    grid.node.classList.toggle("few", few);
    grid.show(
      items.map((item) => JSON.stringify(item)),
      whyEmpty(shown, layouts),
    );
  }

  const node = el("div.split", {}, runs.node, el("div.content", {}, tools.node, grid.node));
  // The list of runs takes long to lay out, so the page's first chart goes before it.
  const drawn = new Promise((resolve) => node.addEventListener("chartdrawn", resolve));
  Promise.race([drawn, sleep(LIST_PATIENCE_MS)]).then(() => {
    if (listsRuns) return;
    listsRuns = true;
    state.refresh();
  });
  return { node, update, destroy: grid.destroy };
}
