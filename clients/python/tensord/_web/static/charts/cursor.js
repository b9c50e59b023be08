// Reading and zooming a chart, by mouse, finger or keyboard.
import { el, swatch } from "../shell/dom.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { nudgeZoom, resetZoom, zoomTo } from "./zoom.js";

const LEAST_DRAG_PX = 6;
const KEY_STEPS = 40;

function place(node, left, top) {
  node.style.translate = `${left}px ${top}px`;
  return node;
}

/** `host` takes the keys, and `chart()` gives what the plot shows now. */
export function attachCursor(plot, host, chart) {
  const { over } = plot;
  const layer = over.appendChild(el("div.cursor"));
  const brush = over.appendChild(el("div.brush", { hidden: true }));
  let dragStart = null;
  let keyShare = 1;

  function point(left, top) {
    const box = over.getBoundingClientRect();
    const at = [plot.posToVal(left, "x"), plot.posToVal(top, "y")];
    const dots = showTooltip(chart(), at, [box.left + left, box.top + top])
      .filter((hit) => hit.y !== null && hit.y >= plot.scales.y.min && hit.y <= plot.scales.y.max)
      .map((hit) =>
        place(swatch(hit.line.colour), plot.valToPos(hit.x, "x"), plot.valToPos(hit.y, "y")),
      );
    layer.replaceChildren(place(el("div.rule"), left, 0), ...dots);
  }

  function leave() {
    dragStart = null;
    brush.hidden = true;
    layer.replaceChildren();
    hideTooltip();
  }

  function position(event) {
    const box = over.getBoundingClientRect();
    return [Math.max(0, Math.min(event.clientX - box.left, box.width)), event.clientY - box.top];
  }

  over.onpointerdown = (event) => {
    if (event.button !== 0) return;
    over.setPointerCapture(event.pointerId);
    [dragStart] = position(event);
    point(...position(event));
  };
  over.onpointermove = (event) => {
    const [left, top] = position(event);
    point(left, top);
    if (dragStart === null) return;
    place(brush, Math.min(left, dragStart), 0).style.width = `${Math.abs(left - dragStart)}px`;
    brush.hidden = false;
  };
  over.onpointerup = (event) => {
    const [left] = position(event);
    const ends = [dragStart ?? left, left].sort((a, b) => a - b);
    leave();
    if (ends[1] - ends[0] < LEAST_DRAG_PX) return;
    zoomTo(chart(), ...ends.map((end) => plot.posToVal(end, "x")));
  };
  over.onpointerleave = over.onpointercancel = host.onblur = leave;
  over.ondblclick = resetZoom;

  function move(direction, pans) {
    if (pans) return nudgeZoom(chart(), direction / 4, direction / 4);
    keyShare = Math.max(0, Math.min(keyShare + direction / KEY_STEPS, 1));
    point(keyShare * over.clientWidth, over.clientHeight / 2);
  }

  const zoomIn = () => {
    const centre = layer.firstChild ? keyShare : 0.5;
    nudgeZoom(chart(), centre / 2, (centre - 1) / 2);
    leave();
  };
  const keys = new Map([
    ["ArrowLeft", (event) => move(-1, event.shiftKey)],
    ["ArrowRight", (event) => move(1, event.shiftKey)],
    ["+", zoomIn],
    ["=", zoomIn],
    ["-", () => nudgeZoom(chart(), -0.5, 0.5)],
    ["0", resetZoom],
    ["Escape", leave],
  ]);
  host.onkeydown = (event) => {
    if (!keys.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys.get(event.key)(event);
  };
}
