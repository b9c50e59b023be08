// The page for one run: how it began and ended, its settings, its results and its machine.
import { curveCard } from "../charts/card.js";
import { catalog, isCurve, isSystem, keysOf } from "../shell/catalog.js";
import { el, keyedList, nameNode, setCells, setText, trail } from "../shell/dom.js";
import { duration, exact, moment, naturally, rounded, whole } from "../shell/format.js";
import { cardGrid } from "../shell/grid.js";
import * as state from "../shell/state.js";
import { statusClass } from "./cells.js";

const MOST_ROWS = 500;
const NO_SYSTEM_METRICS = "To see its use of the machine here, open a run with system=True.";

/** `rowsOf(run)` gives a Map from each row's name to its cells. With no rows it is hidden. */
function panel(title, headings, rowsOf) {
  let rows;
  const [body, rest] = [el("tbody"), el("span.muted")];
  const head = el("tr", {}, ...headings.map((text) => el("th.number", { scope: "col" }, text)));
  const table = el("table.pairs", {}, el("thead", { hidden: !headings.length }, head), body);
  const top = el("div.toolbar", {}, el("h2", {}, title), rest);
  const node = el("section.panel", { "aria-label": title }, top, el("div.scroller", {}, table));
  const showRows = keyedList(body, (name) => {
    const row = el("tr", {}, el("th", { scope: "row" }, nameNode(name)));
    return { node: row, update: () => setCells(row, rows.get(name), { skip: 1 }) };
  });
  const update = (run) => {
    rows = rowsOf(run);
    node.hidden = rows.size === 0;
    showRows([...rows.keys()].slice(0, MOST_ROWS));
    setText(rest, rows.size > MOST_ROWS ? `the first ${MOST_ROWS} of ${whole(rows.size)}` : "");
  };
  return { node, update };
}

/** Leaves out the pairs whose value is not known. */
const textRows = (pairs) =>
  new Map(
    pairs
      .filter(([, value]) => value !== null && value !== undefined)
      .map(([name, value]) => [name, [{ text: exact(value), title: "" }]]),
  );

const settings = (run) =>
  textRows([...run.attrs].filter(([key]) => key !== "status").sort(([a], [b]) => naturally(a, b)));

function origin(run) {
  const { host, pid, command, commit, start = null, end = null } = run.origin ?? {};
  const steps = [...new Set(run.resumes?.map(({ step }) => whole(step)))];
  return textRows([
    ["Started", moment(start ?? run.created)],
    ["Ended", end && moment(end)],
    ["Took", start && end && duration(end - start)],
    ["Updated", moment(run.updated)],
    ["Host", host],
    ["Process", pid],
    ["Command", command],
    ["Commit", commit],
    ["Resumed at step", steps.join("; ") || null],
  ]);
}

function results(run) {
  const cell = (value, text) =>
    value === null ? { text: "" } : { text: text(value), title: value, className: "number" };
  const cellsOf = ({ last, min, max, step }) => [
    ...[last, min, max].map((value) => cell(value, rounded)),
    cell(step, whole),
  ];
  const keys = keysOf([run], isCurve).filter((key) => !isSystem(key));
  return new Map(keys.map((key) => [key, cellsOf(run.metrics.get(key))]));
}

const errorText = ({ type, message, worker }) =>
  [type, message].filter(Boolean).join(": ") + (worker ? ` (worker ${worker})` : "");

/** By time, since a machine is sampled by the clock and not by the step. */
function machineCard(key) {
  const spec = { title: key, keys: [key], axis: "elapsed", summary: "last" };
  return curveCard(key, () => spec, new Set());
}

export function runPage(name) {
  const [back, status, note] = [el("a", {}, "Runs"), el("span"), el("p.note")];
  const error = el("pre.error", { role: "note", "aria-label": "Error", dir: "auto" });
  const [charts, media] = [el("a.button", {}, "Its charts"), el("a.button", {}, "Its media")];
  const panels = [
    panel("Settings", [], settings),
    panel("Results", ["", "Last", "Lowest", "Highest", "Step"], results),
    panel("Origin", [], origin),
  ];
  const machine = cardGrid(machineCard);
  const body = el(
    "div",
    {},
    el("div.toolbar", {}, status, el("div.push", {}, charts, media)),
    error,
    el("div.panels", {}, ...panels.map((each) => each.node)),
    machine.node,
  );

  function update() {
    const run = catalog.runs.get(name);
    back.href = state.link({ open: "" });
    body.hidden = !run;
    note.hidden = Boolean(run);
    setText(note, catalog.complete ? "There is no such run." : "Reading the runs…");
    machine.show(keysOf(run ? [run] : [], isCurve).filter(isSystem), NO_SYSTEM_METRICS);
    if (!run) return;
    const alone = { open: "", filter: "", group: [], picked: 1, run: name };
    charts.href = state.link({ ...alone, view: "" });
    media.href = state.link({ ...alone, view: "media" });
    setText(status, exact(run.status ?? ""));
    status.className = statusClass(status.textContent);
    error.hidden = !run.error;
    setText(error, run.error ? errorText(run.error) : "");
    for (const each of panels) each.update(run);
  }

  return {
    node: el("div.content.detail.run-page", {}, trail(back, name), note, body),
    update,
    destroy: machine.destroy,
  };
}
