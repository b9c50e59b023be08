// Files to take away.
import { el } from "./dom.js";
import { asNumber } from "./format.js";

const FORMULA = /^(\s*[=+\-@]|[\t\r])/;

/** A spreadsheet runs text that looks like a formula, even in quotes, unless it starts with '. */
function field(value) {
  if (value === null || value === undefined) return "";
  const text = typeof value === "object" ? JSON.stringify(value) : value;
  if (typeof text !== "string" || asNumber(text) !== null) return String(text);
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

export function download(filename, blob) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: filename.replaceAll("/", "_") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `rows` are arrays of values, headings first. The byte order mark tells Excel that it is UTF-8. */
export function downloadCsv(filename, rows) {
  const lines = rows.map((row) => `${row.map(field).join(",")}\r\n`);
  download(filename, new Blob(["\uFEFF", ...lines], { type: "text/csv" }));
}
