"""The manual's code runs as written, and its links lead somewhere."""

import codeop
import os
import re
import subprocess
import sys

import pytest

from support.places import BUILD, ROOT

pytestmark = pytest.mark.unsanitized

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INCLUDES = [f"-I{ROOT / path}/include" for path in ("lib", "clients/c", "clients/cpp")]


def blocks(page, language):
    found = BLOCK.findall(page.read_text())
    return [code for skipped, marked, code in found if marked == language and not skipped]


def scripts():
    """A page's Python or shell blocks are one script, and each C or C++ block is a program."""
    for page in PAGES:
        for language in ("python", "sh"):
            if found := blocks(page, language):
                yield pytest.param(language, "\n".join(found), id=f"{page.stem}-{language}")
        for language in ("c", "cpp"):
            for n, code in enumerate(blocks(page, language)):
                yield pytest.param(language, code, id=f"{page.stem}-{language}-{n}")


def command_for(language, source):
    if language in ("python", "sh"):
        return [sys.executable, source] if language == "python" else ["bash", "-e", source]
    library = "-ltensord-core" if "tensord/core.h" in source.read_text() else "-ltensord"
    compiler = ["cc", "-std=c11"] if language == "c" else ["c++", "-std=c++17"]
    linking = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", library]
    program = source.with_suffix("")
    subprocess.run(
        [*compiler, "-Wall", "-Werror", *INCLUDES, source, "-o", program, *linking], check=True
    )
    return [program]


@pytest.mark.parametrize(("language", "code"), list(scripts()))
def test_an_example_runs(daemon, folder, language, code):
    source = folder / f"example.{language.replace('python', 'py')}"
    source.write_text(code)
    env = os.environ | {"TENSORD_ADDRESS": daemon.address}
    done = subprocess.run(
        command_for(language, source), cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_guide_runs_after_the_readme(daemon):
    pages = [ROOT / "README.md", ROOT / "docs/guide.md"]
    code = "\n".join(block for page in pages for block in blocks(page, "python"))
    env = os.environ | {"TENSORD_ADDRESS": daemon.address}
    subprocess.run([sys.executable, "-c", code], env=env, check=True)


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_the_first_examples_can_be_pasted_at_the_prompt(page):
    """There a blank line must end each indented block, and none may be inside one."""
    statement = []
    for line in "\n".join(blocks(ROOT / page, "python")).split("\n"):
        statement.append(line)
        if codeop.compile_command("\n".join(statement)):
            statement = []
    assert statement == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_demo_learns_and_leaves_nothing_running():
    command = [sys.executable, ROOT / "clients/examples/demo.py"]
    # The pipe closes only when every process that inherited it has gone.
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "{point: [256, 2], chance: [256], right: [256]}" in shown
    assert float(shown.splitlines()[-1]) > 0.9
