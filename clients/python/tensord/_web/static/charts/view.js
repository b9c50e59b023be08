// The Charts view: a card for each scalar metric.
import { catalog, isCurve, keysOf } from "../shell/catalog.js";
import { choice, searchBox, slider, switchBox, toolbar } from "../shell/controls.js";
import { el } from "../shell/dom.js";
import { filterKeys } from "../shell/filter.js";
import { cardGrid } from "../shell/grid.js";
import { selection } from "../shell/selection.js";
import { sidebar } from "../shell/sidebar.js";
import * as state from "../shell/state.js";
import { curveCard } from "./card.js";
import { currentZoom, resetZoom } from "./zoom.js";

const X_KINDS = [
  ["", "Step"],
  ["elapsed", "Elapsed time"],
  ["time", "Clock time"],
];

function zoomControl() {
  const hint = el("span.muted.hint", {}, "Drag to zoom");
  const reset = el("button.primary", { onclick: resetZoom }, "Reset zoom");
  const update = () => {
    reset.hidden = currentZoom() === null;
    hint.hidden = !reset.hidden;
  };
  return { node: el("div.push", {}, hint, reset), update };
}

export function mount() {
  const plots = new Set();
  const runs = sidebar((name) => plots.forEach((plot) => plot.highlight(name)));
  const grid = cardGrid((key) => curveCard(key, plots));
  const tools = toolbar(
    searchBox("keys", "Filter metrics"),
    choice("x", "X axis", X_KINDS, { from: "", to: "" }),
    slider("smooth", "Smoothing", { min: 0, max: 0.99, step: 0.01 }),
    switchBox("log", "Log scale"),
    switchBox("typical", "Crop outliers"),
    switchBox("workers", "By worker"),
    zoomControl(),
  );

  function update() {
    const { shown } = selection();
    const keys = keysOf(shown, isCurve);
    runs.update();
    tools.update();
    const why = !catalog.complete
      ? "Reading the runs…"
      : shown.length === 0
        ? "No run is shown. Tick one, or change the filter."
        : keys.length === 0
          ? "The shown runs have logged no numbers yet."
          : "No metric matches the filter.";
    grid.show(filterKeys(keys, state.get("keys")), why);
  }

  const node = el("div.split", {}, runs.node, el("div.content", {}, tools.node, grid.node));
  return { node, update, destroy: grid.destroy };
}
