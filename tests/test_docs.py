"""Every `sh` and `python` block of the manual, and of each release's, runs in a folder with only sample_audio/."""

import doctest
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import bsscli
from bsscli.cli import COMMANDS, main
from tests.shared import ROOT, SAMPLES

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


RELEASED = re.findall(
    r"^## (\S+)(.*?)(?=^## |\Z)", (ROOT / "tests/released/0.1.0/examples.md").read_text(), re.M | re.S
)
SCRIPTS = {page: blocks for page, text in PAGES.items() if (blocks := BLOCK.findall(text))}
SCRIPTS |= {f"0.1.0/{page}": old for page, text in RELEASED if (old := BLOCK.findall(text)) not in SCRIPTS.values()}


@pytest.mark.parametrize("page", SCRIPTS)
def test_the_commands_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_audio", tmp_path / "sample_audio")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}  # a page's Python blocks are one program
    for language, code in SCRIPTS[page]:
        if language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            run = subprocess.run(["sh", "-ec", code], stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert run.returncode == 0, f"{code}\n{run.stdout}{run.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", (ROOT / page).read_text("utf-8")):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_files_that_the_architecture_names_exist():
    paths = [f"/{path.as_posix()}" for top in ("bsscli", "tests") for path in ROOT.glob(f"{top}/**/*.py")]
    named = set(re.findall(r"`([a-z_/]+\.py)`", PAGES["docs/architecture.md"]))
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


def test_every_key_of_a_report_is_documented(cli):
    scene = SAMPLES / "mixtures/panned"
    report = json.loads(cli("separate", scene / "mixture.flac", "--references", scene, "--residual", "--json").stdout)
    keys = [*report, *report["input"], *report["sources"][0]]
    assert [key for key in keys if f"`{key}`" not in PAGES["docs/formats.md"]] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_documented(name):
    words = set(re.findall(r"--?[a-z][a-z0-9-]*", "".join(PAGES.values())))
    options = [entry for entry in main.get_command(click.Context(main), name).params if isinstance(entry, click.Option)]
    assert [option.opts for option in options if not words & set(option.opts)] == []


@pytest.mark.parametrize("name", ["separate", "evaluate", "mix", "room", "draw"])
def test_a_public_function_names_every_argument_and_its_example_runs(name, two_talkers):
    function = getattr(bsscli, name)
    assert [word for word in inspect.signature(function).parameters if f"{word}: " not in function.__doc__] == []
    names = {"bsscli": bsscli, "talkers": two_talkers, "scene": bsscli.mix(two_talkers, 16_000)}
    failed, tried = doctest.DocTestRunner().run(*doctest.DocTestFinder().find(function, globs=names))
    assert tried and not failed
