import json
import shutil

import numpy as np
import pytest
import soundfile as sf
from click.testing import CliRunner

import bsscli
from bsscli.cli import main
from tests.shared import SAMPLES, SPEECH

CLIPS = [SAMPLES / "speech/english.flac", SAMPLES / "music/tabla.flac"]


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture
def scene(tmp_path):
    run("mix", *CLIPS, "-o", tmp_path / "a", "--matrix", "1,0.5;0.25,1", "--snr", 20, "--duration", 1)
    return tmp_path / "a/scene.json"


@pytest.mark.parametrize(
    "command",
    [
        ["mix", "--channels", 3, "--nonlinearity", "tanh", "--levels", "-20,-26"],
        ["room", "--array", "linear:3", "--size", "3,3,2.5", "--t60", 0.5],
        ["room", "--rir", CLIPS[0], "--rir", CLIPS[1], "--rate", 8000],
        ["mix", "--pan", "-1,0.5", "--reverb", -10, "--t60", 0.3, "--excerpts", "--margin", 0.1],
        ["room", "--turns", "--shares", "2,1", "--overlap", 1, "--steady", -3, "--noise-at", "1,1,1", "--hiss", 40],
        ["room", "--sway", 0.03, "--handheld", 0.02, "--noise", CLIPS[0], "--mismatch", 2, "--shadow", 5],
        ["room", "--walk", "1,1,1,1.5", "--reseat", "2,5,4,1.2,0.5"],
    ],
)
def test_a_scene_is_made_again_from_its_json(tmp_path, command):
    run(*command, *CLIPS, "-o", tmp_path / "a", "--snr", 30, "--seed", 5, "--duration", 1)
    run(command[0], "--scene", tmp_path / "a/scene.json", "-o", tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_the_files_of_a_room_agree(tmp_path):
    run("room", CLIPS[0], "-o", tmp_path, "--duration", 1, "--plan")
    mixture, reference, response = (
        sf.read(tmp_path / name)[0] for name in ("mixture.wav", "references/source_1.wav", "responses/source_1.wav")
    )
    np.testing.assert_allclose(mixture, reference, atol=1e-6)
    np.testing.assert_allclose(
        reference[:, 1], np.convolve(sf.read(CLIPS[0], 16_000)[0], response[:, 1])[:16_000], atol=1e-6
    )
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_edited_scene_is_obeyed(scene, encoding):
    edited = json.loads(scene.read_text()) | {"mixing_matrix": [[1, 0], [0, 1], ["0.5", 0.5]], "snr": None}
    scene.write_text(json.dumps(edited), encoding)
    run("mix", "--scene", scene, "-o", scene.parent, "--overwrite")
    x = sf.read(scene.parent / "mixture.wav")[0].T
    np.testing.assert_allclose(x[2], (x[0] + x[1]) / 2, atol=1e-6)


def test_options_change_a_scene(scene, tmp_path):
    made = json.loads(run("mix", "--scene", scene, "--pan", "-1,1", "-o", tmp_path / "b", "--json").stdout)
    assert made["snr"] == 20 and made["mixing_matrix"] == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ('"snr"', '"snrr"', 1, "did you mean 'snr'"),
        ('"snr"', '"seed": 1, "snr"', 1, "'seed' is given twice"),
        ('"snr": 20.0', '"snr": true', 2, "snr must be a number"),
        ('"snr": 20.0,', '"snr": 20.0', 1, "not valid JSON"),
        ('"format": 1', '"format": 2', 1, "its format is 2"),
        ("english.flac", "gone.flac", 1, "gone.flac"),
    ],
)
def test_a_wrong_edit_is_named_and_nothing_is_written(scene, tmp_path, old, new, status, message):
    scene.write_text(scene.read_text().replace(old, new))
    assert message in run("mix", "--scene", scene, "-o", tmp_path / "b", status=status).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_an_earlier_scene_and_the_inputs_are_kept(scene):
    before = contents(scene.parent)
    assert "--overwrite" in run("mix", *CLIPS, "-o", scene.parent, status=1).stderr
    run("mix", scene.parent / "references/source_1.wav", "-o", scene.parent, "--overwrite", status=1)
    assert contents(scene.parent) == before


