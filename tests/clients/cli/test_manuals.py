"""What a program's --help offers is in its man page, and in both shells' completions."""

import re
import shlex
import subprocess
import sys

import pytest

from support.places import ROOT

FLAG = r"--[a-z][a-z-]*"


def help_of(*words):
    return subprocess.check_output([*words, "--help"], text=True)


def flags_of(*words):
    return set(re.findall(rf"^ +(?:-\w, )?({FLAG})", help_of(*words), re.M))


def commands():
    return re.findall(r"^  ([a-z]+) ", help_of("tensorctl"), re.M)


def man_page(program):
    page = ROOT / "docs" / "man" / f"{program}.1"
    subprocess.run(["mandoc", "-Tlint", "-Wwarning", page], check=True)
    text = subprocess.check_output(["mandoc", "-Tascii", "-Owidth=500", page], text=True)
    return re.sub(".\b", "", text)


def test_tensords_man_page_has_exactly_its_flags():
    assert set(re.findall(rf"^ {{7}}({FLAG})", man_page("tensord"), re.M)) == flags_of("tensord")


def test_tensorctls_man_page_has_each_command_with_exactly_its_options():
    page = man_page("tensorctl")
    common = flags_of("tensorctl")
    assert common == set(re.findall(FLAG, page.split("\nOPTIONS")[1].split("\nCOMMANDS")[0]))
    for command in commands():
        entry = re.search(rf"^ {{7}}{command}( [A-Z[].*|  .*)?$", page, re.M)
        assert entry, command
        assert set(re.findall(FLAG, entry[0])) == flags_of("tensorctl", command) - common


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", ["web", "import", "export", "sql"])
def test_help_has_exactly_the_options_that_python_takes(command):
    in_python = flags_of(sys.executable, "-m", "tensord", command)
    assert flags_of("tensorctl", command) == in_python | {"--address", "--deadline", "--json"}


def bash_offers(line):
    words = line.split(" ")
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        "_$1" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """
    source = ROOT / "completion" / "bash" / words[0]
    return set(subprocess.check_output(["bash", "-c", script, source, *words], text=True).split())


@pytest.fixture
def zsh_offers(ctl, on_terminal):
    """Has a real zsh insert every completion, and reads them off its command line."""
    shell = on_terminal("zsh", "-f", "-i")
    shell.type(
        f"fpath=({shlex.quote(str(ROOT))}/completion/zsh $fpath)\n"
        "autoload compinit; compinit -u -D\n"
        "every() { _main_complete; compstate[insert]=all; compstate[list]= }\n"
        "zle -C every complete-word every; bindkey '^I' every\n"
        """show() { print -r "<$((++n))>${BUFFER}</$n>"; BUFFER= }\n"""
        "zle -N show; bindkey '^T' show\n"
        "print ready$((1))\n"
    )
    shell.expect("ready1")
    lines = []

    def offers(line):
        lines.append(line)
        shell.type(f"{line}\t\x14")
        shell.expect(f"</{len(lines)}>")
        completed = re.search(f"<{len(lines)}>(.*)</", shell.read())[1]
        return set(completed.split()[line.count(" ") :]) - {line.split(" ")[-1]}

    return offers


@pytest.fixture(params=["bash", "zsh"])
def offers(request):
    return bash_offers if request.param == "bash" else request.getfixturevalue("zsh_offers")


def test_completion_has_every_command_and_flag(offers):
    assert offers("tensord --") == flags_of("tensord")
    assert offers("tensorctl --") == flags_of("tensorctl")
    assert offers("tensorctl --json ") == set(commands())
    for command in commands():
        assert offers(f"tensorctl {command} --") == flags_of("tensorctl", command)


def test_completion_of_values_and_names(offers, ctl, wire, folder):
    wire.call("log", "run", {"loss": 1})
    wire.call("append", "$(date)", 1)
    assert offers("tensord --fsync ") == {"always", "second", "never"}
    assert offers("tensorctl create x --dtype fl") == {"float16", "float32", "float64"}
    assert offers("tensorctl tail x --on-gap ") == {"skip", "raise"}
    assert offers("tensorctl ls --order -s") == {"-size"}
    assert offers("tensorctl reduce x arg") == {"argmin", "argmax"}
    assert offers("tensorctl tail -n 5 -f ") == {"run/loss", r"\$\(date\)"}
    assert offers("tensorctl rm --runs ") == {"run"}
    assert offers(f"tensorctl -a {folder}/none info ") == set()
