// The list of runs beside the charts, which is also their legend.
import { catalog } from "./catalog.js";
import { groupChoice, runCheckbox, runLink, runSearchBox } from "./controls.js";
import { el, keyedList, nameNode, setText } from "./dom.js";
import { attr } from "./format.js";
import * as chosen from "./selection.js";

const PAGE = 60;

function runItem(name, highlight) {
  const box = runCheckbox(name);
  const status = el("span.run-status");
  const only = el("button.only", { tabIndex: -1, onclick: () => chosen.pick([name]) }, "only");
  const label = el("label", {}, box.node, nameNode(name));
  const link = runLink(name, el("a.open", { title: "Open this run" }));
  const node = el("li", {}, label, only, status, link);
  node.onmouseenter = () => highlight(chosen.isShown(name) ? name : null);
  node.onmouseleave = () => highlight(null);
  const update = () => {
    box.update();
    status.title = status.dataset.status = attr(catalog.runs.get(name).status ?? "");
  };
  return { node, update };
}

/** `highlight` gets the name of the run under the pointer, or null. */
export function sidebar(highlight = () => {}) {
  let limit = PAGE;
  const search = runSearchBox();
  const groups = groupChoice();
  const summary = el("summary");
  const list = el("ul.run-list", { "aria-label": "Runs" });
  const showItems = keyedList(list, (name) => runItem(name, highlight));
  const more = el("button", { onclick: showMore }, "More runs");
  const button = (text, title, onclick) => el("button", { title, onclick }, text);
  const newest = button("Newest", "Follow the newest runs that match", chosen.pickNewest);
  const picks = el(
    "div.segments",
    {},
    newest,
    button("All", "Show all that match, or as many as fit", () =>
      chosen.pick(chosen.selection().matching.map((run) => run.name)),
    ),
    button("None", "Show none", () => chosen.pick([])),
  );
  const open = matchMedia("(min-width: 761px)").matches;
  const runs = el("details", { open }, summary, picks, list, more);
  const node = el("aside", {}, search.node, groups.node, runs);

  function showMore() {
    limit += PAGE;
    update();
  }

  function update() {
    const { matching, shown } = chosen.selection();
    search.update();
    groups.update();
    setText(summary, `${chosen.describeSelection()} · ${shown.length} shown`);
    newest.ariaPressed = !chosen.isPicked();
    showItems([...matching.slice(0, limit), ...shown].map((run) => run.name));
    more.hidden = matching.length <= limit;
  }

  return { node, update };
}
