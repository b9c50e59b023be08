// Whose each line is: its label, colour, dashes and last value.
import { colourAt, shade } from "../shell/colours.js";
import { joined } from "../shell/format.js";
import { groupKeys, groupsOf } from "../shell/groups.js";
import { colourOf, selection } from "../shell/selection.js";

const DASHES = [[], [6, 3], [2, 2], [9, 2, 2, 2]];

/** The folders that all of these names begin with, which tell none of them apart. */
function sharedFolders(names) {
  let shared = names.length > 1 ? names[0] : "";
  for (const name of names)
    while (!name.slice(0, -1).startsWith(shared)) shared = shared.slice(0, -1);
  return shared.slice(0, shared.lastIndexOf("/") + 1);
}

/** The shown groups, or else the shown runs, each as `{id, name, label, runs}`. */
function shownOwners() {
  const { shown } = selection();
  if (groupKeys().length) return groupsOf(shown).map((group) => ({ ...group, name: group.label }));
  const skip = sharedFolders(shown.map((run) => run.name)).length;
  return shown.map((run) => ({
    id: run.name,
    name: run.name,
    label: run.name.slice(skip),
    runs: [run],
  }));
}

/** `which` is "last", "min" or "max". As in the table, a mean is of the finite values, if any. */
function summaryOf(runs, key, which) {
  const values = runs.flatMap((run) => run.metrics.get(key)?.[which] ?? []).map(Number);
  const finite = values.filter(Number.isFinite);
  return finite.length ? finite.reduce((sum, value) => sum + value) / finite.length : values[0];
}

/** The series of the shown owners, each as `{source, owner, label, colour, dash, last}`. */
export function dress(series, { keys, summary }) {
  const owners = shownOwners();
  const alone = owners.length === 1;
  const skip = sharedFolders(keys).length;
  const width = series.reduce((most, { element }) => Math.max(most, element + 1), 1);
  const byOwner = Map.groupBy(series, (source) => source.group ?? source.run);

  function dressOne(source, owner) {
    const { key, element, worker } = source;
    const metric =
      (keys.length > 1 ? key.slice(skip) : "") + (element === null ? "" : `[${element}]`);
    const parts = [metric, worker !== null && (alone ? `worker ${worker}` : `w${worker}`)];
    const variant = keys.indexOf(key) * width + element;
    // Colours tell owners apart, and dashes and shades their lines, unless there is one owner.
    const colours = alone && parts.some(Boolean);
    const colour = !colours
      ? shade(colourOf(owner.runs[0].name), worker ?? Math.floor(variant / DASHES.length))
      : metric
        ? shade(colourAt(variant), worker ?? 0)
        : colourAt(worker);
    return {
      source,
      owner,
      label: joined([!colours && owner.label, ...parts]),
      colour,
      dash: DASHES[alone ? 0 : variant % DASHES.length],
      last: source.last ?? summaryOf(owner.runs, key, summary),
    };
  }

  return owners.flatMap((owner) =>
    (byOwner.get(owner.id) ?? [])
      .filter((source) => keys.includes(source.key))
      .map((source) => dressOne(source, owner)),
  );
}
