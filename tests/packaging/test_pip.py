"""Each way to pip install, into a new environment, from a copy of the checkout."""

import fcntl
import json
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support.daemon import wait_until
from support.places import BUILD, ROOT

pytestmark = [pytest.mark.heavy, pytest.mark.unsanitized, pytest.mark.timeout(900)]

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")

USE = """
import importlib.metadata, json, tensord
td = tensord.connect()
td.append("points", [1, 2])
about = importlib.metadata.distribution("tensord")
print(json.dumps({
    "package": tensord.__path__[0],
    "version": about.version,
    "wheel": about.read_text("WHEEL"),
    "needs": [need for need in about.requires if "extra" not in need],
    "extras": about.metadata.get_all("Provides-Extra"),
}))
"""


def from_directory(run, pip, source):
    run(*pip, "install", "--config-settings=build-dir=build", ".", cwd=source)


def from_wheel(run, pip, source):
    run(*pip, "wheel", "--config-settings=build-dir=build", "--no-deps", ".", cwd=source)
    run(*pip, "install", *source.glob("*.whl"))


def from_git(run, pip, source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in ("init", "add .", "commit --no-gpg-sign -m test"):
        run(*git, *words.split())
    run(*pip, "install", "--config-settings=build-dir=build", f"git+file://{source}")


@pytest.fixture(params=[from_directory, from_wheel, from_git])
def scripts(request, run, folder, monkeypatch):
    """The builds take turns, at the same relative paths, so that ccache compiles only the first."""
    if shutil.which("ccache"):
        monkeypatch.setenv("CMAKE_C_COMPILER_LAUNCHER", "ccache")
        monkeypatch.setenv("CCACHE_BASEDIR", str(folder))
    monkeypatch.setenv("SKBUILD_CMAKE_BUILD_TYPE", "Debug")  # which compiles in a third of the time
    monkeypatch.setenv("TMPDIR", str(folder))
    # Other tests write to the caches meanwhile, and a file that goes would fail the copy.
    caches = ("__pycache__", ".*_cache")
    unwanted = shutil.ignore_patterns(".git", "build", "dist", "node_modules", ".venv", *caches)
    source = shutil.copytree(ROOT, folder / "source", ignore=unwanted)
    venv.create(folder / "env", symlinks=True)
    with (BUILD / "pip.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        request.param(run, [sys.executable, "-m", "pip", "--python", folder / "env"], source)
    shutil.rmtree(source)
    return folder / "env" / "bin"


def check_contents(run, package):
    source = ROOT / "clients/python/tensord"
    for path in source.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            assert (package / path.relative_to(source)).is_file()
    for binary in ("_native.abi3.so", "bin/tensord", "bin/tensorctl"):
        needed = re.findall(r"Shared library: \[(.*)\]", run("readelf", "-d", package / binary))
        assert needed and all(map(GLIBC.fullmatch, needed)), needed


def check_statuses_and_signals(scripts, folder):
    socket = folder / "own.sock"
    assert subprocess.run([scripts / "tensorctl", "-a", socket, "ls"]).returncode == 3
    with subprocess.Popen([scripts / "tensord", "--listen", socket, "--no-persist"]) as daemon:
        try:
            wait_until(socket.exists, "the socket")
            assert Path(f"/proc/{daemon.pid}/exe").resolve() == scripts / "tensord"
        finally:
            daemon.send_signal(signal.SIGTERM)
    assert daemon.returncode == 0


def check_handing_over(programs):
    """Only Python's parser knows that this is no port."""
    result = subprocess.run([programs / "tensorctl", "web", "--port", "x"], capture_output=True)
    assert result.returncode == 2 and b"usage: tensorctl web" in result.stderr, result.stderr


def test_the_module_and_both_commands_work(run, scripts, folder, version, monkeypatch):
    monkeypatch.delenv("TENSORD_AUTOSTART")
    try:
        about = json.loads(run(scripts / "python", "-c", USE))
        assert run(scripts / "tensorctl", "values", "points") == "[1, 2]\n"
    finally:
        run(scripts / "tensorctl", "stop")
    assert about["version"] == version
    assert "Tag: cp311-abi3-" in about["wheel"]
    assert [re.match(r"\w+", need)[0] for need in about["needs"]] == ["numpy"]
    assert {"files", "web", "lightning", "huggingface"} <= set(about["extras"])
    check_contents(run, Path(about["package"]))
    check_statuses_and_signals(scripts, folder)
    check_handing_over(scripts)
    check_handing_over(Path(about["package"]) / "bin")
