// A chart as a picture, or as a table. The page loads this only when it is asked for one.
import { download, downloadCsv } from "../../shell/csv.js";
import { el } from "../../shell/dom.js";
import { number } from "../../shell/format.js";
import { groupKeys } from "../../shell/groups.js";
import { CurvePlot } from "../plot.js";
import { metricOf } from "../zoom.js";

const [WIDTH, PLOT_HEIGHT, MARGIN, ROW, SAMPLE] = [1000, 480, 20, 20, 30];

const nameOf = (axis) => metricOf(axis) ?? axis;

function writeTable(title, { lines, axis, xRange }) {
  const grouped = groupKeys().length > 0;
  const parts = ["worker", "element"].filter((part) => lines.some((l) => l.source[part] !== null));
  const figures = ["mean", "min", "max", ...(grouped ? ["std"] : []), "count", "nonfinite"];
  const rows = lines.flatMap(({ source, owner, x }) => {
    const whose = [...(owner.values ?? [owner.name]), source.key, ...parts.map((p) => source[p])];
    return x
      .map((_, index) => [...whose, ...["x", "end", ...figures].map((name) => source[name][index])])
      .filter((_, index) => x[index] >= xRange[0] && x[index] <= xRange[1]);
  });
  const owners = grouped ? groupKeys() : ["run"];
  const ends = [nameOf(axis), `last ${nameOf(axis)}`];
  downloadCsv(`${title}.csv`, [[...owners, "metric", ...parts, ...ends, ...figures], ...rows]);
}

/** Breaks a text into rows that fit. */
function wrapped(context, text, width) {
  const rows = [""];
  for (const letter of text) {
    if (context.measureText(rows.at(-1) + letter).width > width) rows.push("");
    rows[rows.length - 1] += letter;
  }
  return rows;
}

/** Draws the title, the plot and the legend, and gives the height that it took. */
function compose(context, title, chart, plotted) {
  const style = getComputedStyle(document.body);
  const room = WIDTH - 2 * MARGIN;
  let top = MARGIN;
  const write = (text, left, width) => {
    context.direction = el("p", { dir: "auto" }, text).matches(":dir(rtl)") ? "rtl" : "ltr";
    const rows = wrapped(context, text, width);
    rows.forEach((row, index) => context.fillText(row, left, top + ROW * (index + 0.5)));
    return rows.length * ROW;
  };
  Object.assign(context, { fillStyle: style.color, textAlign: "left", textBaseline: "middle" });
  context.font = `bold 16px ${style.fontFamily}`;
  top += write(title, MARGIN, room);
  context.drawImage(plotted, MARGIN, top, room, PLOT_HEIGHT);
  top += PLOT_HEIGHT;
  context.font = `13px ${style.fontFamily}`;
  context.textAlign = "center";
  top += write(nameOf(chart.axis), WIDTH / 2, room) + ROW / 2;
  context.textAlign = "left";

  const texts = chart.lines.map(({ label, last }) => `${label}: ${number(last)}`);
  const widest = Math.max(0, ...texts.map((text) => context.measureText(text).width));
  const columns = Math.max(1, Math.floor(room / (widest + SAMPLE + MARGIN)));
  chart.lines.forEach(({ colour, dash }, index) => {
    const left = MARGIN + (room / columns) * (index % columns);
    Object.assign(context, { strokeStyle: colour, lineWidth: 3 });
    context.setLineDash(dash);
    context.stroke(new Path2D(`M${left},${top + ROW / 2}h${SAMPLE - 8}`));
    const height = write(texts[index], left + SAMPLE, room / columns - SAMPLE);
    if ((index + 1) % columns === 0 || index === texts.length - 1) top += height;
  });
  return top + MARGIN;
}

async function writePicture(title, chart) {
  const host = document.body.appendChild(el("div.card.offstage"));
  Object.assign(host.style, { width: `${WIDTH - 2 * MARGIN}px`, height: `${PLOT_HEIGHT}px` });
  const curves = new CurvePlot(host);
  curves.show(chart);
  await new Promise(requestAnimationFrame);
  const canvas = el("canvas");
  const context = canvas.getContext("2d");
  const draw = () => compose(context, title, chart, curves.plot.ctx.canvas);
  // The first drawing only finds the height.
  const height = draw();
  Object.assign(canvas, { width: WIDTH * devicePixelRatio, height: height * devicePixelRatio });
  context.scale(devicePixelRatio, devicePixelRatio);
  context.fillStyle = getComputedStyle(host).backgroundColor;
  context.fillRect(0, 0, WIDTH, height);
  draw();
  curves.destroy();
  host.remove();
  download(`${title}.png`, await new Promise((resolve) => canvas.toBlob(resolve)));
}

/** Each asks for so many `points` a line, and `write(title, chart)` saves them. */
export const FORMATS = {
  PNG: { points: WIDTH / 2, write: writePicture },
  CSV: { points: 10_000, write: writeTable },
};
