"""What a daemon remembers of its sources takes room for what is true now, not for every pass."""

import tensord

NOTES = "_bridge/notes/sync"
NOTE_BYTES = 40_000


def bytes_of_notes(td):
    return sum(map(len, td.values(NOTES)))


def test_a_large_note_that_changes_often_keeps_its_size(start_host, home):
    job = start_host()
    for number in range(25):
        job.td.call("set_run", "fit", {"config": "x" * NOTE_BYTES, "pass": number})
        home.sync(job.address)
        assert bytes_of_notes(home) < 5 * NOTE_BYTES
    assert home.get_run("fit").attrs["pass"] == 24


def test_notes_of_uneven_size_are_read_and_cleared_within_max_message(start_host, start_daemon):
    job = start_host()
    job.td.append("rows", 0)
    with tensord.connect(start_daemon("--max-message", "256K").address) as home:
        home.sync(job.address)
        for _ in range(30):
            home.call("append", NOTES, b"old\0" + bytes(NOTE_BYTES))
        home.call("extend", NOTES, 20_000 * [b"old\0"])
        for number in 1, 2:
            job.td.append("rows", number)
            home.sync(job.address)
        assert bytes_of_notes(home) < NOTE_BYTES
        assert home.values("rows").tolist() == [0, 1, 2]
