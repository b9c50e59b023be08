"""A buffer's settings: their checks, and that they last."""

import numpy as np
import pytest

from support.wire import refusal, tensor

SETTINGS = {
    "episode": "e",
    "new_priority": "held",
    "on_full": "refuse",
    "sample_after": 3,
    "samples_per_insert": 0.5,
    "sample_slack": 8.0,
}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"episode": 3}, "expected a name, got 3"),
        ({"episode": ""}, "expected a name"),
        ({"new_priority": "max"}, 'at least 0 or "held", got "max"'),
        ({"new_priority": -1}, "got -1"),
        ({"new_priority": float("inf")}, "finite"),
        ({"new_priority": [1]}, "expected text or a number"),
        ({"on_full": "drop", "max_rows": 2}, '"evict" or "wait" or "refuse", got "drop"'),
        ({"on_full": "wait"}, "needs max_rows"),
        ({"sample_after": 1.5}, "whole number"),
        ({"sample_after": 3, "max_rows": 2}, "can never hold"),
        ({"samples_per_insert": 0}, "above 0"),
        ({"sample_slack": 2}, "needs samples_per_insert"),
        ({"new_priority": 1, "op": "sum"}, "accumulator"),
    ],
)
def test_a_bad_one_is_refused(wire, options, says):
    refused = refusal(wire, "create", "b", {}, **options)
    assert refused.code == "invalid" and says in refused.message
    assert wire.call("list") == []


@pytest.mark.parametrize(
    "row",
    [1, {"record": {"x": 1}}, {"record": {"e": 1.5}}, {"record": {"e": tensor(np.arange(2))}}],
)
def test_episode_is_a_scalar_integer_whenever_the_spec_settles(wire, row):
    wire.call("create", "a", {}, episode="e")
    assert "episode" in refusal(wire, "append", "a", row).message
    assert "episode" in refusal(wire, "append", "b", row, create={"episode": "e"}).message
    assert [(info["name"], info["spec"]) for info in wire.call("list")] == [("a", {})]
    assert wire.call("append", "a", {"record": {"e": 1}}) == 1


def test_exist_ok_compares_those_that_are_given(wire):
    assert wire.call("create", "plain", {}, max_rows=4)["settings"] == {}
    assert wire.call("create", "plain", {}, on_full="evict", exist_ok=True)["settings"] == {}
    wire.call("create", "b", {}, max_rows=4, **SETTINGS)
    others = ["f", 2, "wait", 2, 1, 9]
    for (key, value), other in zip(SETTINGS.items(), others, strict=True):
        assert wire.call("create", "b", {}, exist_ok=True, **{key: value})["settings"] == SETTINGS
        for name in ("b", "plain"):
            refused = refusal(wire, "create", name, {}, exist_ok=True, **{key: other})
            assert refused.code == "exists" and key in refused.message


def test_they_come_with_a_definition_and_outlive_a_kill(start_daemon):
    daemon = start_daemon(persist=True)
    with daemon.connect() as wire:
        wire.call("append", "a", {"record": {"e": 1}}, create={"max_rows": 4, **SETTINGS})
        wire.call("create", "b", {}, new_priority=0, persist=False, attrs={"k": 1})
    daemon.kill()
    daemon.start()
    with daemon.connect() as wire:
        assert [(info["settings"], info["attrs"]) for info in wire.call("list")] == [
            (SETTINGS, {}),
            ({"new_priority": 0}, {"k": 1}),
        ]
