// A dot for each run: the result against one other column.
import { runLink } from "../shell/controls.js";
import { el, nameNode } from "../shell/dom.js";
import { describe, mark, onDrag, plotCard, styled, tickNodes } from "./parts.js";

function dot(run, scene) {
  const { against, result } = scene;
  const title = describe(run, [against, result]);
  const node = runLink(run.name, el("a", { title, tabIndex: -1, draggable: false }));
  return styled(mark(node, run, scene), { at: against.at(run) });
}

export function scatterPlot(control) {
  let scene;
  const [xTitle, yTitle] = [el("div.title.x"), el("div.title.y")];
  const [xTicks, yTicks] = [el("div.ticks.x"), el("div.ticks.y")];
  const [dots, brush] = [el("div"), el("div.range")];
  const field = el("div.field", {}, brush, dots);
  const plot = el("div.scatter", {}, yTitle, yTicks, field, xTicks, xTitle);
  const ids = () => [scene.against.column.id, scene.result.column.id];

  function showBrush(ranges) {
    const [x, y] = ranges ? [ranges.x, ranges.y] : ids().map((id) => scene.brushes.get(id));
    const [[left, right], [low, high]] = [x ?? [0, 1], y ?? [0, 1]];
    styled(brush, { left, right, low, high }).hidden = !x && !y;
  }

  function show(next) {
    scene = next;
    xTitle.replaceChildren(nameNode(scene.against.title));
    yTitle.replaceChildren(nameNode(scene.result.title));
    styled(xTicks, { count: scene.against.ticks.length });
    xTicks.replaceChildren(...tickNodes(scene.against));
    yTicks.replaceChildren(...tickNodes(scene.result));
    dots.replaceChildren(...scene.runs.map((run) => dot(run, scene)));
    showBrush();
  }

  onDrag(field, showBrush, ({ x, y }) => scene.brush(ids().map((id, at) => [id, [x, y][at]])));
  const drawn = () => ({ runs: scene.runs, scales: [scene.against, scene.result] });
  return { node: plotCard("Scatter plot", control, plot, drawn), show };
}
