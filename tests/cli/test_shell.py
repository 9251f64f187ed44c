"""`bsscli separate` among other programs: one file or a pipe as its output, and an exit status to test."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from bsscli.cli import main
from tests.shared import RATE, SPEECH_FILES, error_db

QUICK = ("-m", "volmin-ao", "-k", "2", "--domain", "stft")
PROGRAM = [sys.executable, "-m", "bsscli", "separate"]


def own(images):
    return np.einsum("kkt->kt", images)


@pytest.mark.parametrize(("name", "kind"), [("clean.wav", "WAV"), ("new/Clean.FLAC", "FLAC"), ("clean.mp3", "MP3")])
def test_one_file_has_a_channel_for_each_source_and_no_folder(cli, take, tree, name, kind):
    images = take(subtype="FLOAT")
    report = json.loads(cli("separate", "take.wav", *QUICK, "-o", name, "--json").stdout)
    assert set(tree(".")) - {"new"} == {"take.wav", name}
    assert soundfile.info(name).format == kind
    assert error_db(soundfile.read(name)[0].T, own(images)) < -15
    assert [(source["file"], source["channel"]) for source in report["sources"]] == [
        (Path(name).name, k) for k in (1, 2)
    ]
    assert Path(name).parent.joinpath(report["input"]["files"][0]).samefile("take.wav")


def test_one_file_holds_the_samples_of_the_tracks_also_from_pipe_to_pipe(cli, take):
    take()
    cli("separate", "take.wav", *QUICK, "--mic", "all")
    tracks = np.hstack([soundfile.read(f"separated/take/source_{k}.wav")[0] for k in (1, 2)])
    piped = cli("separate", "-", *QUICK, "--mic", "all", "-o", "-", input=Path("take.wav").read_bytes()).stdout_bytes
    np.testing.assert_array_equal(soundfile.read(io.BytesIO(piped))[0], tracks)
    assert cli("separate", "take.wav", *QUICK, "-o", "-", "--flac").stdout_bytes.startswith(b"fLaC")


def test_a_file_is_replaced_only_when_told_and_whole_and_an_input_never(cli, take, tree):
    take()
    Path("clean.wav").write_text("mine")
    Path("link.wav").symlink_to("take.wav")
    before = tree(".")
    assert "--overwrite" in cli("separate", "take.wav", *QUICK, "-o", "clean.wav", status=1).stderr
    cli("separate", "take.wav", "-m", "volmin-ao", "-k", 3, "-o", "clean.wav", "--overwrite", status=1)
    for name in ("take.wav", "link.wav"):
        assert "is an input" in cli("separate", "take.wav", *QUICK, "-o", name, "--overwrite", status=1).stderr
    with Path("take.wav").open("rb") as file:
        assert (
            b"is an input"
            in subprocess.run([*PROGRAM, "-", "-o", "take.wav", "--overwrite"], stdin=file, capture_output=True).stderr
        )
    assert tree(".") == before
    cli("separate", "take.wav", *QUICK, "-o", "clean.wav", "--overwrite")
    assert soundfile.info("clean.wav").channels == 2


def test_a_slash_or_an_existing_folder_keeps_such_a_name_a_folder(cli, take):
    take()
    cli("separate", "take.wav", *QUICK, "-o", "old.wav/")
    assert "kept" in cli("separate", "take.wav", *QUICK, "-o", "old.wav", "--resume").stdout


def test_a_named_format_is_kept_or_refused_and_never_clips(cli, take, tree):
    images = take(matrix=[(8, 2.5), (2, 7)], subtype="FLOAT")
    assert "would clip" in cli("separate", "take.wav", *QUICK, "-o", "clean.flac").stderr
    assert error_db(soundfile.read("clean.flac")[0].T, own(images) / np.abs(own(images)).max()) < -15
    said = cli("separate", "take.wav", *QUICK, "--mic", "all", "-o", "clean.mp3", status=1).stderr
    assert "MP3 cannot hold more than 2 channels" in said
    assert sorted(tree(".")) == ["clean.flac", "take.wav"]


def test_a_reader_that_leaves_early_gets_no_traceback(cli, take):
    take()
    with subprocess.Popen(
        [*PROGRAM, "take.wav", *QUICK, "-o", "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        assert run.stdout.read(4) == b"RIFF"
        run.stdout.close()
        assert run.stderr.read().count(b"\n") == 1 and run.wait() == 1


def test_mp3_tracks_line_up_with_the_recording(cli, take):
    images = take()
    cli("separate", "take.wav", *QUICK, "--mp3")
    assert error_db(np.array([soundfile.read(f"separated/take/source_{k}.mp3")[0] for k in (1, 2)]), own(images)) < -15


def test_too_little_confidence_is_status_3_with_the_result_written_and_a_failure_comes_first(cli, take):
    take()
    soundfile.write("noise.wav", np.random.default_rng(0).normal(0, 0.1, (RATE, 2)), RATE)
    cli("separate", "take.wav", *QUICK, "--min-confidence", 0.4)
    command = ["separate", "take.wav", "noise.wav", "-m", "auxiva", "-k", 2, "--min-confidence", 1, "--resume"]
    assert "noise.wav: source_1.wav has a confidence of" in cli(*command, status=3).stderr
    assert "2 kept" in cli(*command, status=3).stdout
    cli(*command, "missing.wav", status=1)


@pytest.mark.parametrize(
    ("option", "text", "value"),
    [
        ("channels", "1-4", (1, 2, 3, 4)),
        ("channels", "7, 2-3", (7, 2, 3)),
        ("start", "1:30", 90),
        ("start", "75:00", 4500),
        ("start", "1e2", 100),
        ("duration", "1:02:03.5", 3723.5),
    ],
)
def test_ranges_and_clock_times(option, text, value):
    assert main.get_command(None, "separate").make_context("", ["x", f"--{option}", text]).params[option] == value


def test_help_begins_with_what_most_people_need(cli):
    first, *_, last = cli("separate", "--help").stdout.split("Common options:")[1].split("\n\n")[:-1]
    assert [line.split()[0] for line in first.splitlines() if line.startswith("  -")] == [
        "-o,",
        "-k,",
        "--tracks",
        "--html",
        "--overwrite",
        "-h,",
    ]
    assert "--scheduler" in last


def test_a_table_needs_no_rich_and_lines_up_wide_letters(cli, take):
    take("会議.wav")
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "会議.wav", *QUICK], capture_output=True, text=True
    )
    assert "click" in run.stderr and " rich" not in run.stderr
    header, row = run.stdout.splitlines()[1:3]
    assert len(header) == len(row) + 2


def test_overwriting_a_scene_keeps_what_was_edited(cli):
    command = ["mix", *SPEECH_FILES[:2], "-o", "scene", "--duration", 1, "--overwrite"]
    cli(*command)
    assert "aside" not in cli("mix", "--scene", "scene/scene.json", "-o", "scene", "--overwrite").stderr
    soundfile.write("scene/mixture.wav", np.ones((RATE, 2)) / 2, RATE)
    assert "mixture.wav moved aside into earlier_1/" in cli(*command).stderr
    assert soundfile.read("scene/earlier_1/mixture.wav")[0].min() == 0.5
    assert "1 separated, 0 kept, 0 failed" in cli("separate", "scene", *QUICK).stdout
