"""Run by test_rows_at_rest.py with a release's clients, so it uses only what they have."""

import json
import subprocess

import numpy as np
import pytest

import tensord
from support.resting import SOON_IDLE, wait_until_at_rest

ROWS, WIDTH, STEPS = 3000, 1000, 400_000
IMAGES = np.arange(ROWS * WIDTH).reshape(ROWS, WIDTH)
LOSSES = np.random.default_rng(0).random(STEPS)
WORDS = [f"word {n}" * (n % 5) for n in range(20_000)]


@pytest.mark.parametrize("over_tcp", [False, True])
def test_every_read(start_daemon, tcp_address, folder, monkeypatch, over_tcp):
    monkeypatch.setenv("TENSORD_TOKEN", "secret")
    daemon = start_daemon("--max-memory", "8M", "--listen", tcp_address, *SOON_IDLE, persist=True)
    address = tcp_address if over_tcp else daemon.address

    def tensorctl(*words):
        return json.loads(subprocess.check_output(["tensorctl", "-a", address, "--json", *words]))

    with tensord.connect(address) as td:
        for rows in np.split(IMAGES, 60):
            td.extend("images", rows)
        for steps in np.split(np.arange(STEPS), 40):
            rows = {"step": steps, "time": steps * 0.5, "worker": steps * 0, "value": LOSSES[steps]}
            td.log_rows("run", "loss", rows)
        td.extend("words", WORDS)
        wait_until_at_rest(daemon, "images", "run/loss", "words")

        images, loss = td["images"], td["run/loss"]
        assert np.array_equal(images.values, IMAGES)
        assert np.array_equal(images[::-2], IMAGES[::-2])
        assert np.array_equal(images[[2999, 0, 17]], IMAGES[[2999, 0, 17]])
        assert np.array_equal(td.tail("images", 10)["rows"], IMAGES[10:])
        assert np.array_equal(images.sum(), IMAGES.sum(0))
        rows, drawn = images.sample(32, info=True)
        assert np.array_equal(rows, IMAGES[drawn["positions"]])
        assert np.array_equal(loss.values["value"], LOSSES)
        assert np.array_equal(loss.series(100)["max"], LOSSES.reshape(100, -1).max(1))
        assert td.runs()[0]["metrics"]["loss"]["min"] == LOSSES.min()
        assert td.values("words").tolist() == WORDS

        td.export("images", folder / "images.npy")
        assert np.array_equal(np.load(folder / "images.npy"), IMAGES)
        td.export("run/loss", folder / "loss.npy")
        assert np.array_equal(np.load(folder / "loss.npy")["value"], LOSSES)

        assert [info["size"] for info in tensorctl("ls")] == [ROWS, STEPS, len(WORDS)]
        assert np.array_equal(tensorctl("values", "images", "1000:2100"), IMAGES[1000:2100])
        assert tensorctl("values", "words") == WORDS

        assert np.array_equal(images.drain(), IMAGES)
        assert np.array_equal(loss.drain()["value"], LOSSES)
        assert (len(images), len(loss)) == (0, 0)
