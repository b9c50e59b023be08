// A frame that shows one value, in whichever way the server chose for it.
import { el } from "../shell/dom.js";
import { PALETTE } from "../shell/selection.js";
import { barsFigure } from "./bars.js";
import { heatmapFigure, pictureFigure } from "./grids.js";

function imageFigure({ url }, _, caption) {
  const node = el("img", { src: url, alt: "A logged image" });
  node.onerror = () => caption("These bytes are not a whole image.");
  node.onload = () => {
    caption(`${node.naturalWidth} × ${node.naturalHeight} pixels`);
    node.classList.toggle(
      "enlarged",
      node.naturalWidth < node.width && node.naturalHeight < node.height,
    );
  };
  return { node };
}

// Each takes the figure, a colour and a function that sets the caption.
const KINDS = {
  bars: barsFigure,
  heatmap: heatmapFigure,
  picture: pictureFigure,
  image: imageFigure,
  text: ({ text }) => ({ node: el("pre", { tabIndex: 0 }, text) }),
  note: ({ text }) => ({ node: el("p.muted", {}, text) }),
};

export function figureFrame() {
  const body = el("div.figure-body");
  const caption = el("figcaption");
  let part = null;
  let shown = "";

  function show(figure, colour = PALETTE[0]) {
    const next = JSON.stringify([figure, colour]);
    if (next === shown) return;
    shown = next;
    part?.destroy?.();
    caption.replaceChildren();
    part = KINDS[figure.kind](figure, colour, (...nodes) => caption.replaceChildren(...nodes));
    body.replaceChildren(part.node);
  }

  return {
    node: el("figure", {}, body, caption),
    show,
    note: (text) => show({ kind: "note", text }),
    destroy: () => part?.destroy?.(),
  };
}
