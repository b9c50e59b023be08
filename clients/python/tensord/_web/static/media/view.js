// The Media view: a card for each run's metric that is not a plain number.
import { isMedia, keysOf } from "../shell/catalog.js";
import { searchBox, toolbar } from "../shell/controls.js";
import { el } from "../shell/dom.js";
import { filterKeys } from "../shell/filter.js";
import { cardGrid } from "../shell/grid.js";
import { selection } from "../shell/selection.js";
import { sidebar } from "../shell/sidebar.js";
import * as state from "../shell/state.js";
import { mediaCard } from "./card.js";

const HOW_TO =
  "The shown runs have no text, images or histograms. Log them with add_text, add_image and " +
  "add_histogram of tensord.SummaryWriter, or give run.log a string or an array.";

export function mount() {
  const runs = sidebar();
  const grid = cardGrid((pair) => mediaCard(...JSON.parse(pair)));
  const tools = toolbar(searchBox("media", "Filter media"));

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
    grid.show(pairs, keys.length ? "Nothing matches the filter." : HOW_TO);
  }

  const node = el("div.split", {}, runs.node, el("div.content", {}, tools.node, grid.node));
  return { node, update, destroy: grid.destroy };
}
