// What a column says of one run, and of a group of runs.
import { brief, exact, rounded } from "../shell/format.js";
import { compareValues } from "../shell/groups.js";
import { STATUS, STEP, titleOf, UPDATED } from "./columns.js";

export const statusClass = (text) => `status ${/^\w*$/.test(text) ? `is-${text}` : ""}`;

function cellOf(value, column) {
  if (value === null) return { text: "" };
  const text = column.text(value);
  if (column === STATUS) return { text, className: statusClass(text) };
  if (column === UPDATED) return { text, className: "muted" };
  return { text: brief(text), title: exact(value), className: column.numeric ? "number" : "" };
}

export const runCell = (run, column) => cellOf(column.valueOf(run), column);

/** Of the finite values. The deviation is a sample's, so one value has none. */
function spreadOf(values) {
  const finite = values.filter(Number.isFinite);
  const n = finite.length;
  const mean = n ? finite[0] + finite.reduce((sum, x) => sum + (x - finite[0]) / n, 0) : null;
  const squares = finite.reduce((sum, x) => sum + (x - mean) ** 2, 0);
  return { value: mean, std: n > 1 ? Math.sqrt(squares / (n - 1)) : null, n };
}

function tally(values) {
  const kinds = [...Map.groupBy(values, (value) => exact(value ?? "without status"))];
  return kinds.map(([text, all]) => `${all.length} ${text}`).join(", ");
}

/** The `value` that stands for a group, with a metric's `std` and `n`, or an attr's `kinds`. */
export function summaryOf({ runs }, column) {
  const values = runs.map(column.valueOf);
  if (column.isMetric) return spreadOf(values);
  if (column === STEP || column === UPDATED)
    return { value: values.sort((a, b) => compareValues(a, b, -1))[0] };
  const kinds = new Set(values.map(exact)).size;
  if (kinds === 1) return { value: values[0] };
  return column === STATUS ? { value: tally(values) } : { value: null, kinds };
}

export function groupCell(group, column) {
  const { value, std, n, kinds } = summaryOf(group, column);
  if (kinds) return { text: `${kinds} values`, className: "muted" };
  if (!n) return cellOf(value, column);
  const spread = std === null ? "" : ` ± ${rounded(std, 2)}`;
  const share = n < group.runs.length ? `\n(${n} of ${group.runs.length})` : "";
  return { ...cellOf(value, column), text: rounded(value) + spread + share };
}

const recorded = (value, column) =>
  column === UPDATED ? new Date(value * 1000).toISOString() : value;

function headingOf(column, columns) {
  const isTaken = columns.some((other) => other.kind === "attr" && other.label === column.label);
  return column.kind === "last" && isTaken ? `last(${column.label})` : titleOf(column);
}

/** Rows for a CSV file. */
export const runRecords = (runs, columns) => [
  columns.map((column) => headingOf(column, columns)),
  ...runs.map((run) => columns.map((column) => recorded(column.valueOf(run), column))),
];

export function groupRecords(groups, columns) {
  const headings = columns.flatMap((column) => {
    const heading = headingOf(column, columns);
    return column.isMetric ? ["mean", "std", "n"].map((part) => `${heading} ${part}`) : heading;
  });
  const fieldsOf = (group) =>
    columns.flatMap((column) => {
      const { value, std, n } = summaryOf(group, column);
      return column.isMetric ? [value, std, n] : [recorded(value, column)];
    });
  return [
    ["Group", "Runs", ...headings],
    ...groups.map((group) => [group.label, group.runs.length, ...fieldsOf(group)]),
  ];
}
