"""The headings of the columns that describe a table's rows. In each list the earlier wins."""

import re
from collections.abc import Iterable

VALUE, TEXT = "value", "text"
# A row for each value, as metrics are exported.
LONG_COLUMNS = {
    "run": "string",
    "key": "string",
    "step": "int64",
    "time": "float64",
    "worker": "int32",
}
KEYS = ("key", "tag", "metric")
STEPS = ("step", "global_step", "_step", "current_steps", "steps", "iteration", "iter", "epoch")
# These count only if they hold whole numbers, and they are metrics too.
COUNTERS = (
    *("time/total_timesteps", "training_iteration", "trainer/global_step", "train/global_step"),
    *("global_steps", "total_timesteps", "timesteps_total", "timesteps", "#step", "#epoch"),
)
TIMES = ("wall_time", "_timestamp", "timestamp")
DATES = (*TIMES, "time", "datetime")
RUN_IDS = ("run_id", "runid", "run_uuid")
RUNS = (
    *("run", "run_name", "runname", *RUN_IDS, "trial", "trial_name", "trial_id"),
    *("experiment", "experiment_name", "experiment_id", "exp", "exp_name", "exp_id"),
)
# Where each column is a metric, these could mean anything.
LONG_RUNS = (*RUNS, "name", "model", "model_name", "job", "job_name", "job_id", "version")
# Ends the heading of a run's attr where the plain name has another meaning.
ATTR_MARK = " (attr)"


def folded(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.lower())


def holds_values(name: str) -> bool:
    return bool(re.fullmatch(r"value(_\d+)?|text", folded(name)))


def is_long(names: Iterable[str]) -> bool:
    found = set(map(folded, names))
    return found >= {VALUE, "step"} and not found.isdisjoint(KEYS)


def gpu_column(names: Iterable[str]) -> str | None:
    """The one in which nvidia-smi numbers its GPUs."""
    found = set(names)
    if "gpu" in found and found & {"pwr", "sm"}:
        return "gpu"
    query = r"(utilization|memory|temperature|power|clocks)\.\w"
    return "index" if "index" in found and any(re.match(query, name) for name in found) else None
