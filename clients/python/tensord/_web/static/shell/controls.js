// Inputs that stand for a setting in the URL. Each is `{node, update}`.
import { attrKeys } from "./catalog.js";
import { el, keyedList, nameNode } from "./dom.js";
import { groupKeys } from "./groups.js";
import { colourOf, isShown, selection, tick } from "./selection.js";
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

/** Returns a function that gives `select` these `[value, text]` pairs, and may run while it is open. */
function optionsIn(select) {
  let texts;
  const show = keyedList(select, (value) => ({ node: el("option", { value }, texts.get(value)) }));
  return (options) => show([...(texts = new Map(options)).keys()]);
}

/** A choice whose `{options, value}` come from `now()`. */
export function liveChoice(key, label, now) {
  const select = el("select", { "aria-label": label });
  const showOptions = optionsIn(select);
  select.onchange = () => state.set({ [key]: select.value });
  const update = () => {
    const { options, value } = now();
    showOptions(options);
    if (select.value !== value) select.value = value;
  };
  return { node: el("label", {}, label, select), update };
}

/** A choice of several, whose `{options, values}` come from `now()`. */
export function listChoice(key, label, now, also = {}) {
  const [select, chips] = [el("select", { "aria-label": label }), el("span")];
  const set = (values) => state.set({ [key]: values, ...also });
  const showOptions = optionsIn(select);
  const showChips = keyedList(chips, (value) => {
    const text = new Map(now().options).get(value) ?? value;
    const onclick = () => set(now().values.filter((other) => other !== value));
    return { node: el("button", { onclick, "aria-label": `Remove ${text}` }, nameNode(text)) };
  });
  select.onchange = () => set([...now().values, select.value]);
  const update = () => {
    const { options, values } = now();
    showChips(values);
    showOptions([["", `${label}…`], ...options.filter(([value]) => !values.includes(value))]);
  };
  return { node: el("div.chips", {}, select, chips), update };
}

export function groupChoice() {
  const now = () => {
    const { differing, shared } = attrKeys(selection().matching);
    return { options: [...differing, ...shared].map((key) => [key, key]), values: groupKeys() };
  };
  return listChoice("group", "Group by", now, { page: "", unfolded: [] });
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
  const node = el("input.run-box", { type: "checkbox", "aria-label": name });
  node.onchange = () => tick([name], node.checked);
  const update = () => {
    node.checked = isShown(name);
    node.style.setProperty("--colour", node.checked ? colourOf(name) : "");
  };
  return { node, update };
}

/** Makes the anchor `node` open a run's page. The address is short, as there may be thousands. */
export function runLink(name, node) {
  const place = { view: "runs", open: name };
  node.setAttribute("href", `#${new URLSearchParams(place)}`);
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    state.go(place);
    scrollTo(0, 0);
  };
  return node;
}

/** The button that gives a card the page's full width. */
export function widener(card, name) {
  const isWide = () => state.getAll("wide").includes(name);
  const onclick = () => {
    state.toggle("wide", name);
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
