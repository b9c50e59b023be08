// Which runs pass the filter, which of those are shown, and in what colours.
import { catalog } from "./catalog.js";
import { assignColours } from "./colours.js";
import { filtered } from "./filter.js";
import { count, whole } from "./format.js";
import { groupId, groupKeys } from "./groups.js";
import * as state from "./state.js";

export const SHOWN_BY_DEFAULT = 8;
/** Grouped runs make few lines, so more of them fit. */
export const mostShown = () => (groupKeys().length ? 500 : 100);

let cached = {};
let colours = new Map();

/** A run that is grouped has its group's colour. No run's name holds a line break. */
function paint(runs) {
  const ownerOf = (run) => (groupKeys().length ? `${groupKeys()}\n${groupId(run)}` : run.name);
  const given = assignColours(new Set(runs.map(ownerOf)));
  colours = new Map(runs.map((run) => [run.name, given.get(ownerOf(run))]));
}

// Runs that were made in one batch share a time, and must not swap places from update to update.
const newestFirst = (a, b) => b.created - a.created || (a.name < b.name ? 1 : -1);

/** The first few runs, or all runs of the first few groups, since a part would skew their means. */
export function firstOf(runs) {
  if (groupKeys().length === 0) return runs.slice(0, SHOWN_BY_DEFAULT);
  const groups = [...Map.groupBy(runs, groupId).values()].slice(0, SHOWN_BY_DEFAULT);
  while (groups.length > 1 && groups.flat().length > mostShown()) groups.pop();
  return groups.flat().slice(0, mostShown());
}

function shownOf(matching) {
  if (state.openRun()) return [catalog.runs.get(state.openRun())].filter(Boolean);
  if (!isPicked()) return firstOf(matching);
  const picked = new Set(state.getAll("run"));
  return matching.filter((run) => picked.has(run.name)).slice(0, mostShown());
}

function compute() {
  const all = [...catalog.runs.values()];
  const matching = all.filter(({ name }) => filtered.names?.has(name) ?? true).sort(newestFirst);
  const shown = shownOf(matching);
  paint(shown);
  return { matching, shown };
}

/** `matching` and `shown`, both newest first. */
export function selection() {
  const settings = [isPicked(), state.getAll("run"), groupKeys(), state.openRun()];
  const key = JSON.stringify([catalog.revision, filtered.revision, settings]);
  if (cached.key !== key) cached = { key, ...compute() };
  return cached;
}

export function describeSelection() {
  const { matching } = selection();
  if (filtered.problem) return filtered.problem;
  const total = count(catalog.runs.size, "run") + (catalog.complete ? "" : " so far");
  return matching.length < catalog.runs.size ? `${whole(matching.length)} of ${total}` : total;
}

export const isShown = (name) => colours.has(name);
export const colourOf = (name) => colours.get(name);
export const isPicked = () => state.get("picked") !== "";

export const pick = (names) => state.set({ picked: 1, run: names.slice(0, mostShown()) });
export const pickNewest = () => state.set({ picked: "", run: [] });

export function tick(names, ticked) {
  const before = isPicked() ? state.getAll("run") : selection().shown.map((run) => run.name);
  const others = before.filter((name) => !names.includes(name));
  pick(ticked ? [...names, ...others] : others);
}
