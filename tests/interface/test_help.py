"""What `help` and completion show of the Python package."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import tensord

pytestmark = pytest.mark.unsanitized

# These take whatever another program or library does.
OPEN_ENDED = re.compile(r"tensord\.(serve|wandb\..*|(aio\.)?Client\.call)")


def public(path, thing):
    if inspect.ismodule(thing):
        for name in thing.__all__:
            yield from public(f"{path}.{name}", getattr(thing, name))
    elif callable(thing) or isinstance(thing, property):
        yield path, thing
    if inspect.isclass(thing):
        ours = [base for base in thing.__mro__ if base.__module__.startswith("tensord")]
        for name in {name for base in ours for name in vars(base) if not name.startswith("_")}:
            yield from public(f"{path}.{name}", getattr(thing, name))


CALLS = dict(
    each
    for name in ("tensord", "tensord.aio", "tensord.wandb")
    for each in public(name, importlib.import_module(name))
)


def test_every_public_call_has_a_docstring():
    assert not sorted(path for path, thing in CALLS.items() if not inspect.getdoc(thing))


def test_options_are_named_and_typed():
    vague = [
        f"{path}: {parameter}"
        for path, thing in CALLS.items()
        if inspect.isfunction(inspect.unwrap(thing)) and not OPEN_ENDED.fullmatch(path)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.kind is parameter.VAR_KEYWORD
        or (parameter.kind is parameter.KEYWORD_ONLY and parameter.annotation is parameter.empty)
    ]
    assert not vague, "see _keywords.py"
    assert "skip_nan: bool | None = None" in str(inspect.signature(tensord.Buffer.mean))


def test_the_client_names_each_option_of_the_wire():
    record = Path(__file__).with_name("wire.txt").read_text()
    unnamed = [
        (method, option)
        for method, option in re.findall(r"^(\w+) (\w+)$", record, re.MULTILINE)
        if hasattr(tensord.Client, method)
        and option not in inspect.signature(getattr(tensord.Client, method)).parameters
    ]
    assert not unnamed, "see _keywords.py"


def test_each_public_module_is_an_attribute_of_the_package(monkeypatch):
    modules = pkgutil.iter_modules(tensord.__path__)
    lazy = [
        each.name for each in modules if each.name[0] != "_" and each.name not in tensord.__all__
    ]
    monkeypatch.setattr(importlib, "import_module", lambda name: name)
    assert "keras" in lazy
    assert [tensord.__getattr__(name) for name in lazy] == [f"tensord.{name}" for name in lazy]
