// Requests to the dashboard's server.
import { paced } from "./pace.js";
import * as state from "./state.js";

export class Locked extends Error {}

/**
 * Moves a token from the URL to storage. Unlike a cookie, storage belongs to one port, so no other
 * server on this machine is ever sent the token.
 */
export function adoptToken() {
  const token = state.get("token");
  if (!token) return false;
  localStorage.setItem("token", token);
  state.set({ token: "" });
  return true;
}

export async function open(route, query = {}, signal = null) {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    [value ?? []].flat().map((each) => [key, each]),
  );
  const token = encodeURIComponent(localStorage.getItem("token"));
  const response = await fetch(`api/${route}?${new URLSearchParams(pairs)}`, {
    headers: { Authorization: `Bearer ${token}` },
    signal,
  });
  if (response.status === 401) throw new Locked();
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const get = async (route, query) => (await open(route, query)).json();

/**
 * Returns `want(query, version)`, which fetches only if either differs from the last time.
 * `show(data, query)` gets each answer, and `fail(error)` each failure.
 */
export function resource(route, show, fail) {
  let latest;
  let signature;
  const load = paced(() => {
    const query = latest;
    return get(route, query).then((data) => show(data, query), fail);
  });
  return (query, version) => {
    const next = JSON.stringify([query, version]);
    if (next === signature) return;
    [latest, signature] = [query, next];
    load();
  };
}
