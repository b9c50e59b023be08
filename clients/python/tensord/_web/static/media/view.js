// The Media view: a card for each run's metric that is not a plain number.
import { catalog, isMedia, keysOf } from "../shell/catalog.js";
import { searchBox, switchBox, toolbar } from "../shell/controls.js";
import { el } from "../shell/dom.js";
import { filterKeys } from "../shell/filter.js";
import { cardGrid } from "../shell/grid.js";
import { selection } from "../shell/selection.js";
import { sidebar } from "../shell/sidebar.js";
import * as state from "../shell/state.js";
import { mediaCard } from "./card.js";

const HOW_TO =
  "The shown runs have no media. Give run.log a string, an array, or a tensord.Image, Audio, " +
  "Video, Table or Histogram, or use tensord.SummaryWriter.";

export function mount() {
  const runs = sidebar();
  const grid = cardGrid((pair) => mediaCard(...JSON.parse(pair)));
  const tools = toolbar(searchBox("media", "Filter media"), switchBox("plain", "Plain text"));

  function update() {
    const { shown } = selection();
    const keys = keysOf(shown, isMedia);
    const pairs = filterKeys(keys, state.get("media")).flatMap((key) =>
      shown
        .filter(({ metrics }) => metrics.has(key) && isMedia(metrics.get(key)))
        .map((run) => JSON.stringify([key, run.name])),
    );
    runs.update();
    tools.update();
    const why = !catalog.complete
      ? "Reading the runs…"
      : shown.length === 0
        ? "No run is shown. Tick one, or change the filter."
        : keys.length === 0
          ? HOW_TO
          : "Nothing matches the filter.";
    grid.show(pairs, why);
  }

  const node = el("div.split", {}, runs.node, el("div.content", {}, tools.node, grid.node));
  return { node, update, destroy: grid.destroy };
}
