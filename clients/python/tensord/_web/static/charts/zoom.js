// The range of x that all charts share.
import * as state from "../shell/state.js";

export const xKind = () => (["elapsed", "time"].includes(state.get("x")) ? state.get("x") : "step");

/** The two ends as strings, since a step may be too large for a number; null for everything. */
export function currentZoom() {
  const ends = [state.get("from"), state.get("to")];
  const valid = (end) =>
    xKind() === "step" ? /^-?\d+$/.test(end) : end && Number.isFinite(Number(end));
  return ends.every(valid) && Number(ends[0]) <= Number(ends[1]) ? ends : null;
}

export const resetZoom = () => currentZoom() && state.go({ from: "", to: "" });

/** `low` and `high` are in the chart's own coordinates. */
export function zoomTo(chart, low, high) {
  if (chart.xKind === "step") {
    const [from, to] = [Math.floor(low), Math.ceil(high)].map((end) => chart.origin + BigInt(end));
    state.go({ from, to });
  } else if (high - low > 1e-3) {
    state.go({ from: low.toFixed(4), to: high.toFixed(4) });
  }
}

/** Moves each end by a share of the present width. */
export function nudgeZoom(chart, lowShare, highShare) {
  const [low, high] = chart.xRange;
  zoomTo(chart, low + (high - low) * lowShare, high + (high - low) * highShare);
}
