"""libtensord's Check programs against each kind of daemon, and what only a proxy can show."""

import itertools
import re
import subprocess

import msgpack
import pytest

from support.places import BUILD, ROOT
from support.programs import probe, run_program
from support.proxy import Proxy

TOKEN = {"TENSORD_TOKEN": "open sesame"}
EVERYWHERE = pytest.mark.parametrize("program", ["client_methods", "client_writes"])


def losing(method_names, every=1):
    """A proxy's `respond` that hangs up in place of some responses."""
    counter = itertools.count()

    def respond(request, response):
        lost = request[0] in method_names and next(counter) % every == 0
        return None if lost else msgpack.packb(response)

    return respond


def test_tensors_specs_and_dlpack():
    run_program("client_tensor")


@EVERYWHERE
def test_local(program, daemon):
    run_program(program, daemon.address)


@EVERYWHERE
def test_tcp(program, start_daemon, tcp_address):
    start_daemon("--listen", tcp_address, env=TOKEN)
    run_program(program, tcp_address, **TOKEN)


def test_tls(tls_daemon, tls_address):
    run_program("client_writes", tls_address)


@EVERYWHERE
def test_a_daemon_with_no_features_gets_only_plain_requests(program, daemon):
    with Proxy(daemon) as proxy:
        run_program(program, proxy.address)
    extensions = {
        "retire",
        "open_feed",
        "feed",
        "doorbell",
        "open_scratch",
        "open_trays",
        "open_parcel",
    }
    assert not extensions & {method for method, _ in proxy.seen}


def test_writes_whose_replies_are_lost_count_once(daemon):
    writes = {"append", "extend", "accumulate", "log", "log_rows", "rewind", "delete", "values"}
    with Proxy(daemon, ["resume", "feed"], losing(writes, every=2)) as proxy:
        run_program("client_methods", proxy.address)


def test_a_feed_whose_confirmation_is_lost_is_sent_again_and_counts_once(daemon, wire):
    lossy = Proxy(daemon, ["resume", "feed"], losing({"flush"}, every=100))
    with lossy, probe(TENSORD_ADDRESS=lossy.address) as client:
        assert [client(), client("nowait"), client("nowait"), client("close")] == ["ok"] * 4
    assert [params[0] for method, params in lossy.seen if method == "feed"].count(0) == 2
    assert wire.call("shape", "probe") == [2]


@pytest.mark.parametrize("local", [True, False])
def test_paging(local, start_daemon, tcp_address):
    daemon = start_daemon("--max-message", "16K", "--listen", tcp_address, env=TOKEN)
    run_program("client_paging", daemon.address if local else tcp_address, **TOKEN)


def test_mapping(folder):
    run_program("client_mapping", folder / "socket")


@pytest.mark.parametrize("local", [True, False])
def test_faults(local, folder, tcp_address):
    run_program("client_faults", folder / "socket" if local else tcp_address, **TOKEN)


@pytest.mark.parametrize("token", ["", "wrong"])
def test_tcp_refuses_a_bad_token_at_once(token, start_daemon, tcp_address):
    start_daemon("--listen", tcp_address, env=TOKEN)
    with probe(TENSORD_ADDRESS=tcp_address, TENSORD_TOKEN=token) as client:
        assert client().startswith("denied: ")


def test_without_resume_a_write_is_not_sent_again_but_a_read_is(daemon, wire):
    lossy = Proxy(daemon, [], losing({"append", "values"}, every=1 << 30))
    with lossy, probe(TENSORD_ADDRESS=lossy.address) as client:
        assert client() == "ok"
        assert re.fullmatch("connection: .* the outcome is unknown", client("append"))
        lossy.respond = losing({"values"}, every=2)
        assert client("values") == "ok"
    assert wire.call("shape", "probe") == [1]


def test_a_wait_that_is_sent_again_gets_the_time_that_is_left(daemon, wire):
    wire.call("append", "probe", 1)
    lossy = Proxy(daemon, [], losing({"tail"}, every=2))
    with lossy, probe(TENSORD_ADDRESS=lossy.address) as client:
        assert [client(), client("tail")] == ["ok", "ok"]
    first, second = [params[-1]["timeout"] for method, params in lossy.seen if method == "tail"]
    assert 0 < second < first == 60


def test_a_request_that_always_loses_its_connection_is_given_up(daemon):
    lossy = Proxy(daemon, [], losing({"stats"}))
    with lossy, probe(0.2, TENSORD_ADDRESS=lossy.address) as client:
        assert client() == "ok"
        assert client("stats").startswith("connection: lost the daemon")


@pytest.mark.parametrize("junk", [b"\xc1", b"HTTP/1.1 400", msgpack.packb([1, 12345, None, 0])])
def test_a_malformed_response_is_an_error_and_the_next_call_works(junk, daemon):
    def respond(request, response):
        return junk if request[0] == "stats" else msgpack.packb(response)

    with Proxy(daemon, [], respond) as proxy, probe(TENSORD_ADDRESS=proxy.address) as client:
        assert client() == "ok"
        assert client("stats").startswith("protocol: ")
        assert client("append") == "ok"


def test_the_library_exports_what_its_headers_declare_and_no_more():
    headers = [*(ROOT / "clients/c/include").rglob("*.h")]
    headers += [ROOT / "lib/include/tensord" / name for name in ("types.h", "tensor.h")]
    text = "".join(header.read_text() for header in headers)
    declared = set(re.findall(r"^TD_API [^(]*?(td_\w+)\(", text, re.M))
    listing = subprocess.check_output(["nm", "-Dj", "--defined-only", BUILD / "lib/libtensord.so"])
    assert set(listing.decode().split()) == declared


def test_example(daemon):
    printed = run_program("example_sensor", daemon.address)
    assert printed == "mean of the last 1000 readings: 4.5 0.5 -9.75\n"
