"""Stands in for Weights & Biases: `from tensord import wandb`."""

import sys
import types
from typing import Any

from tensord._errors import Error
from tensord._media import Audio, Histogram, Image, Table, Video
from tensord.wandb import _ignored, _opening
from tensord.wandb._config import Config, Summary
from tensord.wandb._opening import Settings, init
from tensord.wandb._run import Run

__all__ = [
    "Audio",
    "Config",
    "Error",
    "Histogram",
    "Image",
    "Run",
    "Settings",
    "Table",
    "Video",
    "define_metric",
    "finish",
    "init",
    "log",
]

errors = types.SimpleNamespace(Error=Error, UsageError=Error, CommError=Error)
util = types.SimpleNamespace(generate_id=_opening.generate_id)


def log(data: Any, step: int | None = None, commit: bool | None = None, sync: Any = None) -> None:
    """`log` of the current run."""
    _current("log()").log(data, step, commit)


def define_metric(name: str, *arguments: Any, **keywords: Any) -> Any:
    """`define_metric` of the current run."""
    return _current("define_metric()").define_metric(name, *arguments, **keywords)


def finish(exit_code: int | None = None, quiet: bool | None = None) -> None:
    """Finishes the current run, if there is one."""
    if Run._current:
        Run._current.finish(exit_code)


def _current(use: str) -> Run:
    if not Run._current:
        raise Error(f"call wandb.init() before wandb.{use}")
    return Run._current


class _Module(types.ModuleType):
    @property
    def run(self) -> Run | None:
        return Run._current

    @property
    def summary(self) -> Summary:
        return _current("summary").summary

    @property
    def config(self) -> Config:
        return _current("config").config

    @config.setter
    def config(self, settings: Any) -> None:
        self.config.update(settings)


def __getattr__(name: str) -> Any:
    return _ignored.lookup("wandb", name, _ignored.OF_THE_MODULE)


sys.modules[__name__].__class__ = _Module
