"""cmake --install and CPack, from the build that the other tests use."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support.places import BUILD, ROOT

pytestmark = pytest.mark.unsanitized

CONSUMER = Path(__file__).parent / "consumer"


def files_under(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


@pytest.fixture
def prefix(run, folder):
    """Installed in one place, and then moved."""
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


@pytest.fixture
def libdir(prefix):
    return next(prefix.rglob("libtensord.so")).parent


def test_what_is_installed(run, prefix, libdir, version):
    installed = files_under(prefix)
    assert {"include/tensord.h", "include/tensord.hpp", "include/tensord/types.h"} <= installed
    assert {"bin/tensord", "bin/tensorctl", "lib/systemd/user/tensord.service"} <= installed
    for program in ("tensord", "tensorctl"):
        assert run(prefix / "bin" / program, "--version") == f"{program} {version}\n"
        assert {
            f"share/man/man1/{program}.1",
            f"share/bash-completion/completions/{program}",
            f"share/zsh/site-functions/_{program}",
        } <= installed
    for library in ("tensord", "tensord-core"):
        dynamic = run("readelf", "-d", libdir / f"lib{library}.so.{version}")
        assert f"soname: [lib{library}.so.{version.split('.')[0]}]" in dynamic
        assert (
            run("pkg-config", "--modversion", libdir / f"pkgconfig/{library}.pc") == f"{version}\n"
        )


def build_with_pkg_config(run, prefix, libdir):
    found = {**os.environ, "PKG_CONFIG_PATH": str(libdir / "pkgconfig")}
    for compiler, source, library in [
        ("cc -std=c11", CONSUMER / "write.c", "tensord"),
        ("c++ -std=c++17", CONSUMER / "read.cpp", "tensord"),
        ("cc -std=c11", CONSUMER / "core.c", "tensord-core"),
    ]:
        flags = run("pkg-config", "--cflags", "--libs", library, env=found).split()
        flags += ["-Wall", "-Wextra", "-Werror", f"-Wl,-rpath,{libdir}"]
        run(*compiler.split(), source, "-o", source.stem, *flags)


def build_with_cmake(run, prefix, libdir):
    run("cmake", "-S", CONSUMER, "-B", ".", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("ninja")


@pytest.mark.parametrize("build", [build_with_pkg_config, build_with_cmake])
def test_c_and_cpp_programs_build_and_start_the_installed_daemon(
    run, prefix, libdir, build, monkeypatch
):
    build(run, prefix, libdir)
    assert run("./core") == "3.5\n"
    monkeypatch.delenv("TENSORD_AUTOSTART")
    try:
        run("./write")
        assert run("./read") == "1.5\n2\n"
    finally:
        run(prefix / "bin/tensorctl", "stop")


@pytest.mark.heavy
def test_the_deb_has_the_same_files_and_depends_on_what_they_load(run, folder, prefix, version):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (deb,) = folder.glob(f"tensord_{version}_*.deb")
    run("dpkg-deb", "--extract", deb, "root")
    assert files_under(folder / "root") == {
        f"usr/{name}".replace("site-functions", "vendor-completions")
        for name in files_under(prefix)
    }
    depends = re.findall(r"(?:^|, )([^\s,]+)", run("dpkg-deb", "--field", deb, "Depends"))
    provided = {Path(path).name for path in run("dpkg", "--listfiles", *depends).split()}
    for program in (folder / "root/usr/bin").iterdir():
        needed = re.findall(r"Shared library: \[(.*)\]", run("readelf", "-d", program))
        assert "libc.so.6" in needed and set(needed) <= provided
    assert run("root/usr/bin/tensorctl", "--version") == f"tensorctl {version}\n"


@pytest.mark.parametrize(
    ("hiding", "packages"),
    [
        (
            "-DCMAKE_FIND_ROOT_PATH=/nonexistent -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY",
            "libuv1-dev libmsgpack-dev libjson-c-dev libzstd-dev libxxhash-dev libdlpack-dev "
            "libssl-dev",
        ),
        ("-DTENSORD_PYTHON=ON -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", "python3-dev"),
    ],
    ids=["libraries", "python"],
)
def test_a_source_build_names_the_packages_that_it_lacks(folder, hiding, packages):
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *hiding.split()],
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert f"sudo apt-get install {packages}\n" in result.stderr
