"""What the tests of sync and of read-only daemons look at."""


def rows_of(td, name):
    """As (step, worker, value), in the order that they are held."""
    if name not in td:
        return []
    rows = td.values(name)
    return list(zip(*(rows[key].tolist() for key in ("step", "worker", "value")), strict=True))


def names_in(td):
    return [info["name"] for info in td.call("list") if not info["name"].startswith("_bridge/")]


def files_in(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }
