// The filter boxes' language: words with `*`, a leading `-`, and comparisons such as `lr<0.01`.
import { attr } from "./format.js";

const TERM = /(-?)(?:("[^"]*"|[^\s<>=!"]+)\s*(<=|>=|!=|==|=|<|>)\s*)?("[^"]*"|[^\s"]*)/g;

const ORDERS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

const unquote = (text) => text?.replace(/^"(.*)"$/, "$1");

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

/** Names hold no control characters, so one can stand for the two ends. */
const equals = (text, pattern) => contains(`\0${text}\0`, `\0${pattern}\0`);

function compare(value, operator, text) {
  if (value === undefined) return operator === "!=";
  const wanted = Number(text);
  const numeric = !Number.isNaN(wanted) && (typeof value === "number" || Number(value) !== 0);
  if (operator in ORDERS) {
    return numeric ? ORDERS[operator](Number(value), wanted) : ORDERS[operator](attr(value), text);
  }
  const same = (numeric && Number(value) === wanted) || equals(attr(value), text);
  return same === (operator !== "!=");
}

/** An attr, else a metric's last value, else the name. */
function fieldOf(run, field) {
  const value = run.attrs.get(field) ?? run.metrics.get(field)?.last;
  return value ?? (field === "name" ? run.name : undefined);
}

/** Gives `matches(run)`, and `unknownField(runs)` for a compared field that none of them has. */
export function runFilter(text) {
  const terms = [...text.matchAll(TERM)]
    .map(([, not, field, operator, value]) => [not, unquote(field), operator, unquote(value)])
    .filter(([, , , value]) => value !== "");
  const holds = (run, [not, field, operator, value]) =>
    (operator ? compare(fieldOf(run, field), operator, value) : contains(run.name, value)) === !not;
  return {
    matches: (run) => terms.every((term) => holds(run, term)),
    unknownField: (runs) =>
      terms.find(
        ([, field]) => field && runs.every((run) => fieldOf(run, field) === undefined),
      )?.[1],
  };
}

/** Keeps the keys that match any of the words. */
export function filterKeys(keys, text) {
  const words = text.split(/[\s|]+/).filter(Boolean);
  return words.length ? keys.filter((key) => words.some((word) => contains(key, word))) : keys;
}
