// The Runs view: a table that sorts and filters, and picks runs to compare.
import { catalog } from "../shell/catalog.js";
import { choice, runCheckbox, runSearchBox, searchBox, toolbar } from "../shell/controls.js";
import { el, keyedList, setCells, setText } from "../shell/dom.js";
import { count, whole } from "../shell/format.js";
import { describeSelection, pick, selection, SHOWN_BY_DEFAULT } from "../shell/selection.js";
import * as state from "../shell/state.js";
import { columnsOf, NAME, sortedBy } from "./columns.js";

const PAGE = 50;
const VALUES = [
  ["", "Last"],
  ["min", "Lowest"],
  ["max", "Highest"],
];

function heading(column) {
  const group = el("small");
  const sort = () => {
    const descending = state.get("sort") === column().id && !state.get("descending");
    state.set({ sort: column().id, descending: descending ? 1 : "", page: "" });
  };
  const { label, numeric } = column();
  const button = el(
    "button",
    { onclick: sort, title: `Sort by ${label}` },
    group,
    el("span.name", {}, label),
  );
  const node = el(numeric ? "th.number" : "th", { scope: "col" }, button);
  const update = () => {
    const direction = state.get("descending") ? "descending" : "ascending";
    node.ariaSort = state.get("sort") === column().id ? direction : null;
    setText(group, column().group);
  };
  return { node, update };
}

function cell(run, column) {
  const value = column.valueOf(run) ?? null;
  const text = value === null ? "" : column.text(value);
  if (column.id === "status")
    return { text, className: `status ${/^\w*$/.test(text) ? `is-${text}` : ""}` };
  if (column.id === "updated") return { text, className: "muted" };
  return column.numeric ? { text, title: value ?? "", className: "number" } : { text };
}

function runRow(name, columns) {
  const box = runCheckbox(name);
  const label = el("label", { title: name }, box.node, el("span.name", {}, name));
  const node = el("tr", {}, el("th", { scope: "row" }, label));
  const update = () => {
    box.update();
    setCells(
      node,
      columns().map((column) => cell(catalog.runs.get(name), column)),
      { skip: 1 },
    );
  };
  return { node, update };
}

export function mount() {
  let columns = [];
  let runs = [];
  let page = 0;
  const summary = el("span.muted");
  const compare = el("a.button.primary");
  const tickTop = () => pick(runs.slice(0, SHOWN_BY_DEFAULT).map((run) => run.name));
  const ticks = el(
    "div.segments",
    {},
    el("button", { onclick: tickTop }, `Tick top ${SHOWN_BY_DEFAULT}`),
    el("button", { onclick: () => pick([]) }, "Untick all"),
  );
  const tools = toolbar(
    runSearchBox(),
    searchBox("columns", "Filter columns"),
    choice("value", "Value", VALUES),
    { node: summary },
    { node: el("div.push", {}, ticks, compare) },
  );
  const [head, body, place] = [el("tr"), el("tbody"), el("span.muted")];
  const columnOf = (id) => [NAME, ...columns].find((column) => column.id === id);
  const showHeadings = keyedList(head, (id) => heading(() => columnOf(id)));
  const showRows = keyedList(body, (name) => runRow(name, () => columns));
  const turn = (by) => () => state.set({ page: page + by || "" });
  const previous = el("button", { onclick: turn(-1) }, "Previous");
  const next = el("button", { onclick: turn(1) }, "Next");

  function update() {
    const { matching, shown } = selection();
    const which = ["min", "max"].includes(state.get("value")) ? state.get("value") : "last";
    const found = columnsOf(matching, state.get("columns"), which);
    columns = found.columns;
    const sorter = columnOf(state.get("sort"));
    runs = sorter ? sortedBy(matching, sorter, state.get("descending") ? -1 : 1) : matching;
    const pages = Math.ceil(runs.length / PAGE);
    page = Math.max(0, Math.min(parseInt(state.get("page")) || 0, pages - 1));
    tools.update();
    showHeadings([NAME, ...columns].map((column) => column.id));
    showRows(runs.slice(page * PAGE, (page + 1) * PAGE).map((run) => run.name));
    const more = found.leftOut ? ` · filter to see ${count(found.leftOut, "more column")}` : "";
    setText(summary, describeSelection() + more);
    setText(compare, `Compare ${count(shown.length, "run")}`);
    compare.href = state.link({ view: "" });
    setText(place, `Page ${whole(page + 1)} of ${whole(pages)}`);
    previous.disabled = page === 0;
    next.disabled = page >= pages - 1;
    pager.hidden = pages <= 1;
  }

  const table = el("div.scroller", {}, el("table.runs", {}, el("thead", {}, head), body));
  const pager = el("div.pager", {}, previous, place, next);
  return { node: el("div.content.fill", {}, tools.node, table, pager), update };
}
