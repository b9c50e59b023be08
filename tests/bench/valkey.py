"""A Valkey server with no snapshots, on a Unix socket or over TLS on loopback."""

import subprocess

from support.daemon import wait_until

PIECE = 1 << 20
PIPELINE_DEPTH = 1000

# Either can hold growing rows, so both are measured: one string, or a list of them.
APPENDS = ["APPEND", "RPUSH"]


class Valkey:
    def __init__(self, folder, persist, tls=None):
        """`tls` is a port, an Authority and a Pair."""
        self.address = str(folder / "socket")
        self.log_path = folder / "log"
        settings = {
            "port": "0",
            "unixsocket": self.address,
            "dir": folder,
            "logfile": self.log_path,
            "save": "",
            "appendonly": "yes" if persist else "no",
            "appendfsync": "everysec",
            "auto-aof-rewrite-percentage": "0",
            "rdbcompression": "no",
        }
        self.reach = {"unix_socket_path": self.address}
        if tls:
            port, authority, pair = tls
            settings |= {
                "bind": "127.0.0.1",
                "tls-port": str(port),
                "tls-cert-file": pair.cert,
                "tls-key-file": pair.key,
                "tls-auth-clients": "no",
            }
            self.reach = {
                "host": "127.0.0.1",
                "port": port,
                "ssl": True,
                "ssl_ca_certs": str(authority.cert),
            }
        self.command = ["valkey-server"]
        for name, value in settings.items():
            self.command += [f"--{name}", value]
        self.process = self.client = None

    def start(self):
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL)
        self.client = wait_until(self._try_connect, "Valkey to answer")
        return self

    def connect(self):
        import valkey

        assert valkey.utils.LIBVALKEY_AVAILABLE, "Valkey's client needs its C parser"
        return valkey.Valkey(**self.reach, single_connection_client=True)

    def _try_connect(self):
        import valkey

        assert self.process.poll() is None, f"Valkey exited:\n{self.log_path.read_text()}"
        try:
            client = self.connect()
            return client.ping() and client
        except valkey.ConnectionError:
            return None

    def stop(self):
        if self.client:
            self.client.close()
        if self.process:
            self.process.terminate()
            self.process.wait()

    def remove_rows(self, key, command):
        """Deletes what one of APPENDS wrote, and returns its bytes."""
        if command == "APPEND":
            return self.client.getdel(key)
        data = b"".join(self.client.lrange(key, 0, -1))
        self.client.delete(key)
        return data

    def set_pieces(self, key, array, depth=1):
        """Stores it as KEY:0, KEY:1... and returns how many those are."""
        data = memoryview(array).cast("B")
        pipeline = self.client.pipeline(transaction=False)
        starts = range(0, len(data), PIECE)
        for index, start in enumerate(starts):
            pipeline.set(f"{key}:{index}", data[start : start + PIECE])
            if len(pipeline) == depth:
                pipeline.execute()
        pipeline.execute()
        return len(starts)

    def get_pieces(self, key, array, depth=1):
        """Fills the array from what set_pieces stored."""
        data = memoryview(array).cast("B")
        starts, connection, asked = range(0, len(data), PIECE), self.client.connection, 0
        for index, start in enumerate(starts):
            while asked < min(index + depth, len(starts)):
                connection.send_command("GET", f"{key}:{asked}")
                asked += 1
            data[start : start + PIECE] = connection.read_response()
        return array
