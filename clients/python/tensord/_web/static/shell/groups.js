// The one rule that groups runs: by equal values of the attrs that the setting `group` lists.
import { asNumber, exact, naturally } from "./format.js";
import * as state from "./state.js";

/** The attrs to group by. With none, runs are not grouped. */
export const groupKeys = () => (state.openRun() ? [] : state.getAll("group"));

const valuesOf = (run) => groupKeys().map((key) => run.attrs.get(key) ?? null);

/** The same for all runs of a group, whichever others are shown. */
export const groupId = (run) => JSON.stringify(valuesOf(run));

/** Numbers come first, then text, then NaN and what is missing, also if `direction` is -1. */
export function compareValues(a, b, direction = 1) {
  const [x, y] = [asNumber(a), asNumber(b)];
  const rank = (value, number) =>
    value === null || Number.isNaN(number) ? 2 : number === null ? 1 : 0;
  const [first, second] = [rank(a, x), rank(b, y)];
  if (first !== second || first === 2) return first - second;
  return direction * (first === 0 ? (x > y) - (x < y) : naturally(exact(a), exact(b)));
}

const byValues = (a, b) =>
  a.values.reduce((order, value, at) => order || compareValues(value, b.values[at]), 0);

const labelOf = (values) =>
  groupKeys()
    .map((key, at) => (values[at] === null ? `no ${key}` : `${key}=${exact(values[at])}`))
    .join(", ");

/** Gives `{id, label, values, runs}` for each group of these runs, in the order of the values. */
export function groupsOf(runs) {
  return [...Map.groupBy(runs, groupId)]
    .map(([id, members]) => {
      const values = valuesOf(members[0]);
      return { id, label: labelOf(values), values, runs: members };
    })
    .sort(byValues);
}