@pytest.mark.parametrize("name", ["two-talkers", "meeting", "bleed", "panned"])
def test_ready_mixtures_are_what_their_scenes_describe(tmp_path, name):
    ready = SAMPLES / "mixtures" / name
    run(json.loads((ready / "scene.json").read_text())["command"], "--scene", ready / "scene.json", "-o", tmp_path)
    np.testing.assert_allclose(sf.read(ready / "mixture.flac")[0], sf.read(tmp_path / "mixture.wav")[0], atol=1e-4)


def test_the_sample_audio_is_small_and_credited():
    assert sum(path.stat().st_size for path in SAMPLES.rglob("*.*")) <= 3_000_000
    credits = (SAMPLES / "README.md").read_text()
    assert not [path for path in SAMPLES.glob("*/*.flac") if path.relative_to(SAMPLES).as_posix() not in credits]


@pytest.mark.parametrize("text", ["[]", "null", '"sources"'])
def test_a_scene_that_is_no_object_is_refused(cli, tmp_path, text):
    (tmp_path / "scene.json").write_text(text)
    assert "not a JSON object" in cli("mix", "--scene", "scene.json", "-o", "out", status=1).stderr


def test_the_true_turns_are_written(cli):
    from pyannote.database.util import load_rttm

    clips = sorted(SPEECH.glob("*.flac"))[:2]
    cli("room", *clips, "-o", "talk", "--t60", 0, "--turns")
    (read,) = load_rttm("talk/turns.rttm").values()
    turns = bsscli.room([sf.read(path)[0] for path in clips], 16_000, t60=0, turns=True).turns
    assert [(name, round(span.start, 2), round(span.end, 2)) for span, _, name in read.itertracks(True)] == turns


SET = ["--kind", "cafe", "--kind", "panned", "--kind", "walk", "-n", 5, "--duration", 1, "--rate", 8000]


def test_a_set_does_not_depend_on_its_workers_and_each_scene_is_made_again(cli, tree, monkeypatch):
    monkeypatch.setattr("bsscli.batch.scenes.usable_cores", lambda: 2)
    for jobs in (1, 2):
        cli("draw", SPEECH, "-o", jobs, "-j", jobs, *SET)
    assert tree("1") == tree("2")
    for command, name in (("room", "00001-cafe"), ("mix", "00005-panned"), ("room", "00003-walk")):
        cli(command, "--scene", f"1/{name}/scene.json", "-o", f"again/{name}")
        assert tree(f"again/{name}") == tree(f"1/{name}")


def test_settings_are_fixed_and_the_next_seed_shares_no_scene(cli, tmp_path):
    fixed = ["--set", "channels=3", "--set", "snr=5,6", "--set", "sway=none", "--set", f"noise={CLIPS[1]}"]
    for seed in (0, 1):
        cli("draw", SPEECH, "-o", seed, "--seed", seed, "-n", 3, "-j", 1, "--duration", 1, "--rate", 4000, *fixed)
    scenes = [json.loads(path.read_text()) for path in tmp_path.glob("*/*/scene.json")]
    assert len({scene["seed"] for scene in scenes}) == 6
    for scene in scenes:
        assert len(scene["mics"]) == 3 and 5 <= scene["snr"] <= 6 and "sway" not in scene
        assert scene["noise"][0].endswith("tabla.flac")


def test_an_earlier_set_is_kept_and_wrong_usage_writes_nothing(cli, tree):
    cli("draw", SPEECH, "-o", "set", "-j", 1, *SET)
    before = tree(".")
    assert "--overwrite" in cli("draw", SPEECH, "-o", "set", status=1).stderr
    assert "rate must be" in cli("draw", SPEECH, "-o", "new", "--rate", 1, status=2).stderr
    assert "did you mean 'cafe'" in cli("draw", SPEECH, "-o", "new", *SET, "--kind", "caffe", status=2).stderr
    assert "no clip in this folder" in cli("draw", "set", "-o", "new", status=1).stderr
    assert "3 earlier scenes" in cli("draw", SPEECH, "-o", "set", *SET, "-n", 2, "--overwrite").stderr
    assert tree(".") == before


def test_a_bad_clip_costs_only_its_own_scenes(cli, tmp_path):
    shutil.copytree(SPEECH, "clips")
    (tmp_path / "clips/english.flac").write_text("not audio")
    said = cli("draw", "clips", "-o", "set", "--kind", "flat", "-n", 8, "-j", 1, "--duration", 1, status=1).stderr
    made = len(list(tmp_path.glob("set/*")))
    assert 0 < made < 8 and said.count("english.flac") == 8 - made and f"{8 - made} of 8 scenes" in said
