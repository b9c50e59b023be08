// Requests to the dashboard's server.
import { paced } from "./pace.js";
import * as state from "./state.js";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 15_000;

export class Locked extends Error {}

/** A failure that is not the request's fault, and so may pass. */
export class Unavailable extends Error {
  constructor(message = "tensorctl web does not answer") {
    super(message);
  }
}

/** Takes a token out of the URL. It stays with this tab until the server has accepted it. */
export function adoptToken() {
  const token = state.get("token");
  if (!token) return false;
  sessionStorage.setItem("token", token);
  state.set({ token: "" });
  return true;
}

/** Unlike a cookie, storage belongs to one port, so no other server is ever sent the token. */
async function fetchWithToken(url, signal) {
  const offered = sessionStorage.getItem("token");
  const token = encodeURIComponent(offered ?? localStorage.getItem("token"));
  const response = await fetch(url, { headers: { Authorization: `Bearer ${token}` }, signal });
  if (offered === null) return response;
  if (response.ok) localStorage.setItem("token", offered);
  else if (response.status !== 401) return response;
  if (sessionStorage.getItem("token") === offered) sessionStorage.removeItem("token");
  return response.ok ? response : fetchWithToken(url, signal);
}

/** A browser reports a lost connection as a TypeError, in words of its own. */
export function explain(error) {
  throw error instanceof TypeError ? new Unavailable() : error;
}

export async function open(route, query = {}, signal = null) {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    [value ?? []].flat().map((each) => [key, each]),
  );
  const url = `api/${route}?${new URLSearchParams(pairs)}`;
  const response = await fetchWithToken(url, signal).catch(explain);
  if (response.ok) return response;
  if (response.status === 401) throw new Locked();
  const message = (await response.text()) || `the request failed with status ${response.status}`;
  throw response.status >= 500 ? new Unavailable(message) : new Error(message);
}

export const get = async (route, query) => (await open(route, query)).json().catch(explain);

/** Has the page updated a little later, if this failure may have passed by then. */
export function retryAfter(error, forget, delay = FIRST_RETRY_MS) {
  if (!(error instanceof Unavailable)) return;
  setTimeout(() => {
    forget();
    state.refresh();
  }, delay);
}

/**
 * Returns `want(query, version)`, which fetches only if either differs from the last time.
 * `show(data, query)` gets each answer, and `fail(error)` each failure. What failed is
 * fetched again if it is still wanted.
 */
export function resource(route, show, fail) {
  let latest;
  let signature;
  let delay = FIRST_RETRY_MS;
  const load = paced(() => {
    const query = latest;
    const succeeded = (data) => {
      delay = FIRST_RETRY_MS;
      return show(data, query);
    };
    return get(route, query).then(succeeded, (error) => {
      retryAfter(error, () => (signature = undefined), delay);
      delay = Math.min(delay * 2, LONGEST_RETRY_MS);
      fail(error);
    });
  });
  return (query, version) => {
    const next = JSON.stringify([query, version]);
    if (next === signature) return;
    [latest, signature] = [query, next];
    load();
  };
}
