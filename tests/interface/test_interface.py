"""Everything that users' programs may rely on, held to the record beside this file."""

import ast
import importlib
import inspect
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

import tensord
from support.places import BIN, BUILD, ROOT
from support.wire import Refused

pytestmark = pytest.mark.unsanitized

HANDLES = ("Accumulator", "Buffer", "Config", "Run")  # which only the library makes
INCIDENTAL = ("__init__", "__del__", "__repr__", "__str__", "__annotate_func__")


def hold_to_record(name, lines):
    record, present = Path(__file__).with_name(f"{name}.txt"), set(lines)
    if os.environ.get("TD_TEST_RECORD"):
        record.write_text("".join(f"{line}\n" for line in sorted(present)))
    recorded = set(record.read_text().splitlines())
    assert not recorded - present, "these were released, and have gone or changed"
    assert not present - recorded, "new, so for ever: hide them, or record with TD_TEST_RECORD=1"


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_exported_symbols():
    hold_to_record(
        "symbols",
        (
            f"{library} {symbol}"
            for library in ("libtensord.so.1", "libtensord-core.so.1")
            for symbol in output(
                "nm", "-D", "--defined-only", "-j", BUILD / "lib" / library
            ).split()
        ),
    )


def c_declarations(header):
    text = re.sub(r"/\*.*?\*/|#ifdef __cplusplus.*?#endif", "", header.read_text(), flags=re.DOTALL)
    text = text.replace("\\\n", "")
    yield from re.findall(r"^#define \w+.+", text, re.MULTILINE)
    yield from re.findall(r"^TD_API [^;]*|^static inline [^{]*", text, re.MULTILINE)
    yield from re.findall(
        r"^typedef [^{;]*;|^(?:typedef )?struct \w+ {.*?^}[^;]*", text, re.M | re.S
    )
    for name, members in re.findall(r"enum (\w*) ?{(.*?)}", text, re.DOTALL):
        for index, member in enumerate(filter(str.strip, members.split(","))):
            yield f"enum {name} {member}" + ("" if "=" in member else f" is number {index}")


def test_c_declarations():
    headers = [*ROOT.glob("lib/include/**/*.h"), *ROOT.glob("clients/c/include/**/*.h")]
    found = (declaration for header in headers for declaration in c_declarations(header))
    hold_to_record("c", (" ".join(declaration.split()) for declaration in found))


def parameters(function):
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return ""
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(bare)))


def python_names(path, thing):
    if inspect.ismodule(thing):
        for name in thing.__all__:
            yield from python_names(f"{path}.{name}", getattr(thing, name))
    elif inspect.isclass(thing):
        bases = [base.__name__ for base in thing.__mro__[1:-1] if issubclass(base, BaseException)]
        made_by = "" if thing.__name__ in HANDLES or ".aio." in path else parameters(thing)
        yield f"{path}{made_by} {' '.join(bases)}".strip()
        ours = [base for base in thing.__mro__ if base.__module__.startswith("tensord")]
        for name in {name for base in ours for name in vars(base)}:
            member = getattr(thing, name, None)
            special = name.endswith("__") and inspect.isfunction(member) and name not in INCIDENTAL
            if special or not name.startswith("_"):
                yield f"{path}.{name}{parameters(member) if callable(member) else ''}"
    else:
        yield path + (parameters(thing) if callable(thing) else "")


def test_python_names():
    found = (
        python_names(name, importlib.import_module(name))
        for name in ("tensord", "tensord.aio", "tensord.wandb")
    )
    hold_to_record("python", (line for lines in found for line in lines))


def integration_names(name):
    """From its source, since its library is slow to import and may be missing."""
    module = ast.parse((ROOT / f"clients/python/tensord/{name}.py").read_text())
    for node in module.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_"):
            parts = {getattr(part, "name", None): part for part in node.body}
            takes = parts.get("__init__", node).args
            for parameter in (*takes.args, *takes.kwonlyargs):
                parameter.annotation = None
            yield f"tensord.{name}.{node.name}({ast.unparse(takes).removeprefix('self, ')})"


def test_extras_and_what_they_bring(daemon):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [f"extra {extra}" for extra in project["optional-dependencies"]]
    for name in ("huggingface", "keras", "lightning", "torch"):
        lines += integration_names(name)
    with tensord.connect(daemon.address) as td:
        runs = td.runs()
    lines += [
        f"runs().{name}{parameters(getattr(runs, name))}"
        for name in dir(runs)
        if name.startswith("to_")
    ]
    hold_to_record("extras", lines)


def wire_parameters(wire, method):
    """As the daemon's own refusals list them."""
    with pytest.raises(Refused, match="expected the params") as refusal:
        wire.call(method, *range(9))
    arguments = re.search(r"\[(.*)options", refusal.value.message)[1].replace(",", "").split()
    yield f"{method}({', '.join(arguments)})"
    if method != "hello":  # which ignores what it does not know
        numbers = ("holder", "id", "n", "position", "parties", "size", "step", "view", "writer")
        numbers += ("claim", "file", "offset")
        with pytest.raises(Refused, match="unknown option") as refusal:
            wire.call(method, *(1 if each in numbers else "x" for each in arguments), unknown=1)
        options = refusal.value.message.split("it takes ")[1].split(", ")
        yield from (f"{method} {option}" for option in options if option != "none")


def wire_methods():
    return re.findall(r'METHOD\(\w+, "(\w+)"', (ROOT / "protocol/methods.c").read_text())


def test_each_method_and_option_is_in_the_manual(wire):
    pages = "".join(page.read_text() for page in ROOT.glob("docs/protocol*.md"))
    for method in wire_methods():
        assert f"`{method}`" in pages
        for line in list(wire_parameters(wire, method))[1:]:
            assert f"`{line.split()[1]}`" in pages, line


def test_wire_methods(wire):
    lines = [line for method in wire_methods() for line in wire_parameters(wire, method)]
    lines += [f"feature {feature}" for feature in wire.call("hello")["features"]]
    hold_to_record("wire", lines + [f"stats gives {key}" for key in wire.call("stats")])


def flags(program, *command):
    text = output(BIN / program, *command, "--help")
    for short, long in re.findall(r"^ +(?:(-\w),? ?)?(--[\w-]+)?", text, re.MULTILINE):
        yield from (" ".join([program, *command, flag]) for flag in (short, long) if flag)


def test_flags():
    commands = re.findall(r"^  ([a-z]+) ", output(BIN / "tensorctl", "--help"), re.MULTILINE)
    programs = [["tensord"], ["tensorctl"], *(["tensorctl", command] for command in commands)]
    programs += [["tensord-bridge"]] if (BIN / "tensord-bridge").exists() else []
    hold_to_record("flags", (flag for program in programs for flag in flags(*program)))


def test_prometheus_names(start_daemon):
    from prometheus_client.parser import text_string_to_metric_families

    from tensord._web.prometheus import exposition

    with tensord.connect(start_daemon("--max-disk", "1G", persist=True).address) as td:
        td.call("log", "run", {"loss": 1.0})
        with pytest.raises(tensord.NotFoundError):
            td.call("values", "missing")
        families = text_string_to_metric_families(exposition(td).decode())
    samples = ((family.type, sample) for family in families for sample in family.samples)
    hold_to_record(
        "prometheus", (f"{each.name}{{{', '.join(each.labels)}}} {kind}" for kind, each in samples)
    )
