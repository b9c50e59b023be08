// What the scatter plot and the parallel coordinates share.
import { download, downloadCsv } from "../shell/csv.js";
import { el, nameNode } from "../shell/dom.js";
import { clamp } from "../shell/format.js";
import { currentTheme } from "../shell/theme.js";
import { runRecords } from "../runs/cells.js";
import { NAME } from "../runs/columns.js";

const SVG = "http://www.w3.org/2000/svg";
const LEAST_DRAG_PIXELS = 4;

export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}

/** Sets the style's variables, by which the style sheet places and colours a node. */
export function styled(node, variables) {
  for (const [key, value] of Object.entries(variables)) node.style.setProperty(`--${key}`, value);
  return node;
}

export const tickNodes = (scale) =>
  scale.ticks.map(({ at, text }) => styled(el("span.tick", {}, nameNode(text)), { at }));

/** Makes `node` a run's dot or line. Its colour is that of its result. */
export function mark(node, run, { result, isLit }) {
  node.dataset.run = run.name;
  node.classList.add("mark", isLit(run) ? "lit" : "faded");
  node.classList.toggle("stray", result.isStray(run));
  return styled(node, { result: result.at(run) });
}

export function describe(run, scales) {
  const lines = scales.map(({ column }) => {
    const value = column.valueOf(run);
    return `${column.label}: ${value === null ? "none" : column.text(value)}`;
  });
  return [run.name, ...lines].join("\n");
}

/** `moved` and `ended` get the `x` and `y` ranges that a drag spans, from 0 to 1, with y upwards. */
export function onDrag(node, moved, ended) {
  let start = null;
  const isDragging = (event) => node.hasPointerCapture(event.pointerId);

  function ranges(event) {
    const { left, bottom, width, height } = node.getBoundingClientRect();
    const span = (share) => [start, event].map(share).map((at) => clamp(at, 0, 1));
    const x = span(({ clientX }) => (clientX - left) / width);
    const y = span(({ clientY }) => (bottom - clientY) / height);
    return { x: x.sort((a, b) => a - b), y: y.sort((a, b) => a - b) };
  }

  node.onpointerdown = (event) => (start = event.button === 0 ? event : null);
  node.onpointermove = (event) => {
    if (start === null || !event.buttons) return;
    const pixels = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
    // Not sooner, or a click would not reach the link under it.
    if (pixels >= LEAST_DRAG_PIXELS) node.setPointerCapture(event.pointerId);
    if (isDragging(event)) moved(ranges(event));
  };
  node.onpointerup = (event) => {
    if (start && isDragging(event)) ended(ranges(event));
    start = null;
  };
  node.onpointercancel = () => {
    start = null;
    moved(null);
  };
}

/** The browser draws it, from a copy with the page's styles inside an image. */
async function picture(node) {
  const { offsetWidth: width, offsetHeight: height } = node;
  const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules]);
  const copy = node.cloneNode(true);
  const { font, color, backgroundColor } = getComputedStyle(node);
  const colorScheme = currentTheme();
  Object.assign(copy.style, { font, color, backgroundColor, colorScheme, width: `${width}px` });
  const style = svg("style", {}, rules.map((rule) => rule.cssText).join(""));
  const page = svg("svg", { width, height }, style, svg("foreignObject", { width, height }, copy));
  const text = new XMLSerializer().serializeToString(page);
  const image = el("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const canvas = el("canvas", { width: width * 2, height: height * 2 });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

/** `drawn()` gives the `runs` and `scales` that `plot` shows. */
export function plotCard(title, control, plot, drawn) {
  const savePng = async () => download(`${title}.png`, await picture(plot));
  const saveCsv = () => {
    const { runs, scales } = drawn();
    downloadCsv(`${title}.csv`, runRecords(runs, [NAME, ...scales.map(({ column }) => column)]));
  };
  const button = (text, onclick) =>
    el("button", { onclick, "aria-label": `${title} as ${text}` }, text);
  const saves = el("div.segments", {}, button("PNG", savePng), button("CSV", saveCsv));
  const head = el("div.toolbar", {}, el("h2", {}, title), control.node, el("div.push", {}, saves));
  return el("section.panel", {}, head, el("div.sideways", {}, plot));
}
