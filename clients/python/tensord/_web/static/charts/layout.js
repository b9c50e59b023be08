// Which metrics share a chart, and which charts a section.
import * as api from "../shell/api.js";
import { catalog, isCurve, keysOf } from "../shell/catalog.js";
import { filterKeys } from "../shell/filter.js";
import { naturally } from "../shell/format.js";
import * as state from "../shell/state.js";
import { chosenAxis, metricAxis } from "./zoom.js";

// Those of prefixes, whose ids end in "/", come in the gap.
const ORDER = ["Pinned", "General", null, "system/", "Hidden"];

/** As few of the first runs as have all the keys. */
function covering(runs) {
  const seen = new Set();
  return runs.filter(({ metrics }) => {
    const before = seen.size;
    for (const key of metrics.keys()) seen.add(key);
    return seen.size > before;
  });
}

/** Returns `layoutsOf(runs)`: what each key's attrs ask for, or null until that is known. */
export function layoutReader(changed, fail) {
  let layouts = null;
  let latest;
  const take = (answer) => {
    if (latest === (latest = JSON.stringify(answer))) return;
    layouts = new Map(Object.entries(answer));
    changed();
  };
  const want = api.resource("layouts", take, fail);
  return (runs) => {
    const run = covering(runs).map(({ name }) => name);
    if (run.length) want({ run }, [catalog.revision, catalog.epoch]);
    return run.length ? layouts : new Map();
  };
}

/** By title, each `{title, keys, axis, summary, hidden}`. */
export function chartsOf(runs, layouts) {
  const scalars = new Set(keysOf(runs, isCurve));
  const keys = keysOf(runs, (metric) => metric.count > 0).filter(
    (key) => layouts.has(key) && (scalars.has(key) || layouts.get(key).vector),
  );
  const titleOf = (key) => (!layouts.get(key).hidden && layouts.get(key).chart) || key;
  const chartOf = (title, its) => {
    const { x, summary } = layouts.get(its[0]);
    const wanted = chosenAxis() || (scalars.has(x) ? metricAxis(x) : "step");
    return {
      title,
      keys: its,
      axis: wanted === metricAxis(title) ? "step" : wanted,
      summary: [summary].flat().find((each) => ["last", "min", "max"].includes(each)) ?? "last",
      hidden: its.every((key) => layouts.get(key).hidden),
    };
  };
  return new Map(
    [...Map.groupBy(keys, titleOf)].map(([title, its]) => [title, chartOf(title, its)]),
  );
}

export const isFolded = (id) => state.getAll("fold").includes(id) !== (id === "Hidden");

/** Maps each section's id to its charts that pass the filter, as pinned ones always do. */
export function sectionsOf(charts) {
  const pins = new Set(state.getAll("pin"));
  const passes = ({ title, keys }) =>
    pins.has(title) || filterKeys([title, ...keys], state.get("keys")).length > 0;
  const sectionOf = ({ title, hidden }) =>
    pins.has(title) ? "Pinned" : hidden ? "Hidden" : (/^[^/]+\//.exec(title)?.[0] ?? "General");
  const rank = (id) => ORDER.indexOf(ORDER.includes(id) ? id : null);
  const sections = [...Map.groupBy([...charts.values()].filter(passes), sectionOf)];
  return new Map(sections.sort(([a], [b]) => rank(a) - rank(b) || naturally(a, b)));
}
