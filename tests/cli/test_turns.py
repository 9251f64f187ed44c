"""Who speaks when: turns.rttm, segments, and turns from elsewhere."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pyannote.database.util import load_rttm

import bsscli
from bsscli.pipeline.confidence import Judge
from tests.shared import RATE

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
