"""`bsscli separate` on one recording: its files, its report, and what a failure leaves behind."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import bsscli
from tests.shared import error_db

QUICK = ("-m", "volmin-ao", "-k", "2", "--domain", "stft")
OUT = Path("separated/take")


def read(path):
    return soundfile.read(path)[0].T


def test_with_no_option_each_talker_comes_out_at_the_level_of_its_microphone(cli, take, tree):
    images = take()
    result = cli("separate", "take.wav")
    assert sorted(tree(OUT)) == ["report.json", "source_1.wav", "source_2.wav", "turns.rttm"]
    report = json.loads((OUT / "report.json").read_text(), parse_constant=pytest.fail)
    for k, source in enumerate(report["sources"]):
        assert error_db(read(OUT / source["file"]), images[k, k]) < -20
        assert soundfile.info(OUT / source["file"]).subtype == source["subtype"] == "PCM_24"
        assert source["mic"] == k + 1
        assert f"{source['confidence']:.2f}" in result.stdout.splitlines()[2 + k]
    assert (OUT / report["input"]["files"][0]).samefile("take.wav")
    assert "\x1b" not in result.output


def test_the_command_and_the_api_agree(cli, take):
    take(subtype="FLOAT")
    printed = json.loads(cli("separate", "take.wav", *QUICK, "--hop", 128, "--set", "iterations=7", "--json").stdout)
    assert printed == json.loads((OUT / "report.json").read_text())
    result = bsscli.separate(read("take.wav").astype("float32"), 16000, "volmin-ao", 2, "stft", hop=128, iterations=7)
    assert printed["options"] == result.report["options"]
    assert (printed["options"]["hop"], printed["options"]["iterations"]) == (128, 7)
    np.testing.assert_allclose([read(OUT / f"source_{k}.wav") for k in (1, 2)], result.sources, atol=1e-6)


def test_images_and_residual_sum_to_the_recording(cli, take):
    take()
    cli("separate", "take.wav", *QUICK, "--mic", "all", "--residual", "--flac")
    parts = [read(OUT / f"{name}.flac") for name in ("source_1", "source_2", "residual")]
    np.testing.assert_allclose(sum(parts), read("take.wav"), atol=3 * 2.0**-23)


def test_a_part_keeps_the_files_channel_numbers(cli, take):
    images = take(matrix=[(0.8, 0.2), (0.5, 0.5), (0.3, 0.7)])
    options = ("--channels", "1,3", "--mic", 3, "--start", 0.5, "--duration", 2, "--json")
    report = json.loads(cli("separate", "take.wav", *QUICK, *options).stdout)
    assert [source["mic"] for source in report["sources"]] == [3, 3]
    assert error_db(read(OUT / "source_1.wav"), images[1, 2, 8000:40000]) < -15


@pytest.mark.parametrize(("matrix", "mics"), [([(0.8, 0.1), (0.1, 0.7)], [1, 2]), ([(0.5, 0.6), (0.55, -0.6)], [1, 1])])
def test_the_order_of_the_channels_changes_neither_microphones_nor_the_order_of_sources(cli, take, matrix, mics):
    take(matrix=matrix)
    report = json.loads(cli("separate", "take.wav", *QUICK, "--channels", "2,1", "--json").stdout)
    assert [source["mic"] for source in report["sources"]] == mics


def test_warnings_about_scores_name_no_work_folder(cli, take):
    Path("truth").mkdir()
    for name, image in zip(("anna.wav", "bert.wav"), take(), strict=True):
        soundfile.write(f"truth/{name}", image.T[:40000:2], 8000, "FLOAT")
    warnings = json.loads(cli("separate", "take.wav", *QUICK, "--references", "truth", "--json").stdout)["warnings"]
    assert sum(warning.startswith(("source_1.wav is at 16000", "source_1.wav has 24000")) for warning in warnings) == 2


@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_output_stream_does_no_harm(cli, take, closed):
    take()
    Path("take.wav").write_bytes(Path("take.wav").read_bytes()[:-600])  # which earns a warning
    command = [sys.executable, "-m", "bsscli", "separate", "take.wav", *QUICK, *["--json"] * (closed == 2)]
    run = subprocess.run(["sh", "-c", f'"$@" {closed}>&-', "sh", *command], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "cut short" in (run.stderr if closed == 1 else json.loads(run.stdout)["warnings"][0])


def test_standard_input_and_tracks_have_their_names(cli, take):
    for name, channel in zip(("host.wav", "guest.wav"), take().sum(axis=0), strict=True):
        soundfile.write(name, channel, 16000, "PCM_24")
    cli("separate", "-", *QUICK, input=Path("take.wav").read_bytes())
    cli("separate", "--tracks", "host.wav", "guest.wav", *QUICK)
    assert sorted(path.name for path in Path("separated").iterdir()) == ["host", "stdin"]
    np.testing.assert_allclose(read("separated/host/source_1.wav"), read("separated/stdin/source_1.wav"), atol=1e-5)


def test_references_are_scored_and_the_page_belongs_to_the_result(cli, take, tree):
    Path("truth").mkdir()
    for name, image in zip(("anna.wav", "bert.wav"), take(), strict=True):
        soundfile.write(f"truth/{name}", image.T, 16000, "FLOAT")
    shown = cli("separate", "take.wav", *QUICK, "--references", "truth", "--html").stdout
    scores = json.loads((OUT / "report.json").read_text())["sources"][1]["scores"]
    assert scores["reference"] == "bert.wav"
    assert scores["si_sdr"] > 20
    assert f"{scores['si_sdr']:.2f}" in shown
    assert "report.html" in tree(OUT)
    cli("separate", "take.wav", *QUICK, "--overwrite")
    assert "report.html" not in tree(OUT)


def test_an_existing_result_stays_unless_told_otherwise(cli, take, tree):
    take()
    cli("separate", "take.wav", *QUICK)
    before = tree(OUT)
    assert "--overwrite" in cli("separate", "take.wav", *QUICK, status=1).stderr
    assert "kept" in cli("separate", "take.wav", *QUICK, "--resume").stdout
    cli("separate", "take.wav", "-m", "volmin-ao", "-k", 3, "--overwrite", status=1)
    assert tree(OUT) == before
    cli("separate", "take.wav", *QUICK, "--overwrite")
    assert tree(OUT)["source_1.wav"] == before["source_1.wav"]


@pytest.mark.parametrize("content", [None, b"", b"<html>404</html>" * 40])
def test_bad_input_gets_one_line_and_no_output(cli, tree, content):
    if content is not None:
        Path("take.wav").write_bytes(content)
    result = cli("separate", "take.wav", "--json", status=1)
    assert result.stdout == ""
    assert result.stderr.startswith("error: take.wav: ")
    assert result.stderr.count("\n") == 1
    assert "fault" not in result.stderr
    assert set(tree(".")) <= {"take.wav"}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("-m auxvia", "did you mean 'auxiva'"),
        ("--overwirte", "--overwrite"),
        ("--domain stfft", "did you mean 'stft'"),
        ("-m volmin-ao --set iteration=5", "did you mean 'iterations'"),
        ("--set iterations", "NAME=VALUE"),
        ("-k 0", "from 1"),
        ("-k 2-", "such as 2-4"),
        ("-k 4-2", "least number of sources first"),
        ("-k 17", "from 1 to 16"),
        ("--mic 0", "from 1"),
        ("--mic 3 --channels 1,2", "not among"),
        ("--channels 1,1", "different channels"),
        ("--channels 4-1", "such as 1,2,4 or 1-4"),
        ("--channels 1-3,2", "different channels"),
        ("--channels 1-999999999", "different channels"),
        ("--start 1:75", "such as 1:30"),
        ("--start 1:60:00", "such as 1:30"),
        ("--limit -6", "dB from 0"),
        ("--limit nan", "dB from 0"),
        ("--min-confidence 80", "from 0 to 1"),
        ("--min-confidence nan", "from 0 to 1"),
        ("--per-mic --mic 1", "not with --mic"),
        ("--flac --mp3", "only one"),
        ("--array cirular:4", "did you mean 'circular'"),
        ("--array circular:4:32", "in metres"),
        ("-o - --json", "standard output"),
        ("-o clean.wav --flac", "the name alone"),
        ("-o clean.wav --segments", "needs a folder"),
        ("-o clean.wav other.wav", "one recording"),
        ("--start nan", "seconds"),
        ("--duration -1", "seconds"),
        ("--fft-size 1000000000", "fft_size"),
        ("--resume --overwrite", "only one"),
        ("-j 0", "--jobs"),
        ("--output=", "empty"),
        ("--scheduler foo://x", "tcp://HOST:8786"),
        ("--scheduler=", "tcp://HOST:8786"),
    ],
)
def test_wrong_usage_is_found_before_any_file_is_opened(cli, options, says):
    said = cli("separate", "missing.wav", *options.split(), status=2).stderr
    assert says in said
    assert said.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("[bold]会議 3.5.WAV", "[bold]会議 3.5"),
        ("a\x1b[2J\nb.wav", r"a\x1b[2J\nb"),
        (os.fsdecode(b"caf\xe9.wav"), r"caf\xe9"),
        ("...wav", "...wav"),
        ("x" * 251 + ".wav", "x" * 251),
    ],
    ids=["markup", "control", "latin-1", "dots", "longest"],
)
def test_any_name_stays_text(cli, take, name, shown):
    take(name)
    assert f"separated/{shown}/source_1.wav" in cli("separate", name, *QUICK).stdout


# The program, with one statement run right after the first track has been written to.
MISHAP = """
import os, resource, signal, sys
from bsscli.audio.write import Writer
from bsscli.cli import main

