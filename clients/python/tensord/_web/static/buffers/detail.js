// One buffer: its facts, a histogram, a drawing of one row, and a table of rows.
import { figureFrame } from "../figures/figure.js";
import * as api from "../shell/api.js";
import { versionOf } from "../shell/catalog.js";
import { el, keyedList, nameNode, setText, trail } from "../shell/dom.js";
import { attr, bytes, moment, whole } from "../shell/format.js";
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

function panel() {
  const frame = figureFrame();
  const title = el("div.titles");
  const node = el("section.card", { hidden: true }, el("div.card-head", {}, title), frame.node);
  /** No `text` hides it. */
  const entitle = (text, field = "") => {
    node.hidden = !text;
    title.replaceChildren(el("h2", {}, text || "", field && " of ", nameNode(field)));
  };
  return { ...frame, node, entitle };
}

/** A histogram of all rows may take a while, so it has a request of its own. */
function rowsHistogram(name, frame) {
  let wanted = null;
  const want = api.resource(
    "histogram",
    ({ figure }, { column }) => column === wanted.column && frame.show(figure, wanted),
    (error) => frame.note(error.message),
  );
  let changes = 0;
  return (column, time) => {
    if (column !== wanted?.column) {
      changes++;
      frame.busy("Counting…");
    }
    wanted = { column, time };
    want({ name, column }, [versionOf(name), changes]);
  };
}

export function bufferDetail(name) {
  let page = null;
  let facts = new Map();
  const [back, spec, problem] = [
    el("a", {}, "Buffers"),
    el("p.code.spec"),
    el("p.note", {}, "Reading…"),
  ];
  const factList = el("dl.facts");
  const showFacts = keyedList(factList, (label) => {
    const value = el("dd", { dir: "auto" });
    return {
      node: el("div", {}, nameNode(label, "dt"), value),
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
  const [histogram, drawing] = [panel(), panel()];
  const countRows = rowsHistogram(name, histogram);
  const table = rowTable();
  const panels = el("div.panels", {}, histogram.node, drawing.node);
  const body = el("div", { hidden: true }, spec, factList, fields, panels, table.node);

  function draw() {
    const { info, columns, drawn } = page;
    const asked = parseInt(state.get("column"));
    const column = asked in columns ? asked : page.column;
    const field = columns.length > 1 ? columns[column].label : "";
    facts = factsOf(info);
    showFacts([...facts.keys()]);
    setText(spec, info.spec);
    showOptions([...columns.keys()]);
    select.value = column;
    fields.hidden = columns.length === 1 || info.size === 0;
    table.show(page);

    const counted = !info.op && info.size > 0 && columns[column].real;
    histogram.entitle((counted || page.histogram) && "Histogram", field);
    if (counted) countRows(column, columns[column].time);
    const title = info.op ? "Value" : `Row ${whole(drawn?.position)}`;
    // The page that is here may still be of the field that was chosen before.
    const isStale = column !== page.column;
    drawing.entitle(!columns[column].number && drawn && title, field);
    for (const [frame, figure] of [
      [drawing, drawn?.figure],
      [histogram, page.histogram],
    ]) {
      if (figure && isStale) frame.busy("Reading…");
      else if (figure) frame.show(figure);
    }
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
    const [at, row, column] = ["at", "row", "column"].map((key) => state.get(key) || null);
    want({ name, at, row, column }, versionOf(name));
    if (page) draw();
  }

  const node = el("div.content.detail", {}, trail(back, name), problem, body);
  return { node, update, destroy: () => [histogram, drawing].forEach((each) => each.destroy()) };
}
