// The page's copy of every run's summary, and a version for every buffer.
import * as api from "./api.js";
import { exact, naturally } from "./format.js";

// Past this many names, reading all runs is cheaper than asking for each.
const MOST_NAMES = 200;
const LONG_TEXT = 24;

export const catalog = {
  /** By name: `{name, status, created, updated, attrs: Map, metrics: Map}`, and its record. */
  runs: new Map(),
  /** Rises whenever `runs` changes. */
  revision: 0,
  /** Rises whenever anything at all may have changed. */
  epoch: 0,
  complete: false,
};

const versions = new Map();

export const versionOf = (name) => `${catalog.epoch}.${versions.get(name) ?? 0}`;

function flatten(map, prefix = "") {
  return Object.entries(map).flatMap(([key, value]) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? flatten(value, `${prefix}${key}/`)
      : [[prefix + key, value]],
  );
}

function store(runs, into) {
  for (const run of runs) {
    const metrics = new Map(Object.entries(run.metrics));
    into.set(run.name, { ...run, attrs: new Map(flatten(run.attrs)), metrics });
  }
  catalog.revision++;
}

/** Enough to draw something, however many runs there are: a short page, and these runs. */
export async function loadFirstPage(names) {
  const page = await api.get("runs", { size: 700 });
  store(page.runs, catalog.runs);
  catalog.complete = page.after === null;
  await reloadRuns(catalog.complete ? [] : names.slice(0, MOST_NAMES));
}

export async function loadAll() {
  const runs = new Map();
  let after = null;
  do {
    const page = await api.get("runs", { after, size: 20000 });
    store(page.runs, runs);
    after = page.after;
  } while (after !== null);
  Object.assign(catalog, { runs, complete: true, revision: catalog.revision + 1 });
}

export function forgetVersions() {
  versions.clear();
  catalog.epoch++;
}

async function reloadRuns(names) {
  if (names.length === 0) return;
  if (names.length > MOST_NAMES) return loadAll();
  const found = await api.get("named-runs", { name: names });
  for (const name of names) catalog.runs.delete(name);
  store(found, catalog.runs);
}

/** The name of the known run that logs to this buffer, if any. */
export function runOf(name) {
  for (let cut = name.indexOf("/"); cut >= 0; cut = name.indexOf("/", cut + 1)) {
    const run = catalog.runs.get(name.slice(0, cut));
    if (run?.metrics.has(name.slice(cut + 1))) return run.name;
  }
  return null;
}

/** Catches up with buffers and runs that changed or were deleted. */
export async function absorb(names, runs) {
  const touched = new Set(runs);
  const strangers = [];
  for (const name of names) {
    versions.set(name, (versions.get(name) ?? 0) + 1);
    const run = runOf(name);
    if (run !== null) touched.add(run);
    else if (name.includes("/")) strangers.push(name);
  }
  if (strangers.length > MOST_NAMES) return loadAll();
  const infos = strangers.length ? await api.get("named-buffers", { name: strangers }) : [];
  for (const { run } of infos) if (run !== null) touched.add(run);
  await reloadRuns([...touched]);
}

export const isCurve = (metric) => metric.last !== null;
export const isMedia = (metric) => metric.last === null && metric.count > 0;
export const isSystem = (key) => key.startsWith("system/");

const knownAttrKeys = new WeakMap();

/** The attrs that tell these runs apart, with long text such as paths last, and those they share. */
export function attrKeys(runs) {
  if (!knownAttrKeys.has(runs)) {
    const all = new Set();
    for (const run of runs) for (const key of run.attrs.keys()) all.add(key);
    all.delete("status");
    const kindOf = (key) => {
      const values = runs.map((run) => run.attrs.get(key) ?? null);
      if (values.every((value) => value === values[0] || exact(value) === exact(values[0])))
        return "shared";
      return values.some((value) => exact(value).length > LONG_TEXT) ? "long" : "short";
    };
    const { short = [], long = [], shared = [] } = Object.groupBy([...all].sort(naturally), kindOf);
    knownAttrKeys.set(runs, { differing: [...short, ...long], long, shared });
  }
  return knownAttrKeys.get(runs);
}

/** The sorted keys of these runs' metrics that pass `test`. */
export function keysOf(runs, test) {
  const keys = new Set();
  for (const run of runs) for (const [key, metric] of run.metrics) if (test(metric)) keys.add(key);
  return [...keys].sort(naturally);
}