def write(self, block, write=Writer.write):
    write(self, block)
    {}

signal.signal(signal.SIGINT, signal.default_int_handler)
Writer.write = write
main()
"""


@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))", 1),
        ("signal.raise_signal(signal.SIGINT)", 130),
        ("signal.raise_signal(signal.SIGTERM)", 143),
        ("signal.raise_signal(signal.SIGKILL)", -signal.SIGKILL),
    ],
    ids=["full-disk", "ctrl-c", "terminated", "killed"],
)
def test_a_mishap_while_writing_leaves_the_earlier_result(cli, take, tree, mishap, status):
    take()
    cli("separate", "take.wav", *QUICK)
    before = tree(".")
    command = [sys.executable, "-c", MISHAP.format(mishap), "separate", "take.wav", *QUICK, "--mic=2", "--overwrite"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == status, run.stderr
    if status > 0:
        assert run.stderr.startswith("error: ")
        assert run.stderr.count("\n") == 1
    else:
        assert len(list(Path().rglob("source_*"))) == 2
        cli("separate", "take.wav", *QUICK, "--resume")  # the next run clears up
    assert tree(".") == before


def test_no_align_leaves_tracks_where_they_stand(cli, take):
    first, second = take().sum(axis=0)
    soundfile.write("a.wav", first, 16000)
    soundfile.write("b.wav", second[4000:], 16000)
    for options, shifted in (((), True), (("--no-align",), False)):
        run = cli("separate", "--tracks", "a.wav", "b.wav", *QUICK, "--mic", 2, "--resume", *options)
        heard = sum(read(f"separated/a/source_{k}.wav") for k in (1, 2))
        assert (error_db(heard[4000:], second[4000:]) < -10) == shifted and "kept" not in run.stdout
    assert "--tracks" in cli("separate", "a.wav", "--no-align", status=2).stderr
