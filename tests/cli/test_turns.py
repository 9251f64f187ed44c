"""Who speaks when: turns.rttm, segments, and turns from elsewhere."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from pyannote.database.util import load_rttm

import bsscli
from bsscli.audio.read import open_audio
from bsscli.pipeline.confidence import Judge
from bsscli.pipeline.speakers import stems
from tests.shared import RATE, error_db

OUT = Path("separated/my talk")
SPOKEN = [[(0.5, 2.0), (5.0, 6.0)], [(2.8, 4.2)]]  # by the talker at each microphone


@pytest.fixture
def talk(tmp_path):
    """Writes a dialogue of two buzzes that swell like syllables, and gives each as its own microphone hears it."""
    t = np.arange(7 * RATE) / RATE
    voices = np.zeros((2, len(t)))
    for voice, pitch, spans in zip(voices, (110, 173), SPOKEN, strict=True):
        for start, end in spans:
            voice += (t * pitch % 1 - 0.5) * (0.3 + 0.2 * np.sin(pitch * t / 5)) * (start <= t) * (t < end)
    x = [[1, 0.25], [0.2, 1]] @ voices + 1e-4 * np.random.default_rng(0).standard_normal(voices.shape)
    soundfile.write(tmp_path / "my talk.wav", x.T, RATE, "FLOAT")
    return voices


def spans_in(folder):
    """As pyannote reads them."""
    (found,) = load_rttm(folder / "turns.rttm").values()
    return {name: [(turn.start, turn.end) for turn in found.label_timeline(name)] for name in found.labels()}


def test_every_result_says_who_sounds_when_from_the_start_of_its_tracks(cli, talk):
    shown = cli("separate", "my talk.wav", "-k", "2-3", "--start", 0.2).stdout
    found, report = spans_in(OUT), json.loads((OUT / "report.json").read_text())
    for k, (source, spans) in enumerate(zip(report["sources"], SPOKEN, strict=True), 1):
        np.testing.assert_allclose(found[f"source_{k}"], np.array(spans) - 0.2, atol=0.15)
        assert source["active_seconds"] == pytest.approx(np.diff(found[f"source_{k}"]).sum(), abs=0.01)
        assert shown.splitlines()[1 + k].split()[2:4] == [source["kind"], f"{source['active_seconds']:.2f}"]


def test_the_api_gives_the_turns_of_the_file(cli, talk):
    cli("separate", "my talk.wav", "-k", 2)
    turns = bsscli.separate(soundfile.read("my talk.wav", dtype="float32")[0].T, RATE, sources=2).turns
    assert [turn.speaker for turn in turns] == ["source_1", "source_2", "source_1"]
    np.testing.assert_allclose([turn[1:] for turn in turns[::2]], spans_in(OUT)["source_1"], atol=0.002)


def test_a_doubt_is_a_warning_that_names_the_file(cli, take, monkeypatch):
    def doubting(self, *given, verdicts=Judge.verdicts):
        return [verdict | {"doubt": "It leaks."} for verdict in verdicts(self, *given)]

    monkeypatch.setattr(Judge, "verdicts", doubting)
    x = take().sum(axis=0)
    assert "take.wav: source_2.flac: It leaks." in cli("separate", "take.wav", "-k", 2, "--flac").stderr
    assert "source_1.wav: It leaks." in bsscli.separate(x, RATE, sources=2).report["warnings"]


def rttm(names, path="given.rttm", recording="x", spoken=SPOKEN):
    lines = [
        f"SPEAKER\t{recording}\t1\t{start}\t{end - start}\t<NA>\t<NA>\t{name}\t<NA>\t<NA>\n"
        for name, spans in zip(names, spoken, strict=True)
        for start, end in spans
    ]
    Path(path).write_text("".join(lines), "utf-8")
    return "".join(lines)


@pytest.mark.parametrize("options", [[], ["--flac"], ["--per-mic"]])
def test_each_line_of_the_turns_has_a_segment_with_its_whole_speech_and_a_label(cli, talk, options):
    cli("separate", "my talk.wav", "-k", 2, "--segments", *options)
    lines = [line.split() for line in (OUT / "turns.rttm").read_text().splitlines()]
    labels = [line.split("\t") for line in (OUT / "labels.txt").read_text().splitlines()]
    files = sorted((OUT / "segments").iterdir())
    for line, label, path, k, (start, end) in zip(
        lines, labels, files, (0, 1, 0), sorted(SPOKEN[0] + SPOKEN[1]), strict=True
    ):
        assert [float(label[0]), float(label[1]) - float(label[0])] == pytest.approx([float(line[3]), float(line[4])])
        assert path.name[5:] == f"{label[2]}.wav" and label[2].replace(" ", "_") == line[7]
        with open_audio(path) as segment:
            first, x = segment.time_reference, segment.read(0, segment.length)[0]
        assert 0.03 < start - first / RATE < 0.15 and 0.03 < (first + len(x)) / RATE - end < 0.15
        assert error_db(x, talk[k, first : first + len(x)]) < -20


@pytest.mark.parametrize("method", ["auto", "fastica"])
@pytest.mark.parametrize("names", [("anna", "bert"), ("source_2", "source_1")])
def test_given_turns_count_and_name_the_tracks(cli, talk, method, names):
    rttm(names)
    assert "may not be" not in cli("separate", "my talk.wav", "--turns", "given.rttm", "-m", method).stderr
    assert sorted(spans_in(OUT)) == sorted(names)
    for name, voice in zip(names, talk, strict=True):
        assert error_db(soundfile.read(OUT / f"{name}.wav")[0], voice) < -15


def test_given_turns_count_from_the_start_of_the_file_and_only_those_in_the_part_count(cli, talk):
    rttm(["anna", "bert", "gone"], spoken=[*SPOKEN, [(0, 0.3)]])
    report = json.loads(cli("separate", "my talk.wav", "--turns", "given.rttm", "--start", "0:02.3", "--json").stdout)
    assert [source["speaker"] for source in report["sources"]] == ["anna", "bert"]
    np.testing.assert_allclose(spans_in(OUT)["bert"], [(0.5, 1.9)], atol=0.15)
    said = cli("separate", "my talk.wav", "--turns", "given.rttm", "--start", 6.1, "-o", "late", status=1).stderr
    assert said.startswith("error: given.rttm: it has no turn between 6.1 and 7 s")
    assert (
        "3 speakers" in cli("separate", "my talk.wav", "--turns", "given.rttm", "-k", 2, "-o", "two", status=1).stderr
    )


def test_turns_of_another_recording_are_not_believed(cli, talk):
    rttm(["anna", "bert"], spoken=[[(0, 3)], [(1, 6), (20, 30)]])
    said = cli("separate", "my talk.wav", "--turns", "given.rttm").stderr
    assert "may not be" in said and "go on until 30 s" in said


def test_odd_names_are_scored_and_resumed_and_changed_turns_are_noticed(cli, talk, tree):
    Path("truth").mkdir()
    for k, voice in enumerate(talk):
        soundfile.write(f"truth/{k}.wav", voice, RATE, "FLOAT")
    rttm(["../Dr. Müller", "Mixture"], "truth/turns.rttm")
    command = ["separate", "my talk.wav", "--turns", "truth/turns.rttm", "--resume", "--segments", "--html"]
    cli(*command)
    assert {"Dr_Müller.wav", "Mixture_.wav", "segments/0002_Mixture_.wav"} < set(tree(OUT))
    cli("evaluate", "truth", OUT, "--min", "si_sdr=15", "--max", "der=0.05")
    assert "kept" in cli(*command).stdout
    rttm(["a", "A"], "truth/turns.rttm")
    assert "kept" not in cli(*command).stdout
    assert sorted(path.name for path in OUT.glob("*.wav")) == ["A_2.wav", "a.wav"]


def test_a_results_own_turns_are_not_replaced_while_they_are_an_input(cli, talk):
    cli("separate", "my talk.wav", "-k", 2)
    assert (
        "is an input" in cli("separate", "my talk.wav", "--turns", OUT / "turns.rttm", "--overwrite", status=1).stderr
    )


def test_in_a_batch_each_recording_gets_only_its_own_turns(cli, talk):
    Path("other.wav").write_bytes(Path("my talk.wav").read_bytes())
    first = rttm(["anna", "bert"], recording="my_talk")
    command = ["separate", "my talk.wav", "other.wav", "--turns", "given.rttm", "--resume"]
    assert "none of other" in cli(*command, status=1).stderr
    Path("given.rttm").write_text(first + rttm(["cleo", "dirk"], recording="other"))
    assert "1 separated, 1 kept" in cli(*command).stdout
    assert sorted(path.stem for path in Path("separated").rglob("*.wav")) == ["anna", "bert", "cleo", "dirk"]


def test_the_api_takes_turns(talk, tmp_path):
    x = soundfile.read(tmp_path / "my talk.wav")[0].T
    result = bsscli.separate(x, RATE, turns=[("b b", 2.8, 4.2), ("a", 0.5, 2), ("a", 5, np.int8(6))])
    assert [(source["speaker"], source["file"]) for source in result.report["sources"]] == [
        ("a", "a.wav"),
        ("b b", "b_b.wav"),
    ]
    assert [turn.speaker for turn in result.turns] == ["a", "b_b", "a"]
    for wrong in ([], [("a", 2, 1)], "turns.rttm", [("a", 0, np.nan)], 3):
        with pytest.raises(bsscli.UsageError, match="turns must be"):
            bsscli.separate(x, RATE, turns=wrong)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.none() | st.text() | st.sampled_from(["a", "A", "a_2", "source_1", "NUL", "é" * 300]), max_size=6))
def test_any_names_make_safe_and_distinct_files(names):
    found = stems(names)
    assert len({stem.casefold() for stem in found}) == len(names)
    for stem in found:
        assert stem.isprintable() and not re.search(r'^-|[\s./\\:*?"<>|]', stem) and 0 < len(stem.encode()) < 200
        assert stem.lower() not in ("nul", "residual", "mixture")
