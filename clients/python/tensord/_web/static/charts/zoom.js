// The x axis, and the range of it that all charts with that axis share.
import * as state from "../shell/state.js";

export const metricAxis = (key) => `metric:${key}`;

/** The key of the metric whose values are the axis, or null if it is of steps or times. */
export const metricOf = (axis) => /^metric:(.+)/s.exec(axis)?.[1] ?? null;

/** Empty if each chart is left to its own. */
export function chosenAxis() {
  const axis = state.get("x");
  return ["step", "elapsed", "time"].includes(axis) || metricOf(axis) ? axis : "";
}

const zoomedAxis = () => state.get("along") || chosenAxis() || "step";

/** The two ends as strings, since a step may be too large for a number; null for everything. */
export function currentZoom(axis = zoomedAxis()) {
  const ends = [state.get("from"), state.get("to")];
  const valid = (end) =>
    axis === "step" ? /^-?\d+$/.test(end) : end && Number.isFinite(Number(end));
  const applies = axis === zoomedAxis() && ends.every(valid);
  return applies && Number(ends[0]) <= Number(ends[1]) ? ends : null;
}

export const NO_ZOOM = { from: "", to: "", along: "" };

export const resetZoom = () => currentZoom() && state.go(NO_ZOOM);

/** Steps keep their distance, so that a pan does not widen. Others round outwards. */
function endsOf({ axis, origin }, low, high) {
  if (axis === "step") {
    const from = origin + BigInt(Math.round(low));
    return [from, from + BigInt(Math.max(1, Math.round(high - low)))].map(String);
  }
  if (high - low <= (metricOf(axis) ? Math.abs(high) * 1e-11 : 1e-3)) return null;
  const unit = 10 ** Math.floor(Math.log10((high - low) / 1000));
  const units = [Math.floor(low / unit), Math.ceil(high / unit)];
  return units.map((each) => String(Number((each * unit).toPrecision(15))));
}

/** `low` and `high` are in the chart's own coordinates. Says whether the zoom changed. */
export function zoomTo(chart, low, high, change = state.go) {
  const ends = Number.isFinite(high - low) && endsOf(chart, low, high);
  if (!ends || String(ends) === String(currentZoom(chart.axis))) return false;
  const along = chart.axis === (chosenAxis() || "step") ? "" : chart.axis;
  change({ from: ends[0], to: ends[1], along });
  return true;
}

/** Moves each end by a share of the present width. */
export function nudgeZoom(chart, lowShare, highShare) {
  const [low, high] = chart.xRange;
  // A quarter of very few steps would round to no move at all.
  const pansSteps = chart.axis === "step" && lowShare === highShare;
  const width = pansSteps ? Math.max(high - low, 4) : high - low;
  zoomTo(chart, low + width * lowShare, high + width * highShare);
}
