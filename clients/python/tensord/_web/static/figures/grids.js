// A matrix as a heatmap, and an array of pixels as a picture.
import { el } from "../shell/dom.js";
import { clamp, number, whole } from "../shell/format.js";
import { distinctly, followPointer } from "./axes.js";

// Samples of the viridis colour map, which keeps its order in grey and to colour-blind eyes.
const RAMP = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
const NOT_FINITE = [255, 70, 70];

const decode = (data) => Uint8ClampedArray.from(atob(data), (letter) => letter.charCodeAt(0));

function colourAt(share) {
  const at = share * (RAMP.length - 1);
  const below = Math.min(Math.floor(at), RAMP.length - 2);
  return RAMP[below].map(
    (level, channel) => level + (RAMP[below + 1][channel] - level) * (at - below),
  );
}

function canvasOf(pixels, { width, height, shape }) {
  const canvas = el("canvas.grid", {
    width,
    height,
    role: "img",
    "aria-label": shape.join(" by "),
  });
  canvas.getContext("2d").putImageData(new ImageData(pixels, width, height), 0, 0);
  canvas.style.setProperty("--aspect", clamp(shape[1] / shape[0], 1 / 8, 8));
  return canvas;
}

function scaleOf(range) {
  const [least, most] = distinctly(...range);
  const ramp = el("span.ramp");
  ramp.style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  return el("span.scale", {}, least, ramp, most);
}

/** The facts for a caption. */
export function describeGrid({ kind, shape, strides, range, nonfinite }) {
  const block = strides.join(" × ");
  return [
    shape.join(" × "),
    range && scaleOf(range),
    nonfinite && `${whole(nonfinite)} not finite, in red`,
    strides.some((stride) => stride > 1) &&
      (kind === "heatmap" ? `Each cell is the extreme of ${block}` : `One in ${block} shown`),
  ];
}

export function pictureFigure(figure, frame) {
  frame.caption(...describeGrid(figure));
  return { node: canvasOf(decode(figure.data), figure) };
}

export function heatmapFigure(figure, frame) {
  const { width, height, shape, strides } = figure;
  const [least, most] = figure.range ?? [0, 0];
  const cells = new Float64Array(decode(figure.data).buffer);
  const pixels = new Uint8ClampedArray(cells.length * 4).fill(255);
  cells.forEach((cell, index) => {
    // Halves keep the width of the range finite.
    const share = (cell / 2 - least / 2) / (most / 2 - least / 2) || 0;
    pixels.set(Number.isFinite(cell) ? colourAt(share) : NOT_FINITE, index * 4);
  });
  const canvas = canvasOf(pixels, figure);
  followPointer(canvas, frame, (event) => {
    const cell = (offset, extent, count) =>
      clamp(Math.floor((offset / extent) * count), 0, count - 1);
    const row = cell(event.offsetY, canvas.clientHeight, height);
    const column = cell(event.offsetX, canvas.clientWidth, width);
    const where = [row, column].map((index, axis) => {
      const [start, stride] = [index * strides[axis], strides[axis]];
      return stride > 1 ? `${start}:${Math.min(start + stride, shape[axis])}` : start;
    });
    return `[${where.join(", ")}]: ${number(cells[row * width + column], 6)}`;
  });
  frame.caption(...describeGrid(figure));
  return { node: canvas };
}
