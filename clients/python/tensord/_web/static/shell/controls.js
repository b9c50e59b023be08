// Inputs that stand for a setting in the URL. Each is `{node, update}`.
import { el } from "./dom.js";
import { colourOf, isShown, toggle } from "./selection.js";
import * as state from "./state.js";

/** `also` are settings that a change resets. */
function bound(input, key, also = {}) {
  input.oninput = () => state.set({ [key]: input.value, ...also });
  return () => {
    if (input.value !== state.get(key)) input.value = state.get(key);
  };
}

export function searchBox(key, label, placeholder = label, also = {}) {
  const node = el("input", { type: "search", placeholder, spellcheck: false, "aria-label": label });
  return { node, update: bound(node, key, also) };
}

export const runSearchBox = () =>
  searchBox("filter", "Filter runs", "Filter runs: name, lr<0.01", { page: "" });

/** `options` are `[value, text]` pairs, and the default's value is empty. */
export function choice(key, label, options, also) {
  const items = options.map(([value, text]) => el("option", { value }, text));
  const select = el("select", { "aria-label": label }, ...items);
  return { node: el("label", {}, label, select), update: bound(select, key, also) };
}

export function switchBox(key, label) {
  const box = el("input", { type: "checkbox" });
  box.onchange = () => state.set({ [key]: box.checked ? 1 : "" });
  return { node: el("label", {}, box, label), update: () => (box.checked = state.get(key) !== "") };
}

export function slider(key, label, range) {
  const input = el("input", { type: "range", ...range, "aria-label": label });
  const output = el("output");
  input.oninput = () => state.set({ [key]: Number(input.value) || "" });
  const update = () => {
    input.value = state.get(key) || 0;
    output.value = input.value;
  };
  return { node: el("label", {}, label, input, output), update };
}

/** Shows or hides a run, and wears its colour. */
export function runCheckbox(name) {
  const node = el("input.run-box", { type: "checkbox", onchange: () => toggle(name) });
  const update = () => {
    node.checked = isShown(name);
    node.style.setProperty("--colour", node.checked ? colourOf(name) : "");
  };
  return { node, update };
}

/** The button that gives a card the page's full width. */
export function widener(card, name) {
  const isWide = () => state.getAll("wide").includes(name);
  const onclick = () => {
    const others = state.getAll("wide").filter((other) => other !== name);
    state.set({ wide: isWide() ? others : [...others, name] });
    card.scrollIntoView({ block: "nearest" });
  };
  const node = el(
    "button.icon",
    { title: "Enlarge", "aria-label": `Enlarge ${name}`, onclick },
    "⤢",
  );
  const update = () => (node.ariaPressed = card.classList.toggle("wide", isWide()));
  update();
  return { node, update };
}

export function toolbar(...controls) {
  return {
    node: el("div.toolbar", {}, ...controls.map((control) => control.node)),
    update: () => controls.forEach((control) => control.update?.()),
  };
}
