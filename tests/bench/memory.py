"""How much memory a server holds."""

from pathlib import Path

from support.process import status_number


def held_bytes(server):
    """Resident memory, with the pages of memfds that it holds but has not touched."""
    process = Path(f"/proc/{server.process.pid}")
    resident, shared = (1024 * status_number(process / "status", k) for k in ("VmRSS", "RssShmem"))
    memfds = {}
    for link in (process / "fd").iterdir():
        try:
            if str(link.readlink()).startswith("/memfd:"):
                memfd = link.stat()
                memfds[memfd.st_ino] = 512 * memfd.st_blocks
        except FileNotFoundError:
            continue  # closed since the listing
    return resident + max(0, sum(memfds.values()) - shared)


def own_bytes(server):
    """The same, less clean pages of files, which the kernel may take back."""
    status = Path(f"/proc/{server.process.pid}/status")
    before = status_number(status, "RssFile")
    return held_bytes(server) - 1024 * max(before, status_number(status, "RssFile"))
