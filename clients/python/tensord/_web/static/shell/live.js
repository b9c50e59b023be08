// Follows the daemon's changes while the page is visible, and reconnects by itself.
import * as api from "./api.js";
import { absorb, catalog, forgetVersions, loadAll, reloadRuns } from "./catalog.js";
import { paced, sleep } from "./pace.js";

const RETRY_MS = 1500;
const STATUS_POLL_MS = 3000;
const ABANDONED_AFTER_S = 3600;

async function* events(signal) {
  const response = await api.open("changes", {}, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

const visibilityChange = () =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

function runningRuns() {
  const since = Date.now() / 1000 - ABANDONED_AFTER_S;
  return [...catalog.runs.values()]
    .filter((run) => run.attrs.get("status") === "running" && run.updated > since)
    .map((run) => run.name);
}

/** `changed(names)` follows each update. `status(error)` gets null while all is well. */
export async function follow(changed, status) {
  const pending = { reset: false, statuses: false, names: new Set() };
  let connection = new AbortController();
  let online = false;

  const catchUp = paced(async () => {
    const { reset, statuses } = pending;
    const names = [...pending.names];
    Object.assign(pending, { reset: false, statuses: false, names: new Set() });
    try {
      if (reset) await loadAll().then(forgetVersions);
      else await absorb(names);
      if (statuses) await reloadRuns(runningRuns());
      changed(names);
    } catch (error) {
      connection.abort(error); // The next connection begins with a reset, so nothing is missed.
    }
  });

  // The daemon announces changes to buffers only, so the end of a run has to be asked for.
  setInterval(() => {
    pending.statuses = online && runningRuns().length > 0;
    if (pending.statuses) catchUp();
  }, STATUS_POLL_MS);

  // A hidden tab gives up its connection, of which a browser allows few for each server.
  document.addEventListener("visibilitychange", () => document.hidden && connection.abort());

  for (;;) {
    while (document.hidden) await visibilityChange();
    connection = new AbortController();
    try {
      for await (const event of events(connection.signal)) {
        online = event.problem === null;
        status(online ? null : new Error(event.problem));
        pending.reset ||= event.reset;
        for (const name of event.names) pending.names.add(name);
        if (online) catchUp();
      }
    } catch (error) {
      if (error.name !== "AbortError") status(error);
    }
    online = false;
    if (!document.hidden) await sleep(RETRY_MS);
  }
}
