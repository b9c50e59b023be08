// The Runs view: the table, or the one run that the URL names.
import { el, keyedList } from "../shell/dom.js";
import * as state from "../shell/state.js";
import { runPage } from "./page.js";
import { runTable } from "./table.js";

export function mount() {
  const node = el("div");
  const show = keyedList(node, (name) => (name ? runPage(name) : runTable()));
  return { node, update: () => show([state.openRun()]), destroy: () => show([]) };
}
