// The card for one run's metric that is not a plain number, with a slider for the step.
import { figureFrame } from "../figures/figure.js";
import * as api from "../shell/api.js";
import { versionOf } from "../shell/catalog.js";
import { widener } from "../shell/controls.js";
import { el, nameNode, setText, swatch } from "../shell/dom.js";
import { moment, whole } from "../shell/format.js";
import { colourOf } from "../shell/selection.js";
import * as state from "../shell/state.js";

export function mediaCard(key, run) {
  const name = `${run}/${key}`;
  const setting = `at:${name}`;
  const frame = figureFrame();
  const colour = swatch("");
  const step = el("output");
  const slider = el("input", {
    type: "range",
    disabled: true,
    "aria-label": `Step of ${key} in ${run}`,
  });
  let row = null;
  // The slider goes by step, and the URL holds a position, which stays with its row. At its far end
  // the slider follows new rows.
  slider.oninput = () => {
    const position = row.order?.[slider.value] ?? row.oldest + slider.valueAsNumber;
    state.set({ [setting]: slider.value === slider.max ? "" : position });
  };
  const node = el(
    "section.card.media",
    { "data-name": name },
    el(
      "div.card-head",
      {},
      el("div.titles", {}, nameNode(key, "h2"), el("span.owner", {}, colour, nameNode(run))),
    ),
    frame.node,
    el("div.stepper", {}, slider, step),
  );
  const widen = widener(node, name);
  node.firstChild.append(widen.node);

  function show(latest, query) {
    row = latest;
    Object.assign(slider, { max: row.size - 1, disabled: row.size === 1 });
    // An answer that comes while the slider is being moved must not pull it back.
    if ((query.at ?? "") === state.get(setting))
      slider.value = row.order?.indexOf(row.position) ?? row.position - row.oldest;
    slider.ariaValueText = `step ${whole(row.step)}${row.worker ? ` · worker ${row.worker}` : ""}`;
    setText(step, slider.ariaValueText);
    step.title = moment(row.time);
    frame.show(row.figure, { colour: colourOf(run), name, plain: state.get("plain") !== "" });
  }

  // What was shown stays through an outage, of which the page tells.
  const fail = (error) => (row && error instanceof api.Unavailable) || frame.note(error.message);
  const want = api.resource("row", show, fail);
  frame.busy("Reading…");

  function update() {
    widen.update();
    colour.style.background = colourOf(run);
    const version = [versionOf(name), colourOf(run), state.get("plain")];
    want({ name, at: state.get(setting) || null }, version);
  }

  return { node, update, destroy: frame.destroy };
}
