// What differs between the ticked runs: a column for each run, and a row for each difference.
import { attrKeys, isSystem } from "../shell/catalog.js";
import { runLink } from "../shell/controls.js";
import { el, keyedList, nameNode, scrollingTable, setCells, setText } from "../shell/dom.js";
import { count, exact, joined, telling } from "../shell/format.js";
import { runCell } from "../runs/cells.js";
import { attrColumn, COMMIT, metricColumn, metricKeys, STATUS, titleOf } from "../runs/columns.js";

const MOST_ROWS = 100;

function cellsOf(runs, column) {
  if (column === STATUS) return runs.map((run) => runCell(run, column));
  const values = runs.map(column.valueOf);
  const text = telling(column.text, values);
  return values.map((value) =>
    value === null
      ? { text: "none", className: "muted" }
      : { text: text(value), title: exact(value) },
  );
}

export function differences() {
  let runs = [];
  let columns = new Map();
  const [names, body, summary] = [el("tr"), el("tbody"), el("span.muted")];
  const table = scrollingTable("differences", names, body);
  const showNames = keyedList(names, (name) => {
    if (name === null) return { node: el("th") };
    const link = runLink(name, nameNode(name, "a"));
    return { node: el("th", { scope: "col" }, link) };
  });
  const showRows = keyedList(body, (key) => {
    const node = el("tr", {}, el("th", { scope: "row" }, nameNode(titleOf(columns.get(key)))));
    return { node, update: () => setCells(node, cellsOf(runs, columns.get(key)), { skip: 1 }) };
  });

  function show(ticked) {
    runs = ticked;
    const { differing, shared } = attrKeys(runs);
    const metrics = metricKeys(runs).filter((key) => !isSystem(key));
    const all = [...differing.map(attrColumn), COMMIT, STATUS, ...metrics.map(metricColumn)].filter(
      (column) => new Set(runs.map((run) => JSON.stringify(column.valueOf(run)))).size > 1,
    );
    columns = new Map(all.slice(0, MOST_ROWS).map((column) => [column.kind + column.id, column]));
    showNames([null, ...runs.map((run) => run.name)]);
    showRows([...columns.keys()]);
    table.hidden = all.length === 0;
    const remarks = [
      `${count(runs.length, "ticked run")}, with ${count(shared.length, "attr")} in common`,
      all.length > MOST_ROWS && `${count(all.length - MOST_ROWS, "more row")} left out`,
    ];
    setText(summary, runs.length < 2 ? "Tick two runs or more." : joined(remarks));
  }

  const head = el("div.toolbar", {}, el("h2", {}, "What differs"), summary);
  return { node: el("section.panel", {}, head, table), show };
}
