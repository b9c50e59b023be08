"""append, drain and claim, on a queue."""

from concurrent.futures import ThreadPoolExecutor


def test_append_and_drain_wait_for_each_other(ctl, wire):
    wire.call("create", "q", {}, max_rows=4, on_full="wait")
    with ThreadPoolExecutor() as pool:
        appending = pool.submit(ctl, "append", "q", *map(str, range(12)))
        batches = [ctl("drain", "q", "--limit", "3", "--min-rows", "3") for _ in range(3)]
        appending.result()
    assert "".join(batches).split() == list(map(str, range(9)))
    assert "(1 row went in)" in ctl("append", "q", "12", "13", "--timeout", "0.01", status=1)
    assert ctl.json("drain", "q") == [9, 10, 11, 12]


def test_claim_confirms_only_what_was_handed_on(ctl, wire):
    wire.call("extend", "q", [0, 1, 2, 3])
    assert "offered again" in ctl("claim", "q", "--limit", "2", "--exec", "exit 3", status=1)
    assert ctl("claim", "q", "--limit", "2", "--exec", "tac") == "1\n0\n"
    assert ctl("claim", "q", "--limit", "1", "--exec", "true") == ""
    assert ctl("claim", "q", "--min-rows", "1", "--lease", "600") == "3\n"
    assert ctl("claim", "q", "--exec", "echo ran") == ""
    assert "nothing came" in ctl("claim", "q", "--timeout", "0", status=1)
    assert wire.call("info", "q")["size"] == 0
