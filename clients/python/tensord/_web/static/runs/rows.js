// The rows of the table of runs.
import { catalog } from "../shell/catalog.js";
import { runCheckbox, runLink } from "../shell/controls.js";
import { el, nameNode, setCells, setText } from "../shell/dom.js";
import { count } from "../shell/format.js";
import { isShown, tick } from "../shell/selection.js";
import * as state from "../shell/state.js";
import { groupCell, runCell } from "./cells.js";
import { columnOf } from "./columns.js";

export const isUnfolded = (group) => state.getAll("unfolded").includes(group.id);

export function headingCell(id) {
  const kind = el("small");
  const sort = () => {
    const descending = state.get("sort") === id && !state.get("descending");
    state.set({ sort: id, descending: descending ? 1 : "", page: "" });
  };
  const { label, numeric } = columnOf(id);
  const button = el("button", { onclick: sort, title: `Sort by ${label}` }, kind, nameNode(label));
  const node = el(numeric ? "th.number" : "th", { scope: "col" }, button);
  const update = () => {
    const direction = state.get("descending") ? "descending" : "ascending";
    node.ariaSort = state.get("sort") === id ? direction : null;
    setText(kind, columnOf(id).kind);
  };
  return { node, update };
}

/** The first cell of a row, which stays in view. */
const lead = (box, name) =>
  el("th", { scope: "row" }, el("div.lead", {}, el("label", {}, box), name));

export function runRow(name, columns) {
  const box = runCheckbox(name);
  const link = runLink(name, nameNode(name, "a"));
  const node = el("tr", {}, lead(box.node, link));
  const update = () => {
    box.update();
    const cells = columns().map((column) => runCell(catalog.runs.get(name), column));
    setCells(node, cells, { skip: 1 });
  };
  return { node, update };
}

/** `group()` gives the group as it is now. */
export function groupRow(group, columns) {
  const { id, label } = group();
  const names = () => group().runs.map((run) => run.name);
  const box = el("input", { type: "checkbox", "aria-label": label });
  box.onchange = () => tick(names(), box.checked);
  const size = el("span.muted");
  const fold = el("button.fold", {}, el("span", {}, nameNode(label), " ", size));
  fold.onclick = () => state.toggle("unfolded", id);
  const node = el("tr.group", {}, lead(box, fold));
  const update = () => {
    box.checked = names().every(isShown);
    box.indeterminate = !box.checked && names().some(isShown);
    fold.ariaExpanded = isUnfolded(group());
    setText(size, count(names().length, "run"));
    const cells = columns().map((column) => groupCell(group(), column));
    setCells(node, cells, { skip: 1 });
  };
  return { node, update };
}
