import json
import os
import re
import shutil
import subprocess
import sys
import venv

import pytest

from support.places import BIN, ROOT


def test_version(alone):
    version = re.search(r"tensord VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert alone("--version") == f"tensorctl {version}\n"


def test_every_command_has_help_that_fits(alone):
    overview = alone("--help")
    commands = re.findall(r"^  ([a-z]+) ", overview, re.M)
    assert len(commands) >= 24
    for command in commands:
        text = alone(command, "--help")
        assert text == alone("help", command)
        assert text.startswith(f"Usage: tensorctl {command} ")
        assert f"\n  tensorctl {command}" in text
        assert max(map(len, (overview + text).splitlines())) <= 80


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("vlaues x", "did you mean 'values'?"),
        ("list", "did you mean 'ls'?"),
        ("accum", "did you mean 'accumulate'?"),
        ("xyzzy", "there is no command 'xyzzy'\n"),
        ("--json", "expected a command"),
        ("info", "info needs NAME"),
        ("ls a b", "put a pattern in quotes"),
        ("ls --bins 3", "ls has no option '--bins'"),
        ("--bins 3 ls", "'--bins' does not belong before ls"),
        ("tail x -n", "'-n' needs a value"),
        ("tail x -n -1", "--rows: expected 0 or more, got '-1'"),
        ("create x --capacity 1.5", "--capacity: expected a 64-bit integer, got '1.5'"),
        ("create x --capacity 99999999999999999999", "expected a 64-bit integer"),
        ("create x --shape 3x4", "such as 3,?"),
        ("create x --spec {} --dtype int8", "--spec takes the place of"),
        ("create x --spec null", "expected a JSON object"),
        ("hist x --range 1", "expected LOW:HIGH"),
        ("take x --timeout soon", "expected a number"),
        ("reduce x sum --axis rows", "an integer or 'all'"),
        ("values x 1:2:3:4", "expected a slice"),
        ("values x a:b", "expected a slice"),
        ("values x ::0", "step cannot be 0"),
        ("append x 1 [1,", "row 2: expected JSON"),
        ("log r loss", "expected KEY=VALUE"),
        ("log r loss=", "expected KEY=VALUE"),
        ("log r a=1 a=2", "a: the key comes twice"),
        ("call info {", "expected JSON"),
    ],
)
def test_wrong_usage_is_status_2_and_needs_no_daemon(alone, words, says):
    assert says in alone(*words.split(), status=2)


def test_no_daemon_is_status_3(alone, folder):
    assert str(folder / "none") in alone("ls", "-a", folder / "none", status=3)
    assert alone("ls", status=3)


def test_refusal_is_status_1(ctl):
    assert "missing" in ctl("info", "missing", status=1)


def test_options_go_anywhere_and_negative_numbers_are_arguments(ctl):
    ctl("append", "x", "-1.5", "-2", "-Infinity", "-1e3")
    expected = "[-Infinity, -1000.0]\n"
    assert ctl("values", "x", "-2:", "--json") == expected
    assert ctl("-n", "2", "--json", "tail", "x") == expected
    assert ctl("tail", "--json", "x", "-n2") == expected
    ctl("append", "--", "--json", "7")
    assert ctl("values", "--", "--json") == "7\n"


def test_output_that_cannot_be_written_is_a_failure(ctl):
    with open("/dev/full", "w") as full:
        result = subprocess.run(["tensorctl", "stats"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1
    assert b"No space left" in result.stderr


@pytest.fixture
def echoing_package(folder, monkeypatch):
    """A package named tensord that prints how it was run."""
    package = folder / "site" / "tensord"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "__main__.py").write_text(
        "import json, sys; print(json.dumps([sys.prefix, *sys.argv[1:]]))"
    )
    monkeypatch.setenv("PYTHONPATH", str(package.parent))


def test_python_gets_the_command_and_not_the_current_directory(
    alone, echoing_package, folder, monkeypatch
):
    (folder / "tensord.py").write_text("raise SystemExit('ran the stray file')")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TENSORD_PYTHON", sys.executable)
    seen = alone.json("import", "a b.csv", "--run", "r", "-a", "here", "--new", "--", "--json")
    assert seen[1:] == [
        "-a", "here", "--json", "import", "a b.csv", "--run", "r", "--new", "--", "--json",
    ]  # fmt: skip


@pytest.mark.parametrize("place", ["bin", "lib/python{}.{}/site-packages/tensord/bin"])
def test_python_is_that_of_the_programs_environment(echoing_package, folder, place):
    venv.create(folder / "env", symlinks=True)
    directory = folder / "env" / place.format(*sys.version_info)
    directory.mkdir(parents=True, exist_ok=True)
    program = shutil.copy(BIN / "tensorctl", directory)
    prefix, command = json.loads(subprocess.check_output([program, "web"]))
    assert os.path.samefile(prefix, folder / "env")
    assert command == "web"


def test_a_missing_package_says_how_to_install_it(alone, folder, monkeypatch):
    venv.create(folder / "env", symlinks=True)
    monkeypatch.delenv("PYTHONPATH")
    for python in (folder / "env/bin/python", folder / "none"):
        monkeypatch.setenv("TENSORD_PYTHON", str(python))
        message = alone("web", status=1)
        assert 'pip install ".[files,web]"' in message
        assert str(python) in message
