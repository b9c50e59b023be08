"""What goes wrong is said, and counted."""

import re
import subprocess

import numpy as np
import pytest

from support.bridge import Bridge
from support.daemon import wait_until
from support.nats import Nats
from support.pipe import Pipe
from support.places import ROOT
from support.wire import tensor

SECRET = "sesame-1234"


def test_a_refused_row_is_counted_once_and_blocks_nothing(site, a, hub):
    b = site.node("b")
    a("append", "x", [1, 2])
    site.carry(a, hub)
    b("extend", "x", [[1, 2, 3], [4, 5, 6]])
    b("append", "y", 7)
    _, said = site.carry(b, hub)
    assert re.search(r"refused 2 rows of host b: .*x.*inconsistent shape", said)
    assert hub.figure("collect/refused_rows") == 2
    assert hub.figure("collect/problem") in said
    a("append", "x", [3, 4])
    assert site.carry(a, hub) == ("", "")
    assert (hub.values("x"), hub.values("y")) == ([[1, 2], [3, 4]], [7])


def test_a_refused_row_does_not_take_its_neighbours_along(site, a, hub):
    hub("create", "x", {"dtype": "int64"})
    rows = [index + 0.5 * (index % 333 == 0) for index in range(1000)]
    a("extend", "x", rows)
    assert "refused 4 rows of host a" in site.carry(a, hub)[1]
    hub.expect("x", [row for row in rows if row % 1 == 0])
    a("append", "x", 7)
    assert site.carry(a, hub) == ("", "")


def test_an_entry_past_the_collectors_max_message_counts_once(site, a):
    small = site.node("small", "--max-message", "64K")
    small("create", "x", {"dtype": "int64"})
    a("extend", "x", tensor(np.append(np.arange(50_000), 0.5)))
    assert "refused 1 rows of host a" in site.carry(a, small)[1]
    assert small("info", "x")["total"] == small.figure("collect/rows") == 50_000
    assert small("values", "x", step=1000, plain=True) == list(range(0, 50_000, 1000))


def test_evicted_rows_are_reported_on_both_sides(site, a, hub):
    a("create", "b", {}, max_rows=3)
    a("append", "b", 0)
    site.carry(a, hub)
    a("extend", "b", list(range(1, 9)))
    forwarded, collected = site.carry(a, hub)
    assert '"b": 5 rows were evicted' in forwarded and "5 rows of host a never came" in collected
    assert a.figure("forward/missed_rows") == hub.figure("collect/missed_rows") == 5
    assert hub("info", "b")["total"] == 4


def test_a_gap_from_the_size_limit_is_reported_and_filled(site, nats, a, hub):
    for index in range(3):
        a("append", "b", tensor(np.full(600_000, index, "uint8")))
        a.forward("--once", "--max-bytes", "1M").wait()
    assert nats.api(f"STREAM.INFO.{site.stream}")["config"]["max_bytes"] == 1 << 20
    hub.collect().expect("a gap in the stream: messages 1 to 2")
    a.forward("--once", "--receipts", "1").wait()
    assert hub("values", "b") == a("values", "b")
    wait_until(lambda: (hub.figure("collect/missed_messages") or 0) >= 2)


@pytest.mark.parametrize("later", [1, 3])
def test_a_replaced_stream_is_read_from_its_start(site, nats, a, hub, later):
    for value in range(2):
        a("append", "b", value)
        site.carry(a, hub)
    nats.api(f"STREAM.DELETE.{site.stream}")
    for value in range(later):
        a("append", "b", 2 + value)
        a.forward("--once").wait()
    assert "it was replaced" in hub.collect("--once").wait().log
    hub.expect("b", list(range(2 + later)))


def test_bridges_that_start_before_nats_wait_for_it(site, a, hub, folder):
    late = Nats(folder)
    site.url = late.url
    forwarder, collector = a.forward(), hub.collect()
    a("extend", "b", [1, 2])
    forwarder.expect("NATS is unreachable")
    collector.expect("NATS is unreachable")
    wait_until(lambda: (a.figure("forward/lag_seconds") or 0) > 0.5)
    assert a.figure("forward/errors") > 0
    with late:
        hub.expect("b", [1, 2])
    a("append", "b", 3)
    forwarder.stop()
    assert "stopped before catching up" in forwarder.log


def test_a_buffer_with_no_room_for_bookmarks_blocks_no_other(site, hub):
    tight = site.node("tight", "--max-attrs", "1K")
    tight("extend", "full", [1], attrs={"pad": "x" * 990})
    tight("append", "fine", 2)
    assert re.search('cannot forward "full".*max_attrs', tight.forward("--once").wait(1).log)
    hub.collect("--once").wait()
    assert hub.names() == {"fine"}


@pytest.mark.parametrize("command", ["forward", "collect"])
def test_jetstream_switched_off(a, folder, command):
    with Nats(folder, jetstream=False) as plain:
        assert "JetStream is switched off" in a.bridge(command, "*", url=plain.url).wait(1).log


@pytest.mark.parametrize(
    ("setting", "status", "says"),
    [
        ({"retention": "workqueue"}, 1, 'needs the retention "limits"'),
        ({"max_msg_size": 100}, 1, "needs a max_msg_size of at least 256"),
        ({"no_ack": True}, 1, "needs no_ack and sealed to be off"),
        ({"retention": "interest"}, 0, "keeps nothing for a collector that is away"),
        ({"discard": "new"}, 0, "no row crosses once it is full"),
    ],
)
def test_the_settings_of_an_existing_stream(site, nats, a, setting, status, says):
    subjects = [f"tensord.{site.stream}.>"]
    nats.api(f"STREAM.CREATE.{site.stream}", name=site.stream, subjects=subjects, **setting)
    assert says in a.forward("--once").wait(status).log


