"""A release's own tests are programs written against it, so they pass whichever part is newer."""

import subprocess
import sys

import pytest

from releases.mixture import Mixture
from support.places import BUILD, ROOT

pytestmark = pytest.mark.unsanitized

OLD_CLIENTS, OLD_DAEMON, NOTHING_OLD = "old-clients", "old-daemon", "nothing-old"
MIXED = [OLD_CLIENTS, OLD_DAEMON]


def python_tests(*names):
    return [f"tests/clients/python/test_{name}.py" for name in names]


def named(path, *names):
    return [f"{path}::test_{name}" for name in names]


C_TESTS = "tests/clients/c/test_c.py"

# A suite's tests, and the mixtures in which they run.
SUITES = {
    "python": (python_tests("buffers", "runs", "values"), [*MIXED, NOTHING_OLD]),
    "python-alone": (python_tests("helpers"), [NOTHING_OLD]),
    "python-connections": (python_tests("client", "mailbox"), MIXED),
    "python-processes": (python_tests("field_reports"), [OLD_CLIENTS]),
    "files": (named("tests/files/test_round_trips.py", "run_comes_back_the_same"), MIXED),
    "tensorctl": (
        [f"tests/clients/cli/test_{name}.py" for name in ("read", "write", "lifecycle")],
        MIXED,
    ),
    "c": (
        [
            *named(C_TESTS, "tensors_specs_and_dlpack", "local", "tcp", "paging", "mapping"),
            *named(C_TESTS, "writes_whose_replies_are_lost_count_once", "example"),
            "tests/clients/cpp",
        ],
        [*MIXED, NOTHING_OLD],
    ),
    # It calls private functions, so it carries the release's library within it.
    "c-faults": (named(C_TESTS, "faults[True]"), [OLD_CLIENTS]),
}

LEFT_OUT = [
    # These reach for private names.
    *named("tests/clients/python/test_runs.py", "warn_outlives_the_daemon"),
    *named("tests/clients/python/test_client.py", "commands_are_handed_over"),
    # This expects the client and the daemon to be of one version.
    *named("tests/clients/python/test_client.py", "wire_methods_give_dicts"),
    # This expects an int to be refused as a metric's key, which now becomes text.
    *named("tests/clients/python/test_runs.py", "bad_logs_raise"),
    # These look into the client alone, and are slow.
    *named("tests/clients/python/test_values.py", "no_python_object_leaks"),
    *named("tests/clients/python/test_values.py", "no_memory_or_descriptor_leaks"),
]


def builds(release, mix):
    return {
        "clients": release.build if mix == OLD_CLIENTS else BUILD,
        "daemon": release.build if mix == OLD_DAEMON else BUILD,
    }


@pytest.mark.parametrize(
    ("suite", "mix"), [(suite, mix) for suite, (_, mixes) in SUITES.items() for mix in mixes]
)
def test_the_releases_own_tests_pass(release, folder, suite, mix):
    mixture = Mixture(folder, release, **builds(release, mix))
    tests, _ = SUITES[suite]
    mixture.pytest(release.source, *tests, *(f"--deselect={test}" for test in LEFT_OUT))


@pytest.mark.parametrize("mix", MIXED)
def test_what_they_miss(release, folder, mix):
    Mixture(folder, release, **builds(release, mix)).pytest(ROOT, "tests/releases/scenarios.py")


@pytest.mark.parametrize("mix", MIXED)
def test_a_mixture_runs_the_parts_that_it_names(release, folder, mix):
    parts = builds(release, mix)
    mixture = Mixture(folder, release, **parts)

    def output(*command):
        return subprocess.check_output(command, env=mixture.env, text=True)

    script = "import tensord; print(open('/proc/self/maps').read())"
    assert str(parts["clients"] / "python/tensord/_native") in output(sys.executable, "-c", script)
    for program in ("client_methods", "client_cpp"):
        libraries = output("ldd", mixture.path / "bin" / program)
        assert f"=> {parts['clients']}/lib/libtensord.so" in libraries
    packaged = mixture.path / "python/tensord/bin/tensord"
    assert packaged.resolve() == (parts["daemon"] / "bin/tensord").resolve()
