"""`wandb.init`: names a new run, or finds the one to resume."""

import os
import re
import secrets
import shlex
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, Literal

import tensord
from tensord._client import Client, for_tracker
from tensord._dropping import warn_once
from tensord._errors import Error, ExistsError, InvalidError, NotFoundError
from tensord._methods import Methods
from tensord._opening import make_afresh
from tensord._patterns import escape
from tensord.wandb._config import read_settings
from tensord.wandb._run import ID, LABELS, Run

_WORDS = (
    "amber bold brisk calm clear deep eager fair keen mild quiet swift vivid warm",
    "brook cedar cliff comet dune fern grove heron lark maple otter reef ridge wren",
)
_VARIABLES = {
    "project": "WANDB_PROJECT",
    "name": "WANDB_NAME",
    "id": "WANDB_RUN_ID",
    "resume": "WANDB_RESUME",
    "mode": "WANDB_MODE",
    "dir": "WANDB_DIR",
    "group": "WANDB_RUN_GROUP",
    "job_type": "WANDB_JOB_TYPE",
    "notes": "WANDB_NOTES",
    "tags": "WANDB_TAGS",
}
_RESUMES = (None, False, True, "allow", "auto", "must", "never")
_UNSUPPORTED = ("fork_from", "monitor_gym", "save_code", "sync_tensorboard", "tensorboard")


class Settings(SimpleNamespace):
    """Takes any keywords. `init` reads those that it has itself, and `x_disable_stats`."""


def generate_id(length: int = 8) -> str:
    # Not from `random`, which scripts seed.
    return "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz0123456789") for _ in range(length))


def init(
    entity: str | None = None,
    project: str | None = None,
    dir: str | os.PathLike[str] | None = None,
    id: str | None = None,
    name: str | None = None,
    notes: str | None = None,
    tags: Iterable[str] | None = None,
    config: Any = None,
    *,
    config_exclude_keys: Iterable[str] | None = None,
    config_include_keys: Iterable[str] | None = None,
    group: str | None = None,
    job_type: str | None = None,
    mode: str | None = None,
    reinit: bool | str | None = None,
    resume: bool | str | None = None,
    resume_from: str | None = None,
    settings: Any = None,
    system: bool = True,
    on_error: Literal["raise", "warn"] = "warn",
    client: Client | None = None,
    **others: Any,
) -> Run:
    """Starts the run `PROJECT/NAME`. The last three keywords are tensord's own."""
    preset = dict(settings) if isinstance(settings, dict) else dict(vars(settings or Settings()))
    given = _choose(locals(), preset)
    if (active := _active(reinit or preset.get("reinit"))) is not None:
        return active
    for option in filter(others.get, _UNSUPPORTED):
        warn_once(f"wandb.init({option}=...) does nothing in tensord")
    chosen = read_settings(config)
    for key in set(config_exclude_keys or ()) | chosen.keys() - set(config_include_keys or chosen):
        chosen.pop(key, None)
    system = system and not (preset.get("x_disable_stats") or preset.get("_disable_stats"))

    run = _open(given, resume_from, client, on_error, system)
    run.settings = Settings(**preset | vars(given))
    run.config.update(chosen)
    for label in LABELS:
        if value := getattr(given, label):
            setattr(run, label, value)
    if reinit != "create_new":
        Run._current = run
    return run


def _choose(arguments: dict[str, Any], preset: dict[str, Any]) -> SimpleNamespace:
    """An argument comes before the settings, and those before the environment."""
    given = SimpleNamespace()
    for key, variable in _VARIABLES.items():
        sources = arguments[key], preset.get(key), preset.get(f"run_{key}"), os.getenv(variable)
        setattr(given, key, next((each for each in sources if each not in (None, "")), None))
    return given


def _active(reinit: bool | str | None) -> Run | None:
    """The run that `init` is to return again, if any."""
    if not (run := Run._current) or run._process != os.getpid() or reinit == "create_new":
        return None
    if reinit == "return_previous":
        return run
    run.finish()
    return None


def _open(
    given: SimpleNamespace,
    resume_from: str | None,
    client: Client | None,
    on_error: Literal["raise", "warn"],
    system: bool,
) -> Run:
    project, id, resume = given.project or "uncategorized", given.id, given.resume
    if resume not in _RESUMES:  # an older W&B took the id here
        id, resume = id or resume, "allow"
    last_step = None
    if resume_from:
        if not (parts := re.fullmatch(r"(.+)\?_step=(\d+)", resume_from)):
            raise InvalidError(f'expected resume_from="ID?_step=N", got {resume_from!r}')
        id, last_step, resume = parts[1], int(parts[2]), "must"
    id = id and str(id)
    name = f"{project}/{given.name or id or _readable_name()}"
    run = found = None
    if given.mode != "disabled":
        client, policy = for_tracker(client, on_error)
        # Its own connection finds the name, so a lost daemon is waited for only once.
        unnamed = tensord.Run(
            client, name, dict.fromkeys(("worker", "max_rows", "persist")), policy
        )
        writer = unnamed._writer
        try:
            found = _find(writer, project, id, resume) if resume else None
            _check(found, id, resume)
            name = found["name"] if found else make_afresh(writer, name, None, replace=False)
        except (ExistsError, NotFoundError):
            raise
        except Error:
            if on_error == "raise":
                raise
            name = f"{name}-{generate_id()}"  # holding it tells of the trouble
        run = unnamed._beside(name)
        if run._drops:
            run._drops.run = name
        if system:
            run._watch_system()
        run._hold(attr=False)
    id = found["attrs"][ID] if found else id or generate_id()
    folder = os.path.abspath(os.path.join(given.dir or "", "wandb", f"run-{id}", "files"))
    opened = Run(run, project, name.removeprefix(f"{project}/"), id, folder)
    if found:
        opened._resume(found, last_step)
    else:
        opened._store({ID: id})
    return opened


def _readable_name() -> str:
    return "-".join(secrets.choice(words.split()) for words in _WORDS)


def _find(client: Methods, project: str, id: str | None, resume: Any) -> dict[str, Any] | None:
    """The newest run with this id. With none, "auto" takes this command's last, if it broke off."""
    runs = [run for run in client.runs(f"{escape(project)}/*") if ID in run["attrs"]]
    runs.sort(key=lambda run: -run["created"])
    if id or resume not in ("auto", True):
        return next((run for run in runs if run["attrs"][ID] == id), None)
    last = next(filter(_is_of_this_command, runs), None)
    return last if last and last["status"] in ("failed", "crashed") else None


def _is_of_this_command(run: dict[str, Any]) -> bool:
    origin = run.get("origin") or {}
    with suppress(ValueError):  # a long one is cut short, maybe within quotes
        command = shlex.split(origin.get("command") or "")
        return (origin.get("host"), command) == (socket.gethostname(), sys.orig_argv)
    return False


def _check(found: dict[str, Any] | None, id: str | None, resume: Any) -> None:
    if found and resume == "never":
        raise ExistsError(f'resume is "never", but the run {found["name"]!r} has the id {id!r}')
    if not found and resume == "must":
        raise NotFoundError(f"there is no run with the id {id!r} to resume in this project")