def test_a_tls_url_gives_a_plain_server_no_password(nats, a):
    with Pipe(nats.servers[0]) as plain:
        url = plain.url.replace("nats://", f"tls://me:{SECRET}@")
        assert "TLS with NATS failed" in a.forward(url=url).wait(1).log
        assert SECRET.encode() not in plain.heard


def test_a_stream_that_cannot_be_made(a):
    assert "check --max-bytes and --replicas" in a.forward("--replicas", "3").wait(1).log
    assert "check --max-bytes and --replicas" in a.forward("--max-bytes", "9000T").wait(1).log


@pytest.mark.parametrize(
    ("config", "variable"),
    [(f'user: me, password: "{SECRET}"', "NATS_PASSWORD"), (f'token: "{SECRET}"', "NATS_TOKEN")],
)
def test_credentials(site, a, folder, config, variable):
    user = {"NATS_USER": "me"} if variable == "NATS_PASSWORD" else {}
    with Nats(folder, config=f"authorization {{ {config} }}") as guarded:
        site.url = guarded.url
        a.forward("--once", env=user | {variable: SECRET}).wait()
        for options in (
            {},
            {"env": user | {variable: f"not-{SECRET}"}},
            {"url": guarded.url.replace("//", f"//you:{SECRET}@")},
        ):
            said = a.forward(**options).wait(1).log
            assert "NATS refused the credentials" in said and SECRET not in said
    assert SECRET not in a.forward(url=f"nats://me:{SECRET}@127.0.0.1:port").wait(1).log


def test_tls_with_a_client_certificate(site, a, hub, folder, authority):
    pair = authority.issue("IP:127.0.0.1,DNS:127.0.0.1")
    ca, cert, key = authority.cert, pair.cert, pair.key
    assert "TLS with NATS failed" in a.forward("--tls").wait(1).log
    config = f'tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{ca}", verify: true }}'
    with Nats(folder, config=config) as secure:
        site.url = secure.url
        assert "TLS with NATS failed" in a.forward("--tls").wait(1).log
        flags = ["--once", "--tls-ca", ca, *pair.flags]
        a("append", "b", 1)
        a.forward(*flags).wait()
        hub.collect(*flags, url=secure.url.replace("nats:", "tls:")).wait()
    hub.expect("b", [1])


def test_a_daemon_over_tls(site, hub, tls_daemon, tls_address):
    with tls_daemon.connect() as wire:
        wire.call("append", "b", 1)
    flags = ["forward", "*", "--once", "--stream", site.stream, "--max-bytes", "256m"]
    tls_daemon.address = tls_address
    bridge = Bridge(tls_daemon, site.url, *flags).start()
    site.cleanup.callback(bridge.stop)
    bridge.wait()
    hub.collect("--once").wait()
    hub.expect("b", [1])


def test_the_same_bridge_cannot_run_twice(a):
    a.forward()
    wait_until(lambda: a("list", pattern="_bridge/locks/*"))
    assert "already runs forward '*'" in a.forward().wait(1).log


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        (["send", "*"], 2, 'expected forward or collect, got "send"'),
        (["forward", "a", "b"], 2, "expected one pattern"),
        (["forward", "\\"], 2, "pattern"),
        (["forward", "*", "--by-host"], 2, "--by-host for collect"),
        (["forward", "*", "--mirror"], 2, "are for collect"),
        (["forward", "*", "--receipts", "1"], 2, "--receipts is for forward --once"),
        (["forward", "*", "--host", "a b"], 2, "--host: expected"),
        (["forward", "*", "--interval", "nan"], 2, "--interval: expected"),
        (["collect", "*", "--stream", "a.b"], 2, "--stream: expected"),
        (["collect", "*", "--max-bytes", "1X"], 2, "--max-bytes: expected"),
        (["collect", "*", "--replicas", "0"], 2, "--replicas: expected 1 to 5"),
        (["collect", "*", "--tls-key", "k"], 2, "need each other"),
        (["collect", "*", f"--password={SECRET}"], 2, "there is no flag --password\n"),
        (["collect", "*", "--creds", "missing.creds"], 1, "missing.creds"),
        (["collect", "*", "--tls-ca", "missing.pem"], 1, "missing.pem"),
    ],
)
def test_bad_arguments(site, arguments, status, says):
    assert says in site.node("a").bridge(*arguments).wait(status).log


def test_no_daemon(a):
    a.daemon.stop()
    assert "no daemon answers" in a.forward().wait(3).log


def test_the_man_page_and_completions_have_every_flag():
    def flags_in(*command):
        return set(re.findall(r"--[a-z][a-z-]*", subprocess.check_output(command, text=True)))

    flags = flags_in("tensord-bridge", "--help")
    page = ROOT / "docs/man/tensord-bridge.1"
    subprocess.run(["mandoc", "-Tlint", "-Wwarning", page], check=True)
    assert flags_in("sed", r"s/\\-/-/g", page) == flags
    script = 'source "$0"; _tensord_bridge tensord-bridge -- forward; echo "${COMPREPLY[@]}"'
    assert flags_in("bash", "-c", script, ROOT / "completion/bash/tensord-bridge") == flags
