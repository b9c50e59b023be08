// A matrix as a heatmap, and an array of pixels as a picture.
import { el } from "../shell/dom.js";
import { number } from "../shell/format.js";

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
  canvas.style.setProperty("--aspect", Math.max(1 / 8, Math.min(shape[1] / shape[0], 8)));
  return canvas;
}

function describe({ shape, strides }) {
  const thinned = strides.some((stride) => stride > 1);
  return shape.join(" × ") + (thinned ? `, one in ${strides.join(" × ")} shown` : "");
}

export function pictureFigure(figure, _, caption) {
  caption(describe(figure));
  return { node: canvasOf(decode(figure.data), figure) };
}

export function heatmapFigure(figure, _, caption) {
  const { width, height, strides } = figure;
  const cells = new Float64Array(decode(figure.data).buffer);
  const finite = cells.filter(Number.isFinite);
  const least = finite.reduce((a, b) => Math.min(a, b), Infinity);
  const most = finite.reduce((a, b) => Math.max(a, b), -Infinity);
  const pixels = new Uint8ClampedArray(cells.length * 4).fill(255);
  cells.forEach((cell, index) => {
    // Halves keep the width of the range finite.
    const share = (cell / 2 - least / 2) / (most / 2 - least / 2) || 0;
    pixels.set(Number.isFinite(cell) ? colourAt(share) : NOT_FINITE, index * 4);
  });
  const canvas = canvasOf(pixels, figure);
  const ramp = el("span.ramp");
  ramp.style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  const scale = finite.length ? [" · ", number(least), ramp, number(most)] : [];
  const rest = () =>
    caption(describe(figure), ...scale, finite.length < cells.length ? " · red is not finite" : "");
  canvas.onpointerleave = rest;
  canvas.onpointermove = (event) => {
    const cell = (offset, extent, count) =>
      Math.max(0, Math.min(Math.floor((offset / extent) * count), count - 1));
    const row = cell(event.offsetY, canvas.clientHeight, height);
    const column = cell(event.offsetX, canvas.clientWidth, width);
    caption(
      `[${row * strides[0]}, ${column * strides[1]}]: ${number(cells[row * width + column], 6)}`,
    );
  };
  rest();
  return { node: canvas };
}
