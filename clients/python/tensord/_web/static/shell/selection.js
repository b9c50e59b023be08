// Which runs pass the filter, which of those are shown, and in what colours.
import { catalog } from "./catalog.js";
import { filtered } from "./filter.js";
import { count, whole } from "./format.js";
import { groupId, groupKeys } from "./groups.js";
import * as state from "./state.js";

export const SHOWN_BY_DEFAULT = 8;
export const MOST_SHOWN = 100;

// Mid-tones, which read on both backgrounds.
export const PALETTE = [
  "#3b78f0",
  "#f0762b",
  "#14a57a",
  "#e0448f",
  "#9467e8",
  "#d4a106",
  "#18aed1",
  "#e5484d",
  "#7fae1b",
  "#a3785a",
];

let cached = {};
let slots = new Map();

/** A run keeps its colour while it is shown, and a newcomer takes the first free one. */
function assignColours(runs) {
  const kept = new Map(
    runs.filter((run) => slots.has(run.name)).map(({ name }) => [name, slots.get(name)]),
  );
  const taken = new Set();
  for (const [name, slot] of kept) {
    if (slot < Math.max(PALETTE.length, runs.length)) taken.add(slot);
    else kept.delete(name);
  }
  let free = 0;
  for (const { name } of runs.filter((run) => !kept.has(run.name))) {
    while (taken.has(free)) free++;
    kept.set(name, free++);
  }
  slots = kept;
}

// Runs that were made in one batch share a time, and must not swap places from update to update.
const newestFirst = (a, b) => b.created - a.created || (a.name < b.name ? 1 : -1);

/** The first few runs, or all runs of the first few groups, since a part would skew their means. */
export function firstOf(runs) {
  if (groupKeys().length === 0) return runs.slice(0, SHOWN_BY_DEFAULT);
  const groups = [...Map.groupBy(runs, groupId).values()].slice(0, SHOWN_BY_DEFAULT);
  while (groups.length > 1 && groups.flat().length > MOST_SHOWN) groups.pop();
  return groups.flat().slice(0, MOST_SHOWN);
}

function compute() {
  const all = [...catalog.runs.values()];
  const matching = all.filter(({ name }) => filtered.names?.has(name) ?? true).sort(newestFirst);
  const picked = new Set(state.getAll("run"));
  const shown = isPicked()
    ? matching.filter((run) => picked.has(run.name)).slice(0, MOST_SHOWN)
    : firstOf(matching);
  assignColours(shown);
  return { matching, shown };
}

/** `matching` and `shown`, both newest first. */
export function selection() {
  const settings = [isPicked(), state.getAll("run"), groupKeys()];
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

export const isShown = (name) => slots.has(name);
export const colourOf = (name) => PALETTE[slots.get(name) % PALETTE.length];
export const isPicked = () => state.get("picked") !== "";

export const pick = (names) => state.set({ picked: 1, run: names.slice(0, MOST_SHOWN) });
export const pickNewest = () => state.set({ picked: "", run: [] });

export function tick(names, ticked) {
  const before = isPicked() ? state.getAll("run") : selection().shown.map((run) => run.name);
  const others = before.filter((name) => !names.includes(name));
  pick(ticked ? [...names, ...others] : others);
}
