"""Credentials files and NKeys, against real servers. Every key is made here, and thrown away."""

import base64
import json
import os
import tempfile
import time

import nkeys
import pytest

from support.nats import Nats

REFUSED = "NATS refused the credentials"
UNLIMITED = {"subs": -1, "data": -1, "payload": -1}
ACCOUNT_LIMITS = UNLIMITED | {"conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1}


def base64url(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Key:
    def __init__(self, kind):
        seed = nkeys.encode_seed(os.urandom(32), getattr(nkeys, f"PREFIX_BYTE_{kind.upper()}"))
        self.kind, self.seed, self.pair = kind, seed.decode(), nkeys.from_seed(seed)
        self.public = self.pair.public_key.decode()

    def vouch_for(self, subject, expires=0, **claims):
        """Returns a JWT."""
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "iat": int(time.time()), "exp": expires}
        body["nats"] = {"type": subject.kind, "version": 2, **claims}
        signed = ".".join(base64url(json.dumps(part).encode()) for part in (header, body))
        return f"{signed}.{base64url(self.pair.sign(signed.encode()))}"


def creds(jwt, seed):
    return "".join(
        f"-----BEGIN {label}-----\n{text}\n------END {label}------\n\n"
        for label, text in [("NATS USER JWT", jwt), ("USER NKEY SEED", seed)]
    )


def creds_from(account, **claims):
    user = Key("user")
    return creds(account.vouch_for(user, **UNLIMITED, **claims), user.seed)


@pytest.fixture(scope="module")
def operated():
    """A server in operator mode, an account with JetStream, and one without."""
    operator, system, account, plain = Key("operator"), *(Key("account") for _ in range(3))
    limits = {system: {}, account: ACCOUNT_LIMITS, plain: UNLIMITED | {"conn": -1}}
    accounts = {key.public: operator.vouch_for(key, limits=each) for key, each in limits.items()}
    config = f"""
        operator: "{operator.vouch_for(operator)}"
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload: {json.dumps(accounts)}
    """
    with tempfile.TemporaryDirectory() as path, Nats(path, config=config) as server:
        yield server.url, account, plain


def test_rows_cross_with_a_credentials_file(site, a, hub, folder, operated):
    site.url, account, _ = operated
    requests = [f"$JS.API.STREAM.{verb}.{site.stream}" for verb in ("INFO", "CREATE")]
    own_name = {"allow": [f"tensord.{site.stream}.a", *requests]}
    (folder / "a").write_text(creds_from(account, pub=own_name))
    (folder / "hub").write_text(creds_from(account))
    a("extend", "b", [1, 2])
    assert a.forward("--once", "--creds", folder / "a").wait().log == ""
    assert hub.collect("--once", "--creds", folder / "hub").wait().log == ""
    hub.expect("b", [1, 2])

    hub("append", "c", 3)
    impostor = hub.forward("--creds", folder / "a")
    impostor.expect("Permissions Violation for Publish")
    impostor.kill()


def test_wrong_credentials_files(site, a, folder, operated):
    site.url, account, plain = operated
    user, path = Key("user"), folder / "creds"
    jwt = account.vouch_for(user, **UNLIMITED)
    assert REFUSED in a.forward().wait(1).log
    assert f"--creds: cannot read {path}: No such file" in a.forward("--creds", path).wait(1).log
    malformed = f"--creds: {path} is malformed: expected a user's"
    for text, says in [
        (creds_from(Key("account")), REFUSED),
        (creds_from(account, expires=1), REFUSED),
        (creds(jwt, Key("user").seed), REFUSED),
        (creds(jwt[:-9], user.seed), REFUSED),
        (creds_from(plain), "JetStream is switched off"),
        (creds(jwt, user.seed[:-9]), f"the credentials in {path}: invalid checksum"),
        (creds(jwt, ""), f"{malformed} seed"),
        (creds(user.seed, jwt), f"{malformed} JWT"),
        (jwt, f"{malformed} seed"),
        (user.seed, f"{malformed} JWT"),
        ("junk\n", f"{malformed} JWT"),
        ("", f"{malformed} JWT"),
    ]:
        path.write_text(text)
        said = a.forward("--creds", path).wait(1).log
        assert says in said
        assert user.seed[:40] not in said and jwt[:100] not in said


def test_an_nkey(site, a, folder):
    user = Key("user")
    (folder / "right").write_text(user.seed)
    (folder / "wrong").write_text(Key("user").seed)
    (folder / "junk").write_text("junk")
    with Nats(folder, config=f"authorization {{ users: [{{ nkey: {user.public} }}] }}") as guarded:
        site.url = guarded.url
        a.forward("--once", "--nkey", user.public, "--seed", folder / "right").wait()
        for name, says in [("wrong", REFUSED), ("junk", "malformed"), ("missing", "cannot read")]:
            assert says in a.forward("--nkey", user.public, "--seed", folder / name).wait(1).log
