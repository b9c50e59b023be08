"""Real NATS servers on free loopback ports: one alone, or a cluster."""

import json
import os
import shutil
import signal
import socket
import subprocess
import weakref
from contextlib import ExitStack
from pathlib import Path

from support.daemon import wait_until
from support.ports import reserved_port

PROGRAM = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin") or "nats-server"


def publication(subject, payload):
    return f"PUB {subject} {len(payload)}\r\n".encode() + payload + b"\r\n"


class Server:
    def __init__(self, folder, name, port, config):
        self.name, self.port, self.url = name, port, f"nats://127.0.0.1:{port}"
        self.config_path, self.log_path = folder / f"{name}.conf", folder / f"{name}.log"
        self.config_path.write_text(f"server_name: {name}\nlisten: 127.0.0.1:{port}\n{config}\n")
        self.process = None

    def start(self):
        """Does nothing if it runs."""
        if self.process and self.process.poll() is None:
            return
        with self.log_path.open("wb") as log:
            command = [PROGRAM, "--config", self.config_path]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)
        wait_until(self._ready, "nats-server to start")

    def _ready(self):
        log = self.log_path.read_text()
        assert self.process.poll() is None, f"nats-server exited:\n{log}"
        return "Server is ready" in log

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def request(self, subject, payload=b"", timeout=60, after=()):
        """The reply's JSON. `after` has subjects and payloads to publish first. It needs a server
        with no credentials and no TLS."""
        with socket.create_connection(("127.0.0.1", self.port), timeout) as link:
            reply = f"reply.{link.getsockname()[1]}"
            said = [f'CONNECT {{"verbose":false}}\r\nSUB {reply} 1\r\n'.encode()]
            said += [publication(*each) for each in [*after, (f"{subject} {reply}", payload)]]
            link.sendall(b"".join(said))
            with link.makefile("rb") as lines:
                for line in lines:
                    if line.startswith(b"MSG "):
                        return json.loads(lines.read(int(line.split()[-1])))
        raise ConnectionResetError("nats-server closed the connection")


class Nats:
    """`with Nats(folder, size=3) as nats` gives `nats.url`, once JetStream answers.

    `config` is added to each server's configuration file.
    """

    def __init__(self, folder, size=1, *, jetstream=True, config=""):
        folder, held = Path(folder), ExitStack()
        ports = [held.enter_context(reserved_port()) for _ in range(2 * size)]
        weakref.finalize(self, held.close)  # they are its own while it is down, too
        routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports[size:])
        self.servers, self.size = [], size
        for index in range(size):
            name, lines = f"nats{index}", [config]
            if jetstream:
                # Or the streams' limits, which are never reached, must all fit on the disk.
                lines.append(f'jetstream {{ store_dir: "{folder / name}", max_file_store: 1T }}')
            if size > 1:
                listen = f"127.0.0.1:{ports[size + index]}"
                lines.append(f"cluster {{ name: test, listen: {listen}, routes: [{routes}] }}")
            self.servers.append(Server(folder, name, ports[index], "\n".join(lines)))
        self.url = ",".join(server.url for server in self.servers)

    def start(self):
        """Starts the servers that do not run."""
        for server in self.servers:
            server.start()
        if self.size > 1:
            self.api("INFO")

    def stop(self):
        for server in self.servers:
            server.stop()

    def kill(self):
        for server in self.servers:
            server.kill()

    def api(self, subject, *, seconds=60, **request):
        """Asks JetStream until it succeeds, which rides out an election."""
        # Only a cluster leaves requests unanswered, and a deletion cannot succeed twice.
        timeout = 1 if self.size > 1 else 60

        def ask():
            nonlocal timeout
            server = next(server for server in self.servers if server.process.poll() is None)
            try:
                payload = json.dumps(request).encode() if request else b""
                reply = server.request(f"$JS.API.{subject}", payload, timeout)
            except OSError:
                timeout += 1  # on a busy machine it may only be slow
                return None
            return None if "error" in reply else reply

        return wait_until(ask, f"JetStream to answer {subject}", seconds)

    def leader(self, stream):
        name = wait_until(lambda: self.api(f"STREAM.INFO.{stream}")["cluster"].get("leader"))
        return next(server for server in self.servers if server.name == name)

    def _form(self, tries=3):
        """Now and then a new NATS 2.10 cluster never counts one of its servers, and is no use."""
        try:
            self.start()
            self.api("STREAM.CREATE.trial", seconds=15, name="trial", num_replicas=self.size)
        except AssertionError:
            if tries == 1:
                raise
            self.kill()
            for server in self.servers:
                shutil.rmtree(server.config_path.with_suffix(""))
            self._form(tries - 1)

    def __enter__(self):
        try:
            self._form() if self.size > 1 else self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
