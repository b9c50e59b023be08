// The filter boxes: the daemon reads the one for runs, and the others hold plain words.
import * as api from "./api.js";
import { catalog } from "./catalog.js";
import * as state from "./state.js";

/** The daemon's latest answer. `names` is null if every run passes. */
export const filtered = { names: new Set(), problem: null, revision: 0 };

let latest;
let answered;
let clearings = 0;

function take(answer) {
  const text = JSON.stringify(answer);
  if (text === latest) return;
  latest = text;
  // A term that is half typed leaves the runs as they were.
  if (answer.names) filtered.names = new Set(answer.names);
  Object.assign(filtered, { problem: answer.problem, revision: filtered.revision + 1 });
  answered();
}

const want = api.resource(
  "matching-runs",
  (answer, { where }) => where === state.get("filter").trim() && take(answer),
  (error) => state.get("filter").trim() && take({ problem: error.message }),
);

/** Asks again if the filter or any run has changed. `then` follows an answer that is news. */
export function filterRuns(then) {
  const where = state.get("filter").trim();
  answered = then;
  if (where) {
    want({ where }, [catalog.revision, clearings]);
  } else if (filtered.names !== null || filtered.problem) {
    latest = undefined;
    clearings++;
    Object.assign(filtered, { names: null, problem: null, revision: filtered.revision + 1 });
  }
}

/** `*` stands for anything. */
export function containsExactly(text, pattern) {
  let from = 0;
  return pattern.split("*").every((part) => {
    const at = text.indexOf(part, from);
    from = at + part.length;
    return at >= 0;
  });
}

const contains = (text, pattern) => containsExactly(text.toLowerCase(), pattern.toLowerCase());

/** Keeps the keys that match any of the words. */
export function filterKeys(keys, text) {
  const words = text.split(/[\s|]+/).filter(Boolean);
  return words.length ? keys.filter((key) => words.some((word) => contains(key, word))) : keys;
}
