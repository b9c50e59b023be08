// Starts the page, and keeps the chosen view on it.
import { mount as mountCharts } from "../charts/view.js";
import { adoptToken, Locked } from "./api.js";
import { catalog, loadFirstPage } from "./catalog.js";
import { setText } from "./dom.js";
import { filterRuns } from "./filter.js";
import { follow } from "./live.js";
import { locked, welcome } from "./notices.js";
import { sleep } from "./pace.js";
import * as state from "./state.js";
import { setUpTheme } from "./theme.js";

// Only the charts are loaded up front, so that the first one comes early.
const VIEWS = new Map([
  ["charts", () => mountCharts],
  ["media", async () => (await import("../media/view.js")).mount],
  ["runs", async () => (await import("../runs/view.js")).mount],
  ["sweep", async () => (await import("../sweep/view.js")).mount],
  ["buffers", async () => (await import("../buffers/view.js")).mount],
  ["welcome", () => welcome],
  ["locked", () => locked],
]);
const FIRST_CHART_PATIENCE_MS = 500;

const root = document.documentElement;
const tabs = [...document.querySelectorAll("nav a")];
let current = { name: null, view: null };
let isLocked = false;

function chooseView() {
  const tab = tabs.find((each) => each.dataset.view === state.get("view")) ?? tabs[0];
  for (const each of tabs) {
    each.ariaCurrent = each === tab ? "page" : null;
    each.href = state.link({
      view: each === tabs[0] ? "" : each.dataset.view,
      buffer: "",
      open: "",
    });
  }
  document.title = `${tab.textContent} · tensord`;
  if (isLocked) return "locked";
  const empty = catalog.complete && catalog.runs.size === 0;
  return empty && tab.dataset.view !== "buffers" ? "welcome" : tab.dataset.view;
}

/** `names` are the buffers that just changed. */
async function render(names = []) {
  const name = chooseView();
  filterRuns(render);
  if (name !== current.name) {
    const mount = await VIEWS.get(name)();
    if (name !== chooseView()) return;
    if (name !== current.name) {
      current.view?.destroy?.();
      current = { name, view: mount() };
      document.querySelector("main").replaceChildren(current.view.node);
    }
  }
  current.view.update(names);
}

function showStatus(error) {
  const status = document.getElementById("status");
  const problem = document.getElementById("problem");
  const wasLocked = isLocked;
  isLocked = error instanceof Locked;
  setText(status, (status.dataset.status = error ? "offline" : "live"));
  problem.hidden = !error || isLocked;
  setText(problem, error ? `Reconnecting: ${error.message}` : "");
  if (isLocked !== wasLocked) render();
}

setUpTheme();
adoptToken();
state.watch(() => adoptToken() || render());
const firstChart = new Promise((resolve) =>
  root.addEventListener("chartdrawn", resolve, { once: true }),
);
firstChart.then(() => (root.dataset.ready = performance.now().toFixed()));
await loadFirstPage(state.getAll("run")).catch(showStatus);
await render();
// Following begins by reading every run, which must not hold up the first chart.
if (current.name === "charts") await Promise.race([firstChart, sleep(FIRST_CHART_PATIENCE_MS)]);
follow(render, showStatus);
