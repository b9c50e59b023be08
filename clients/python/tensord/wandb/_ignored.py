"""The parts of W&B that need its service. Using one warns once, and does nothing."""

from collections.abc import Collection, Iterator
from typing import Any, Self

from tensord._dropping import warn_once

_SHARED = {
    *("alert", "mark_preempting", "restore", "save", "unwatch", "watch"),
    *("link_model", "log_artifact", "log_model", "use_artifact", "use_model"),
}
OF_A_RUN = _SHARED | {
    *("display", "finish_artifact", "link_artifact", "log_code", "pin_config_keys"),
    *("plot_table", "status", "upsert_artifact", "write_logs"),
}
OF_THE_MODULE = _SHARED | {
    *("login", "require", "setup", "teardown", "termerror", "termlog", "termwarn"),
    *("agent", "controller", "sweep", "gym", "tensorboard", "sklearn", "plot", "plot_table"),
    *("AlertLevel", "Api", "Artifact", "Classes", "Graph", "Html", "Molecule", "Object3D"),
    "Plotly",
}


class Ignored:
    """Its attributes, items and results are ignored too, and `log` skips it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *arguments: Any, **keywords: Any) -> Self:
        warn_once(f"{self._name} does nothing in tensord")
        return self

    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __getitem__(self, key: Any) -> Self:
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"<{self._name}, which does nothing>"


def lookup(owner: str, name: str, known: Collection[str]) -> Ignored:
    if name not in known:
        raise AttributeError(f"tensord's {owner} has no attribute {name!r}")
    return Ignored(f"wandb.{name}")
