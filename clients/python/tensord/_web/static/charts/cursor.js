// Reading, zooming and panning a chart, by mouse, finger or keyboard.
import { el, swatch } from "../shell/dom.js";
import { clamp } from "../shell/format.js";
import * as state from "../shell/state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { currentZoom, nudgeZoom, resetZoom, zoomTo } from "./zoom.js";

const LEAST_DRAG_PX = 6;
const KEY_STEPS = 40;

function place(node, left, top) {
  node.style.translate = `${left}px ${top}px`;
  return node;
}

/** The middle of one or two pointers, and how far apart they are. */
function grasp(pointers) {
  const [[left, top], [otherLeft, otherTop] = [left, top]] = pointers.values();
  const spread = Math.hypot(left - otherLeft, top - otherTop);
  return { left: (left + otherLeft) / 2, spread: Math.max(spread, LEAST_DRAG_PX) };
}

/** `curves` is a CurvePlot. Its host takes the events, as it outlasts each uPlot. */
export function attachCursor(curves) {
  const { host } = curves;
  const layer = el("div.cursor");
  const brush = el("div.brush", { hidden: true });
  const grip = el("div.grip", { title: "Drag to pan" });
  curves.overlays.push(layer, brush, grip);
  const pointers = new Map();
  let drag = null;
  let keyShare = 1;

  function point(left, top) {
    const { plot, chart } = curves;
    const box = plot.over.getBoundingClientRect();
    const at = [plot.posToVal(left, "x"), plot.posToVal(top, "y")];
    const within = (value, [low, high]) => value !== null && value >= low && value <= high;
    const dots = showTooltip(chart, at, [box.left + left, box.top + top])
      .filter((hit) => within(hit.x, chart.xRange) && within(hit.y, chart.yRange))
      .map((hit) =>
        place(swatch(hit.line.colour), plot.valToPos(hit.x, "x"), plot.valToPos(hit.y, "y")),
      );
    layer.replaceChildren(place(el("div.rule"), left, 0), ...dots);
  }

  function hide() {
    brush.hidden = true;
    layer.replaceChildren();
    hideTooltip();
  }

  function leave() {
    drag = null;
    pointers.clear();
    hide();
  }

  function position(event) {
    const box = curves.plot.over.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  const width = () => curves.plot.over.getBoundingClientRect().width;
  const onPlot = (left) => clamp(left, 0, width());

  /** Keeps what was under the pointers under them. Back undoes the whole drag. */
  function pan() {
    const now = grasp(pointers);
    const [low, high] = drag.chart.xRange;
    const scale = drag.spread / now.spread;
    const from = low + ((high - low) * (drag.left - now.left * scale)) / width();
    const change = drag.panned ? state.set : state.go;
    drag.panned = zoomTo(drag.chart, from, from + (high - low) * scale, change) || drag.panned;
    hide();
  }

  host.onpointerdown = (event) => {
    if (event.button !== 0 || !curves.chart) return;
    host.setPointerCapture(event.pointerId);
    const [left, top] = position(event);
    pointers.set(event.pointerId, [left, top]);
    const swipes = event.pointerType === "touch" && currentZoom(curves.chart.axis) !== null;
    const pans = swipes || event.shiftKey || event.target === grip || pointers.size > 1;
    drag = { ...grasp(pointers), chart: curves.chart, pans, panned: drag?.panned };
    point(onPlot(left), top);
  };
  host.onpointermove = (event) => {
    if (!curves.chart) return;
    const [left, top] = position(event);
    if (drag) pointers.set(event.pointerId, [left, top]);
    const moves = drag?.panned || pointers.size > 1 || Math.abs(left - drag?.left) >= LEAST_DRAG_PX;
    if (drag?.pans && moves) return pan();
    point(onPlot(left), top);
    if (!drag || drag.pans) return;
    const ends = [left, drag.left].map(onPlot);
    place(brush, Math.min(...ends), 0).style.width = `${Math.abs(ends[1] - ends[0])}px`;
    brush.hidden = false;
  };
  host.onpointerup = (event) => {
    const brushed = drag && !drag.pans ? [drag.left, position(event)[0]].map(onPlot) : [0, 0];
    const [left, right] = brushed.sort((a, b) => a - b);
    leave();
    if (right - left < LEAST_DRAG_PX) return;
    const { chart } = curves;
    const [least, most] = chart.xRange;
    const [low, high] = [left, right].map((end) => least + (most - least) * (end / width()));
    if (chart.axis === "step") zoomTo(chart, Math.floor(low), Math.ceil(high));
    else zoomTo(chart, low, high);
  };
  host.onpointerleave = host.onpointercancel = host.onblur = leave;
  host.ondblclick = resetZoom;

  function move(direction, pans) {
    if (pans) return nudgeZoom(curves.chart, direction / 4, direction / 4);
    keyShare = clamp(keyShare + direction / KEY_STEPS, 0, 1);
    point(keyShare * width(), curves.plot.over.clientHeight / 2);
  }

  const zoomIn = () => {
    const centre = layer.firstChild ? keyShare : 0.5;
    nudgeZoom(curves.chart, centre / 2, (centre - 1) / 2);
    leave();
  };
  const keys = new Map([
    ["ArrowLeft", (event) => move(-1, event.shiftKey)],
    ["ArrowRight", (event) => move(1, event.shiftKey)],
    ["+", zoomIn],
    ["=", zoomIn],
    ["-", () => nudgeZoom(curves.chart, -0.5, 0.5)],
    ["0", resetZoom],
    ["Escape", leave],
  ]);
  host.onkeydown = (event) => {
    if (!keys.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (curves.chart) keys.get(event.key)(event);
  };
}
