// A logged table, which a click on a heading sorts.
import { downloadCsv } from "../shell/csv.js";
import { el, nameNode } from "../shell/dom.js";
import { attr, count, naturally } from "../shell/format.js";
import { FILE_KINDS } from "./files.js";

const PAGE = 100;
const PROSE = 30;
// How infinities are stored, and how the server sends integers that a double would round.
const NUMBER = /^-?(inf|\d{16,})$/;

const isNumber = (cell) =>
  typeof cell === "number" || (typeof cell === "string" && NUMBER.test(cell));
const numberOf = (cell) => Number(String(cell).replace("inf", "Infinity"));
const withoutFiles = (cell) =>
  Array.isArray(cell) ? cell.map(withoutFiles) : (cell?.caption ?? cell ?? null);

/** Numbers come before text, and missing cells last in either direction. */
function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (isNumber(a) !== isNumber(b)) return direction * (isNumber(b) - isNumber(a));
  return direction * ((isNumber(a) && numberOf(a) - numberOf(b)) || naturally(a, b));
}

function contents(cell) {
  if (cell === null || cell === undefined) return [];
  if (cell.url) {
    const { node } = FILE_KINDS[cell.kind](cell, { caption() {} });
    return [el("div.file", {}, node, nameNode(cell.caption))];
  }
  return Array.isArray(cell) && cell.some((each) => each?.url)
    ? cell.flatMap(contents)
    : [attr(withoutFiles(cell))];
}

export function tableFigure({ columns, rows }, { kept, caption, name = "table" }) {
  const styles = columns.map((_, at) => {
    if (rows.every((row) => isNumber(row[at] ?? 0))) return "number";
    return rows.some((row) => row[at]?.length > PROSE) ? "prose" : "";
  });
  const body = el("tbody");
  const more = el("button", { onclick: addRows }, "More rows");
  const headings = columns.map((column, at) => {
    const onclick = () => {
      const direction = kept.column === column ? -kept.direction : 1;
      Object.assign(kept, { column, at, direction });
      sort();
    };
    const button = el("button", { title: `Sort by ${column}`, onclick }, nameNode(column));
    return el("th", { scope: "col", className: styles[at] }, button);
  });
  let sorted = rows;

  function addRows() {
    for (const row of sorted.slice(body.rows.length, body.rows.length + PAGE)) {
      const cell = (_, at) =>
        el("td", { dir: "auto", className: styles[at] }, ...contents(row[at]));
      body.append(el("tr", {}, ...columns.map(cell)));
    }
    more.hidden = body.rows.length === rows.length;
  }

  function sort() {
    const by = columns[kept.at] === kept.column ? kept.at : columns.indexOf(kept.column);
    const key = (row) => withoutFiles(row[by]);
    sorted = rows.toSorted((a, b) => compare(key(a), key(b), kept.direction));
    const order = kept.direction > 0 ? "ascending" : "descending";
    headings.forEach((heading, at) => (heading.ariaSort = at === by ? order : null));
    body.replaceChildren();
    addRows();
  }

  const save = () => downloadCsv(`${name}.csv`, [columns, ...sorted.map(withoutFiles)]);
  caption(count(rows.length, "row"), el("button", { onclick: save }, "Save as CSV"));
  sort();
  const table = el("table", {}, el("thead", {}, el("tr", {}, ...headings)), body);
  return { node: el("div.scroller.logged", { tabIndex: 0 }, table, more) };
}
