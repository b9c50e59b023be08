// A frame that shows one value, in whichever way the server chose for it.
import { PALETTE } from "../shell/colours.js";
import { el, nameNode } from "../shell/dom.js";
import { count, whole } from "../shell/format.js";
import { barsFigure } from "./bars.js";
import { FILE_KINDS } from "./files.js";
import { describeGrid, heatmapFigure, pictureFigure } from "./grids.js";
import { markdownFigure, textFigure } from "./markdown.js";
import { embeddingFigure, prFigure } from "./points.js";
import { tableFigure } from "./table.js";

function galleryFigure({ items, total }, frame) {
  const cells = items.map((item) => {
    const point = (text) => frame.point(text && `${item.caption} ${text}`);
    const { node } = KINDS[item.kind](item, { caption() {}, point });
    return el("li", {}, el("div.figure-body", {}, node), nameNode(item.caption));
  });
  const first = items[0] ?? {};
  const node = el("ul.gallery", { tabIndex: 0, "data-kind": first.kind }, ...cells);
  node.style.setProperty("--columns", Math.ceil(Math.sqrt(items.length)) || 1);
  const part = total > items.length ? `The first ${whole(items.length)} of ` : "";
  if (first.shape) {
    const nonfinite = items.reduce((sum, item) => sum + (item.nonfinite ?? 0), 0);
    frame.caption(part + count(total, "frame"), ...describeGrid({ ...first, nonfinite }));
  } else if (total !== 1) {
    frame.caption(count(total, { image: "image", audio: "sound" }[first.kind] ?? "file"));
  }
  return { node };
}

// Each takes the figure and its frame, and gives `{node, destroy?}`. The frame has the options of
// `show`, `caption(...facts)`, `point(text)` for what is under the pointer, and `kept`, an object
// that lasts from one figure to the next.
const KINDS = {
  ...FILE_KINDS,
  bars: barsFigure,
  heatmap: heatmapFigure,
  picture: pictureFigure,
  gallery: galleryFigure,
  table: tableFigure,
  pr: prFigure,
  embedding: embeddingFigure,
  markdown: markdownFigure,
  text: textFigure,
  note: ({ text }) => ({ node: el("p.muted", {}, text) }),
  busy: ({ text }) => ({ node: el("p.muted.busy", {}, el("progress"), text) }),
};

export function figureFrame() {
  const [body, facts, pointed] = [el("div.figure-body"), el("span.about"), el("span.pointed")];
  const frame = {
    kept: {},
    caption: (...given) =>
      facts.replaceChildren(...given.filter(Boolean).map((fact) => el("span", {}, fact))),
    point: (text) => pointed.replaceChildren(text || ""),
  };
  let part = null;
  let shown = "";

  /** The options are a `colour`, a `name` for files, `plain` for no Markdown, and `time`. */
  function show(figure, options = {}) {
    const next = JSON.stringify([figure, options]);
    if (next === shown) return;
    shown = next;
    part?.destroy?.();
    frame.caption();
    frame.point("");
    part = KINDS[figure.kind](figure, { ...frame, colour: PALETTE[0], ...options });
    body.replaceChildren(part.node);
  }

  return {
    node: el("figure", {}, body, el("figcaption", {}, facts, pointed)),
    show,
    note: (text) => show({ kind: "note", text }),
    busy: (text) => show({ kind: "busy", text }),
    destroy: () => part?.destroy?.(),
  };
}
