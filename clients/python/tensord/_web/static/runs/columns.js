// The columns of the table of runs, and its order.
import { isCurve, keysOf } from "../shell/catalog.js";
import { filterKeys } from "../shell/filter.js";
import { attr, moment, naturally, number, whole } from "../shell/format.js";

const MOST_OF_A_KIND = 30;

function lastStep(run) {
  let last;
  for (const { step } of run.metrics.values()) {
    if (step !== null && !(Number(step) <= Number(last))) last = step;
  }
  return last;
}

// A column is `{id, label, group, valueOf(run), text(value), numeric?}`.
export const NAME = {
  id: "name",
  label: "Run",
  group: "",
  valueOf: (run) => run.name,
  text: String,
};

const FIXED = [
  { id: "status", label: "Status", valueOf: (run) => run.status, text: attr },
  { id: "step", label: "Step", valueOf: lastStep, text: whole, numeric: true },
  { id: "updated", label: "Updated", valueOf: (run) => run.updated, text: moment },
].map((column) => ({ ...column, group: "" }));

const attrColumn = (key) => ({
  id: `attr:${key}`,
  label: key,
  group: "attr",
  valueOf: (run) => run.attrs.get(key),
  text: attr,
});

const metricColumn = (key, which) => ({
  id: `metric:${key}`,
  label: key,
  group: which,
  valueOf: (run) => run.metrics.get(key)?.[which],
  text: number,
  numeric: true,
});

/** The attrs that tell runs apart come before those that all share. */
function attrKeys(runs) {
  const keys = new Set();
  for (const run of runs) for (const key of run.attrs.keys()) keys.add(key);
  keys.delete("status");
  const isShared = (key) => {
    const first = runs[0].attrs.get(key);
    return runs.every(
      ({ attrs }) => attrs.get(key) === first || attr(attrs.get(key)) === attr(first),
    );
  };
  const sorted = [...keys].sort(naturally);
  const shared = new Set(sorted.filter(isShared));
  return [...sorted.filter((key) => !shared.has(key)), ...shared];
}

/** The columns after the name. `which` is "last", "min" or "max". */
export function columnsOf(runs, filter, which) {
  const kinds = [attrKeys(runs), keysOf(runs, isCurve)].map((keys) => filterKeys(keys, filter));
  const [attrs, metrics] = kinds.map((keys) => keys.slice(0, MOST_OF_A_KIND));
  return {
    columns: [
      ...FIXED,
      ...attrs.map(attrColumn),
      ...metrics.map((key) => metricColumn(key, which)),
    ],
    leftOut: kinds.flat().length - attrs.length - metrics.length,
  };
}

/** In either direction, runs with no value or with NaN come last. */
export function sortedBy(runs, column, direction) {
  const keyed = runs.map((run) => {
    const value = column.valueOf(run) ?? NaN;
    return { run, key: column.numeric || typeof value === "number" ? Number(value) : attr(value) };
  });
  const rank = (key) => (typeof key === "string" ? 1 : Number.isNaN(key) ? 2 : 0);
  const order = (a, b) => (typeof a === "string" ? naturally(a, b) : (a > b) - (a < b));
  keyed.sort((a, b) => rank(a.key) - rank(b.key) || direction * order(a.key, b.key));
  return keyed.map(({ run }) => run);
}
