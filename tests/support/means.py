"""The means of a metric's steps, worked out plainly."""

import numpy as np

MEAN_KEYS = ["last_mean", "last_step", "min_mean", "min_step", "max_mean", "max_step"]


def step_means(steps, values):
    """Like the daemon, it sums in the order of the rows, so the two agree to the bit."""
    found = dict.fromkeys(MEAN_KEYS)
    if len(steps) == 0:
        return found
    found |= {"last_mean": np.nan, "last_step": steps.max()}
    finite = np.isfinite(values)
    if finite.any():
        distinct, groups = np.unique(steps[finite], return_inverse=True)
        values = values[finite].astype(float)
        least, most = np.full(len(distinct), np.inf), np.full(len(distinct), -np.inf)
        np.minimum.at(least, groups, values)
        np.maximum.at(most, groups, values)
        means = np.clip(np.bincount(groups, values) / np.bincount(groups), least, most)
        if distinct[-1] == steps.max():
            found["last_mean"] = means[-1]
        for which, at in ("min", means.argmin()), ("max", means.argmax()):
            found |= {f"{which}_mean": means[at], f"{which}_step": distinct[at]}
    return found
