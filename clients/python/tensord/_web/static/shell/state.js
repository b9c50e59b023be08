// The view's settings, which live in the URL's fragment so that they never reach a server.
import { paced } from "./pace.js";

const parse = () => new URLSearchParams(location.hash.slice(1));
let params = parse();
let changed = () => {};

// Browsers limit how often the URL may change, and a slider would pass that limit.
const save = paced(() => history.replaceState(null, "", `#${params}`), 120);

export const get = (key) => params.get(key) ?? "";
export const getAll = (key) => params.getAll(key);

/** The name of the run whose own page is open, or an empty string. */
export const openRun = () => (get("view") === "runs" ? get("open") : "");

function merged(changes) {
  const next = new URLSearchParams(params);
  for (const [key, value] of Object.entries(changes)) {
    next.delete(key);
    for (const each of [value].flat()) if (each !== "") next.append(key, each);
  }
  return next;
}

/** An empty string removes a setting, and an array repeats it. */
export function set(changes) {
  params = merged(changes);
  save();
  changed();
}

/** Adds a value to a setting that is a list, or removes it. */
export function toggle(key, value) {
  const others = getAll(key).filter((other) => other !== value);
  set({ [key]: getAll(key).includes(value) ? others : [...others, value] });
}

/** As `set`, but the Back button undoes it. */
export function go(changes) {
  history.replaceState(null, "", `#${params}`);
  history.pushState(null, "", link(changes));
  set(changes);
}

/** Updates the page, though no setting has changed. */
export const refresh = () => changed();

export const link = (changes) => `#${merged(changes)}`;

export function watch(listener) {
  changed = listener;
  addEventListener("popstate", () => {
    params = parse();
    listener();
  });
}
