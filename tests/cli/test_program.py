"""The program as a whole: help, completion, terminals and pipes, and `bsscli methods`."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

import bsscli
from bsscli.cli import COMMANDS, main
from bsscli.recipes import catalogue

QUICK = ("-m", "volmin-ao", "-k", "2", "--domain", "stft")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def test_help_loads_nothing_heavy():
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "bsscli", "--help"], capture_output=True, text=True)
    assert all(name in run.stdout for name in COMMANDS)
    loaded = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "rich", "numba", "soundfile", "jinja2"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_can_be_quiet(cli, name):
    text = cli(name, "--help").stdout
    assert re.search(rf"Examples?:\s+bsscli {name}", text)
    assert "--quiet" in text


def test_version_and_mistyped_commands(cli):
    assert cli("--version").stdout == f"bsscli {bsscli.__version__}\n"
    assert "did you mean 'separate'" in cli("seperate", status=2).stderr
    assert "bsscli separate take.wav" in cli("take.wav", status=2).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("sep", ["separate"]), ("separate --resi", ["--residual"]), ("separate -m volmin", ["volmin-ao", "volmin-sisal"])],
)
def test_completion(typed, offered):
    env = {"_BSSCLI_COMPLETE": "bash_complete", "COMP_WORDS": f"bsscli {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert CliRunner().invoke(main, env=env, prog_name="bsscli").stdout.split() == [f"plain,{w}" for w in offered]


def test_methods_lists_the_registry_with_the_options_that_set_takes(cli):
    listed = json.loads(cli("methods", "--json").stdout)
    assert [method["name"] for method in listed] == list(catalogue.METHODS)
    text = cli("methods").stdout
    for method in listed:
        assert all(method[fact] in text for fact in ("purpose", "limit", "source"))
        defaults = {option["name"]: option["default"] for option in method["options"]}
        assert vars(catalogue.find(method["name"]).options(defaults)) == defaults
    assert re.search(r"iterations +\d+ +1 to 100000 +most iterations", cli("methods", "auxiva").stdout)
    assert "did you mean 'ilrma'" in cli("methods", "irlma", status=2).stderr


def test_quiet_leaves_only_warnings(cli, take):
    take(matrix=[(0.8, 0.2), (0.2, 0.7), (0, 0)])
    result = cli("separate", "take.wav", *QUICK, "--quiet")
    assert result.stdout == ""
    assert re.fullmatch(r"warning: take\.wav: .*channel 3.*\n", result.stderr)


def on_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "100"} | variables
    with subprocess.Popen([sys.executable, "-m", "bsscli", *arguments], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", 0) as screen:
            while part := screen.read(4096):
                shown += part
    return shown.decode()


def test_a_terminal_gets_a_progress_bar_and_colour_unless_no_color(cli, take):
    take("in/a.wav")
    Path("in/[red]b.wav").touch()
    shown = on_terminal("separate", "in", *QUICK)
    assert "2 of 2 recordings" in shown
    assert "in/[red]b.wav: " in shown
    assert COLOUR.search(shown)
    plain = on_terminal("separate", "in", *QUICK, "--resume", NO_COLOR="1")
    assert "2 of 2 recordings" in plain
    assert not COLOUR.search(plain)


def test_it_runs_and_says_so_where_no_kernel_can_be_cached(cli, take, tmp_path):
    """Files stand where the caches would go, since permissions do not stop root."""
    site = shutil.copytree(Path(bsscli.__file__).parent, "site/bsscli", ignore=shutil.ignore_patterns("__pycache__"))
    for package in Path(site).rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    Path("home").touch()
    take()
    blocked = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home"), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-m", "bsscli", "separate", "take.wav", "-m", "auxiva", "-k", "2"]
    run = subprocess.run(command, env=os.environ | blocked | {"PYTHONPATH": "site"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert re.fullmatch(r"note: compiling .*\nnote: .*NUMBA_CACHE_DIR.*\n", run.stderr)
