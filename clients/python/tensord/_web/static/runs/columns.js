// What can be said of every run, as columns, and the order that one gives.
import { attrKeys, isCurve, isSystem, keysOf } from "../shell/catalog.js";
import { choice } from "../shell/controls.js";
import { filterKeys } from "../shell/filter.js";
import { attr, moment, rounded, whole } from "../shell/format.js";
import { compareValues } from "../shell/groups.js";
import * as state from "../shell/state.js";

const VALUES = [
  ["", "Last"],
  ["min", "Lowest"],
  ["max", "Highest"],
];

export const valueChoice = () => choice("value", "Value", VALUES);

function lastStep(run) {
  const steps = [...run.metrics.values()].map(({ step }) => step);
  return steps.sort((a, b) => compareValues(a, b, -1))[0];
}

// A column is `{id, label, kind, valueOf(run), text(value), numeric?, isMetric?}`. A value that is
// missing is null.
const fixed = (id, label, read, text, numeric = false) => {
  const valueOf = (run) => read(run) ?? null;
  return { id, label, kind: "", valueOf, text, numeric };
};

export const NAME = fixed("name", "Run", (run) => run.name, String);
export const STATUS = fixed("status", "Status", (run) => run.status, attr);
export const STEP = fixed("step", "Step", lastStep, whole, true);
export const UPDATED = fixed("updated", "Updated", (run) => run.updated, moment);
export const COMMIT = fixed("commit", "Commit", (run) => run.origin?.commit, String);

export const attrColumn = (key) => ({
  ...fixed(`attr:${key}`, key, (run) => run.attrs.get(key), attr),
  kind: "attr",
});

export function metricColumn(key) {
  const kind = ["min", "max"].includes(state.get("value")) ? state.get("value") : "last";
  const read = (run) => run.metrics.get(key)?.[kind];
  return { ...fixed(`metric:${key}`, key, read, rounded, true), kind, isMetric: true };
}

/** Any column, whether or not it is on the page. */
export function columnOf(id) {
  const [, kind, key] = id.match(/^(attr|metric):(.*)$/s) ?? [];
  if (kind) return kind === "attr" ? attrColumn(key) : metricColumn(key);
  return [NAME, STATUS, STEP, UPDATED].find((column) => column.id === id);
}

export const titleOf = ({ label, kind, isMetric }) =>
  isMetric && kind !== "last" ? `${kind}(${label})` : label;

/** What a job logged itself comes before the use of its machine. */
export const metricKeys = (runs) => keysOf(runs, isCurve).sort((a, b) => isSystem(a) - isSystem(b));

/**
 * The columns after the name, with at most `most` attrs and as many metrics. No more than `leading`
 * come before the metrics, so that those begin on the first screen.
 */
export function columnsOf(runs, filter, { most = Infinity, leading = Infinity } = {}) {
  const { differing, long, shared } = attrKeys(runs);
  const kinds = [[...differing, ...shared], metricKeys(runs)].map((keys) =>
    filterKeys(keys, filter),
  );
  const [attrs, metrics] = kinds.map((keys) => keys.slice(0, most));
  const telling = attrs.filter((key) => differing.includes(key));
  const first = telling.filter((key) => !long.includes(key)).slice(0, Math.max(0, leading - 1));
  return {
    columns: [
      ...(leading > 0 ? [STATUS] : []),
      ...first.map(attrColumn),
      ...metrics.filter((key) => !isSystem(key)).map(metricColumn),
      ...(leading > 0 ? [] : [STATUS]),
      ...telling.filter((key) => !first.includes(key)).map(attrColumn),
      STEP,
      UPDATED,
      ...attrs.slice(telling.length).map(attrColumn),
      ...metrics.filter(isSystem).map(metricColumn),
    ],
    leftOut: kinds.flat().length - attrs.length - metrics.length,
  };
}

/** `direction` is 1 or -1. */
export function sortedBy(items, valueOf, direction) {
  return items
    .map((item) => ({ item, value: valueOf(item) }))
    .sort((a, b) => compareValues(a.value, b.value, direction))
    .map(({ item }) => item);
}
