// The card for one run's text, images, histograms or tensors, with a slider for the step.
import { figureFrame } from "../figures/figure.js";
import * as api from "../shell/api.js";
import { versionOf } from "../shell/catalog.js";
import { widener } from "../shell/controls.js";
import { el, setText, swatch } from "../shell/dom.js";
import { moment, whole } from "../shell/format.js";
import { colourOf } from "../shell/selection.js";
import * as state from "../shell/state.js";

export function mediaCard(key, run) {
  const name = `${run}/${key}`;
  const setting = `at:${name}`;
  const frame = figureFrame();
  const colour = swatch("");
  const step = el("output");
  const slider = el("input", { type: "range", "aria-label": `Step of ${key} in ${run}` });
  // At its far end the slider follows new rows.
  slider.oninput = () => state.set({ [setting]: slider.value === slider.max ? "" : slider.value });
  const node = el(
    "section.card",
    { "data-name": name },
    el(
      "div.card-head",
      {},
      el("h2", { title: key }, key),
      el("span.owner", { title: run }, colour, el("span.name", {}, run)),
    ),
    frame.node,
    el("div.stepper", {}, slider, step),
  );
  const widen = widener(node, name);
  node.firstChild.append(widen.node);

  function show(row) {
    Object.assign(slider, { min: row.oldest, max: row.total - 1 });
    slider.value = state.get(setting) || slider.max;
    slider.disabled = slider.min === slider.max;
    slider.ariaValueText = `step ${whole(row.step)}${row.worker ? ` · worker ${row.worker}` : ""}`;
    setText(step, slider.ariaValueText);
    step.title = moment(row.time);
    frame.show(row.figure, colourOf(run));
  }

  const want = api.resource("row", show, (error) => frame.note(error.message));

  function update() {
    widen.update();
    colour.style.background = colourOf(run);
    want({ name, at: state.get(setting) || null }, [versionOf(name), colourOf(run)]);
  }

  return { node, update, destroy: frame.destroy };
}
