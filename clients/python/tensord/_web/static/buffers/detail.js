// One buffer: its facts, a histogram, a drawing of one row, and a table of rows.
import { figureFrame } from "../figures/figure.js";
import * as api from "../shell/api.js";
import { versionOf } from "../shell/catalog.js";
import { el, keyedList, setText } from "../shell/dom.js";
import { attr, bytes, count, moment, whole } from "../shell/format.js";
import * as state from "../shell/state.js";
import { kindOf } from "./list.js";
import { rowTable } from "./rows.js";

function factsOf(info) {
  const rows = info.kind !== "accumulator";
  return new Map(
    [
      ["Kind", kindOf(info)],
      [rows ? "Rows" : "Contributions", whole(info.size)],
      ["Ever added", info.total !== info.size && whole(info.total)],
      ["Capacity", rows && whole(info.capacity)],
      ["Row limit", info.max_rows !== null && whole(info.max_rows)],
      ["Memory", bytes(info.memory ?? info.bytes)],
      ["Disk", info.disk > 0 && bytes(info.disk)],
      ["Kept on disk", info.persist ? "yes" : "no"],
      ["Created", moment(info.created)],
      ["Updated", moment(info.updated)],
      ...Object.entries(info.attrs).map(([key, value]) => [`attr ${key}`, attr(value)]),
    ].filter(([, text]) => text !== false),
  );
}

/** The URL's, else a metric's value, else the first that is more than one number. */
function chosenColumn({ columns, info }) {
  const asked = parseInt(state.get("column"));
  if (asked in columns) return asked;
  return info.kind === "metric"
    ? 3
    : Math.max(
        0,
        columns.findIndex((column) => !column.scalar),
      );
}

function panel(route, titleOf) {
  const frame = figureFrame();
  const title = el("h2");
  const show = (data) => {
    setText(title, titleOf(data));
    frame.show(data.figure);
  };
  const want = api.resource(route, show, (error) => frame.note(error.message));
  const node = el("section.card", { hidden: true }, el("div.card-head", {}, title), frame.node);
  const update = (wanted, query) => {
    node.hidden = !wanted;
    if (wanted) want(query, versionOf(query.name));
  };
  return { node, update, destroy: frame.destroy };
}

export function bufferDetail(name) {
  let page = null;
  let facts = new Map();
  const [back, spec, problem] = [
    el("a", {}, "Buffers"),
    el("p.code.spec"),
    el("p.note", { hidden: true }),
  ];
  const factList = el("dl.facts");
  const showFacts = keyedList(factList, (label) => {
    const value = el("dd");
    return {
      node: el("div", {}, el("dt", {}, label), value),
      update: () => setText(value, facts.get(label)),
    };
  });
  const select = el("select", {
    onchange: () => state.set({ column: select.value }),
    "aria-label": "Field",
  });
  const showOptions = keyedList(select, (value) => {
    const node = el("option", { value });
    return { node, update: () => setText(node, page.columns[value].label) };
  });
  const fields = el("div.toolbar", {}, el("label", {}, "Field", select));
  const histogram = panel("histogram", ({ rows }) =>
    rows !== null && rows < page.info.size * 0.9
      ? `Histogram of the newest ${count(rows, "row")}`
      : "Histogram",
  );
  const drawing = panel("row", ({ position }) =>
    page.info.op ? "Value" : `Row ${whole(position)}`,
  );
  const table = rowTable();
  const panels = el("div.panels", {}, histogram.node, drawing.node);
  const body = el("div", { hidden: true }, spec, factList, fields, panels, table.node);

  function draw() {
    const column = chosenColumn(page);
    const { real, scalar } = page.columns[column];
    facts = factsOf(page.info);
    showFacts([...facts.keys()]);
    setText(spec, page.info.spec);
    showOptions([...page.columns.keys()]);
    select.value = column;
    fields.hidden = page.columns.length === 1 || page.info.size === 0;
    const readable = page.rows.length > 0;
    histogram.update(real && (page.info.op ? readable && !scalar : page.info.size > 0), {
      name,
      column,
    });
    drawing.update(readable && !(real && scalar), { name, column, at: state.get("row") || null });
    table.show(page);
  }

  function settle(latest, message = "") {
    page = latest;
    setText(problem, message);
    body.hidden = page === null;
    problem.hidden = !body.hidden;
    if (page) draw();
  }

  const want = api.resource(
    "rows",
    (data) => settle(data),
    (error) => settle(null, error.message),
  );

  function update() {
    back.href = state.link({ buffer: "", at: "", row: "", column: "" });
    want({ name, at: state.get("at") || null }, versionOf(name));
    if (page) draw();
  }

  const node = el(
    "div.content.detail",
    {},
    el("h2.trail", {}, back, el("span", {}, name)),
    problem,
    body,
  );
  return { node, update, destroy: () => [histogram, drawing].forEach((each) => each.destroy()) };
}
