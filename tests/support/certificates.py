"""An authority, and the certificates that it signs."""

import ssl
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
LOOPBACK = "IP:127.0.0.1,DNS:localhost"
SETTINGS = """
[ca]
default_ca = ca
database = index
new_certs_dir = .
rand_serial = yes
default_md = sha256
copy_extensions = copy
policy = any
[any]
commonName = supplied
"""


def openssl(folder: Path, words: str) -> None:
    done = subprocess.run(["openssl", *words.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@dataclass(frozen=True)
class Pair:
    cert: Path
    key: Path

    @property
    def flags(self) -> list[str]:
        return ["--tls-cert", str(self.cert), "--tls-key", str(self.key)]


class Authority:
    def __init__(self, parent: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.cert = self.folder / "ca.pem"
        openssl(
            self.folder,
            f"req -x509 {NEW_KEY} -subj /CN={self.folder.name} -addext keyUsage=keyCertSign "
            "-keyout ca.key -out ca.pem",
        )

    def issue(self, names: str = LOOPBACK, since: int = 2020, until: int = 2120) -> Pair:
        """Valid between the starts of those years."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "settings").write_text(SETTINGS)
        (folder / "index").touch()
        openssl(
            folder,
            f"req {NEW_KEY} -subj /CN=tensord -addext subjectAltName={names} -keyout key.pem "
            "-out request",
        )
        openssl(
            folder,
            "ca -batch -notext -config settings -cert ../ca.pem -keyfile ../ca.key -in request "
            f"-startdate {since}0101000000Z -enddate {until}0101000000Z -out cert.pem",
        )
        return Pair(folder / "cert.pem", folder / "key.pem")

    def context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.cert)
