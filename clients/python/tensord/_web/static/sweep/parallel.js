// Parallel coordinates: an upright axis for each column, and a line across them for each run.
import { runLink } from "../shell/controls.js";
import { el, keyedList, nameNode } from "../shell/dom.js";
import { describe, mark, onDrag, plotCard, styled, svg, tickNodes } from "./parts.js";

function axis(id, scene) {
  const [title, ticks, brush] = [el("div.title"), el("div.ticks"), el("div.range")];
  const strip = el("div.strip", {}, brush);
  const node = el("div.axis", { "data-column": id }, title, el("div.track", {}, ticks, strip));
  const showBrush = (range = scene().brushes.get(id)) => {
    brush.hidden = !range;
    if (range) styled(brush, { low: range[0], high: range[1] });
  };
  const others = () => [...scene().brushes].filter(([other]) => other !== id);
  onDrag(
    strip,
    (ranges) => showBrush(ranges?.y),
    ({ y }) => scene().brush([...others(), [id, y]]),
  );
  const update = () => {
    const scale = scene().axes.find(({ column }) => column.id === id);
    title.replaceChildren(nameNode(scale.title));
    ticks.replaceChildren(...tickNodes(scale));
    node.classList.toggle("result", scale === scene().result);
    showBrush();
  };
  return { node, update };
}

function line(run, scene) {
  const { axes } = scene;
  const points = axes.map((scale, index) => [(index + 0.5) / axes.length, 1 - scale.at(run)]);
  const shape = svg("polyline", { points: points.flat().map((share) => share * 1000) });
  const title = svg("title", {}, describe(run, axes));
  return mark(runLink(run.name, svg("a", { tabindex: -1 }, title, shape)), run, scene);
}

export function parallelPlot(control) {
  let scene;
  const lines = svg("svg", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" });
  const axes = el("div.axes");
  const plot = el("div.parallel", {}, lines, axes);
  const showAxes = keyedList(axes, (id) => axis(id, () => scene));

  function show(next) {
    scene = next;
    showAxes(scene.axes.map(({ column }) => column.id));
    lines.replaceChildren(...scene.runs.map((run) => line(run, scene)));
  }

  const drawn = () => ({ runs: scene.runs, scales: scene.axes });
  return { node: plotCard("Parallel coordinates", control, plot, drawn), show };
}
