// Follows the daemon's changes while the page is visible, and reconnects by itself.
import * as api from "./api.js";
import { absorb, catalog, forgetVersions, loadAll } from "./catalog.js";
import { paced, sleep } from "./pace.js";

const RETRY_MS = 1500;
const SILENCE_MS = 6000;
const STATUS_POLL_MS = 3000;
const ABANDONED_AFTER_S = 3600;

/** The server also sends a space now and then. `heard` follows whatever comes. */
async function* events(signal, heard) {
  const response = await api.open("changes", {}, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(api.explain);
  let rest = "";
  for (let chunk = await read(); !chunk.done; chunk = await read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
    heard();
  }
}

const visibilityChange = () =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

function runningRuns() {
  const since = Date.now() / 1000 - ABANDONED_AFTER_S;
  return [...catalog.runs.values()]
    .filter((run) => run.status === "running" && run.updated > since)
    .map((run) => run.name);
}

/** `changed(names)` follows each update. `status(error)` gets null while all is well. */
export async function follow(changed, status) {
  const pending = { reset: false, runs: new Set(), names: new Set() };
  let connection = new AbortController();
  let mustPoll = false;
  let silence;

  function expectWord() {
    clearTimeout(silence);
    silence = setTimeout(() => status(new api.Unavailable()), SILENCE_MS);
  }

  const catchUp = paced(async () => {
    const { reset, runs } = pending;
    const names = [...pending.names];
    Object.assign(pending, { reset: false, runs: new Set(), names: new Set() });
    try {
      if (reset) await loadAll().then(forgetVersions);
      else await absorb(names, runs);
      changed(names);
    } catch (error) {
      connection.abort(error); // The next connection begins with a reset, so nothing is missed.
    }
  });

  // The first release's daemon tells only of buffers, so the end of a run has to be asked for.
  setInterval(() => {
    if (!mustPoll) return;
    for (const name of runningRuns()) pending.runs.add(name);
    if (pending.runs.size > 0) catchUp();
  }, STATUS_POLL_MS);

  // A hidden tab gives up its connection, of which a browser allows few for each server.
  document.addEventListener("visibilitychange", () => document.hidden && connection.abort());

  for (;;) {
    while (document.hidden) await visibilityChange();
    connection = new AbortController();
    let problem;
    const heard = () => {
      if (problem !== undefined) status(problem);
      expectWord();
    };
    expectWord();
    try {
      for await (const event of events(connection.signal, heard)) {
        const online = event.problem === null;
        mustPoll = online && event.poll;
        problem = online ? null : new Error(event.problem);
        pending.reset ||= event.reset;
        for (const name of event.names) pending.names.add(name);
        for (const name of event.runs ?? []) pending.runs.add(name);
        if (online) catchUp();
      }
    } catch (error) {
      if (error.name !== "AbortError") status(error);
    }
    clearTimeout(silence);
    mustPoll = false;
    if (!document.hidden) await sleep(RETRY_MS);
  }
}
