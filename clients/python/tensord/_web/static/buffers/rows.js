// A page of one buffer's rows, of which one is chosen to be drawn.
import { el, keyedList, scrollingTable, setCells, setText } from "../shell/dom.js";
import { clamp, moment, whole } from "../shell/format.js";
import * as state from "../shell/state.js";

/** To the millisecond, if it is a time at all. */
function clock(seconds) {
  const time = new Date(Math.round(seconds * 1000));
  if (isNaN(time)) return seconds;
  return `${moment(time / 1000)}.${String(time.getMilliseconds()).padStart(3, "0")}`;
}

export function rowTable() {
  let page = null;
  const [head, body, note] = [el("tr"), el("tbody"), el("p.muted")];
  const alignment = (index) => (page.columns[index].number ? "number" : "");
  const cell = (text, index) => ({
    text: page.columns[index].time ? clock(text) : text,
    title: text,
    className: `code ${alignment(index)}`,
  });

  const showRows = keyedList(body, (position) => {
    const choose = () => state.set({ row: state.get("row") === String(position) ? "" : position });
    const button = el("button", { title: "Show this row" }, whole(position));
    const node = el("tr", { onclick: choose }, el("th", { scope: "row" }, button));
    const update = () => {
      const texts = page.rows[position - page.first];
      button.ariaPressed = state.get("row") === String(position);
      setCells(node, texts.map(cell), { skip: 1 });
    };
    return { node, update };
  });

  const oldest = () => page.info.total - page.info.size;
  const goTo = (position) =>
    state.set({
      at: position + page.pageSize >= page.info.total ? "" : Math.max(oldest(), position),
    });
  const buttons = [
    el("button", { onclick: () => goTo(oldest()) }, "Oldest"),
    el("button", { onclick: () => goTo(page.first - page.pageSize) }, "Older"),
    el("button", { onclick: () => goTo(page.first + page.pageSize) }, "Newer"),
    el("button", { onclick: () => goTo(Infinity) }, "Newest"),
  ];
  const jump = el("input", {
    type: "number",
    min: 0,
    placeholder: "Go to row",
    "aria-label": "Go to row",
  });
  jump.onchange = () => {
    const row = clamp(Math.floor(jump.valueAsNumber), oldest(), page.info.total - 1);
    if (!isNaN(row)) state.set({ at: row, row });
  };
  const pager = el("div.toolbar", {}, el("div.segments", {}, ...buttons), jump);
  const table = scrollingTable("rows", head, body);

  function show(latest) {
    page = latest;
    const isAccumulator = page.info.kind === "accumulator";
    const labels = page.columns.map(({ label }, index) => ({
      text: label,
      className: alignment(index),
    }));
    setCells(head, [{ text: "Row" }, ...labels], { tag: "th" });
    showRows(page.rows.map((_, index) => page.first + index));
    setText(note, page.note);
    table.hidden = page.rows.length === 0;
    pager.hidden = table.hidden || isAccumulator || page.rows.length === page.info.size;
    buttons[0].disabled = buttons[1].disabled = page.first <= oldest();
    buttons[2].disabled = buttons[3].disabled = state.get("at") === "";
  }

  return { node: el("div", {}, pager, table, note), show };
}
