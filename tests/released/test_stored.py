"""What users stored with a release opens whole. Each folder here was written by the release of its name."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.shared import ROOT

STORED = ROOT / "tests/released/0.1.0"


@pytest.mark.parametrize(("command", "name"), [("mix", "panned"), ("room", "office")])
def test_a_scene_is_made_again(cli, command, name):
    cli(command, "--scene", STORED / "scenes" / name / "scene.json", "-o", "again")
    for file in ("mixture.wav", "references/source_1.wav", "references/source_2.wav"):
        stored = soundfile.read(STORED / "scenes" / name / file)[0]
        np.testing.assert_allclose(soundfile.read(f"again/{file}")[0], stored, atol=1e-5)


def test_results_meet_their_baseline_and_get_a_page(cli):
    shutil.copytree(STORED, "stored")
    gate = ["--baseline", "stored/baseline.json", "--tolerance", 0.01]
    scores = json.loads(cli("evaluate", "stored/scenes", "stored/results", *gate, "--html", "--json").stdout)
    assert scores["passed"] and [len(result["sources"]) for result in scores["results"]] == [2, 2]


def test_a_result_without_hashes_is_set_aside_whole(cli, tree):
    shutil.copytree(STORED, "stored")
    for _ in range(2):
        cli("separate", "stored/scenes/panned/mixture.wav", "-o", "stored/results/panned", "-k", 2, "--overwrite")
    assert tree("stored/results/panned/mixture/earlier_1") == tree(STORED / "results/panned/mixture")
    assert "earlier_2" not in tree("stored/results/panned/mixture")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("source_1.wav", lambda data: b""),
        ("source_1.wav", lambda data: data[:-400]),
        ("report.json", lambda data: data.replace(b'"confidence"', b'"trust"')),
    ],
)
def test_a_broken_result_without_hashes_is_made_again(cli, name, damage):
    shutil.copytree(STORED, "stored")
    path = Path("stored/results/panned/mixture", name)
    path.write_bytes(damage(path.read_bytes()))
    options = ["-k", 2, "--references", "stored/scenes", "--resume"]
    assert "1 separated, 1 kept" in cli("separate", "stored/scenes", "-o", "stored/results", *options).stdout


def test_results_are_current_and_their_summary_is_renewed(cli, tree):
    shutil.copytree(STORED, "stored")
    options = ["-k", 2, "--references", "stored/scenes", "--resume", "--json"]
    summary = json.loads(cli("separate", "stored/scenes", "-o", "stored/results", *options).stdout)
    assert (summary["kept"], summary["separated"]) == (2, 0)
    assert tree("stored/results/office") == tree(STORED / "results/office")
