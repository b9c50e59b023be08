// Figures of points: a curve of precision against recall, and an embedding.
import { padded } from "../charts/axes.js";
import { PALETTE } from "../shell/colours.js";
import { count, naturally, number, whole } from "../shell/format.js";
import { el, nameNode, swatch } from "../shell/dom.js";
import { axesFigure } from "./axes.js";

/** A `read` for axes, which describes the point that is nearest on the screen. */
const nearest = (xs, ys, describe) => (x, y, place) => {
  const [left, top] = place(x, y);
  const distances = xs.map((_, at) => {
    const [a, b] = place(xs[at], ys[at]);
    return Math.hypot(a - left, b - top);
  });
  const best = distances.reduce((a, distance, at) => (distance < distances[a] ? at : a), 0);
  return xs.length ? describe(best) : "";
};

function dot(context, [x, y]) {
  context.beginPath();
  context.arc(x, y, 2 * devicePixelRatio, 0, 2 * Math.PI);
  context.fill();
}

export function prFigure({ precision, recall, threshold, tp, fp, fn }, frame) {
  const average = recall.reduce(
    (sum, each, at) => sum + (each - (recall[at + 1] ?? 0)) * precision[at],
    0,
  );
  const read = nearest(recall, precision, (at) =>
    Object.entries({ threshold, precision, recall, TP: tp, FP: fp, FN: fn })
      .map(([name, column]) => `${name} ${number(column[at], 3)}`)
      .join(" · "),
  );
  function draw(context, place) {
    const points = recall.map((each, at) => place(each, precision[at]));
    context.lineWidth = 1.5 * devicePixelRatio;
    context.beginPath();
    for (const point of points) context.lineTo(...point);
    context.stroke();
    for (const end of [...points.slice(0, 1), ...points.slice(-1)]) dot(context, end);
  }
  frame.caption(`Average precision ${number(average, 3)}`);
  const [x, y] = ["Recall", "Precision"].map((label) => ({ label, range: [-0.02, 1.02] }));
  return axesFigure({ label: "Precision against recall", x, y, draw, read }, frame);
}

export function embeddingFigure({ x: xs, y: ys, indices, labels, shape }, frame) {
  const firsts = [...new Set(labels.map(([first]) => first ?? ""))].sort(naturally);
  const classes = firsts.length > 1 && firsts.length <= PALETTE.length ? firsts : [];
  const read = nearest(xs, ys, (at) => `[${indices[at]}] ${labels[at].join(" · ")}`);
  function draw(context, place) {
    context.globalAlpha = 0.75;
    xs.forEach((_, at) => {
      context.fillStyle = PALETTE[classes.indexOf(labels[at][0])] ?? frame.colour;
      dot(context, place(xs[at], ys[at]));
    });
  }
  const key = classes.map((name, at) => el("span", {}, swatch(PALETTE[at]), nameNode(name)));
  frame.caption(
    (xs.length < shape[0] ? `${whole(xs.length)} of ` : "") + count(shape[0], "point"),
    `Principal components of ${count(shape[1], "dimension")}`,
    key.length && el("span.classes", {}, ...key),
  );
  const [x, y] = [xs, ys].map((all) => ({
    range: padded(Math.min(...all), Math.max(...all), 0.05),
  }));
  return axesFigure({ label: count(xs.length, "point"), x, y, draw, read }, frame);
}
