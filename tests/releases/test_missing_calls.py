"""A daemon outlives an upgrade of its clients, so a call that it lacks says what to do."""

import subprocess

import pytest

import tensord
from support.programs import probe


@pytest.fixture
def daemon(release, start_daemon):
    return start_daemon(build=release.build)


def skip_if_it_has(feature, wire):
    if feature in wire.call("hello")["features"]:
        pytest.skip(f"this release has {feature}")


def check_advice(message, release, lacked):
    assert lacked in message and release.version in message and "tensorctl stop" in message, message


@pytest.mark.parametrize(
    ("feature", "lacked", "call"),
    [
        ("cancel", "cancel", lambda td: td.call("cancel", 1)),
        ("runs", "runs", lambda td: td.changes(runs=True)),
        ("runs", "exist_ok", lambda td: td.call("set_run", "r", {}, exist_ok=False)),
    ],
    ids=["cancel", "changes", "set_run"],
)
def test_python(release, daemon, wire, feature, lacked, call):
    skip_if_it_has(feature, wire)
    with tensord.connect(daemon.address) as td:
        with pytest.raises(tensord.InvalidError) as caught:
            call(td)
        check_advice(str(caught.value), release, lacked)
        assert td.append("b", 1) == 1


def test_a_mistyped_option_is_not_blamed_on_the_daemon(daemon):
    with tensord.connect(daemon.address) as td, pytest.raises(tensord.InvalidError) as caught:
        td.changes(patern="*")
    assert "patern" in str(caught.value) and "tensorctl stop" not in str(caught.value)


def test_c(release, daemon, wire):
    skip_if_it_has("cancel", wire)
    with probe(TENSORD_ADDRESS=daemon.address) as client:
        assert client() == "ok"
        check_advice(client("cancel"), release, "cancel")
        assert client("append") == "ok"


def test_tensorctl_gives_advice_that_works(release, daemon, wire):
    def tensorctl(*words):
        command = ["tensorctl", "-a", daemon.address, *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    skip_if_it_has("cancel", wire)
    refused = tensorctl("call", "cancel", "1")
    assert refused.returncode == 1
    check_advice(refused.stderr, release, "cancel")
    assert tensorctl("stop").returncode == 0
    assert daemon.process.wait(60) == 0
