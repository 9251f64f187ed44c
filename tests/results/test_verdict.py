import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsscli
from bsscli.results.pages import activity, verdict
from bsscli.results.pages.pictures import COLUMNS


def source(name, confidence, **changes):
    usual = {"level_db": -25, "active_seconds": 3, "doubt": None, "error_db": {"bands": -40, "leak": -12}}
    return usual | {"file": name, "confidence": confidence} | changes


def row(si_sdr, **changes):
    usual = {"reference": "anna.wav", "estimate": "a.wav", "sdr": si_sdr, "sir": si_sdr, "sar": 100}
    return usual | {"si_sdr": si_sdr} | changes


@pytest.mark.parametrize(
    ("other", "grade", "words"),
    [
        (source("b", 0.5), "high", "is b: by an estimate, its faults are 15 dB quieter"),
        (source("b", 0.3), "fair", "leaks into it"),
        (source("b", 0.29), "low", "9 dB"),
        (source("b", 0), "low", "as loud as its source, or louder"),
        (source("b", 0.9, doubt="It moves."), "fair", "27 dB quieter than its source. It moves."),
        (source("b", 0, active_seconds=0, level_db=-70), "high", "b holds next to nothing"),
        (source("b", 0, active_seconds=0, level_db=-40), "low", "is b"),
        (source("b", 0.9, scores=row(3)), "low", "is b: its faults are 3 dB"),
        (source("b", 0.9, scores=row(25)), "low", "A true source has no track"),
    ],
)
def test_the_weakest_track_decides(other, grade, words):
    said = verdict.of_result({"sources": [source("a", 0.8), other], "scores": {"si_sdr": 3}})
    assert said.grade == grade and words in " ".join(said.lines)


def test_each_sign_of_error_has_its_words(two_talkers):
    signs = bsscli.separate(np.array([[1, 0.2], [0.3, 1]]) @ two_talkers, 16000).report["sources"][0]["error_db"]
    for sign in signs:
        (line,) = verdict.of_result({"sources": [source("a", 0.4, error_db={sign: -12})]}).lines
        assert not line.endswith("than its source.")


@pytest.mark.parametrize("words", ["leak into it", "noise", "timing"])
def test_a_measured_fault_is_named(two_talkers, words):
    first, second = two_talkers
    noise = np.random.default_rng(0).standard_normal(len(first)) * first.std()
    spoilt = {"leak into it": first + second / 3, "noise": first + noise / 3, "timing": np.roll(first, 3)}[words]
    scores = bsscli.evaluate(two_talkers, [spoilt, second])
    rows = [row(scores.si_sdr[0], sdr=scores.sdr[0], sir=scores.sir[0], sar=scores.sar[0])]
    assert words in verdict.of_scores(rows, 0).lines[0]


def test_good_scores_do_not_hide_harm_a_missing_track_or_silence():
    harmed = verdict.of_scores([row(20, si_sdr_improvement=-5), row(18)], 0)
    assert harmed.grade == "fair" and "5 dB worse than the recording" in harmed.lines[0]
    missing = verdict.of_scores([row(30), row(20, reference="bert.wav", estimate=None)], 0)
    assert missing.grade == "low" and missing.lines[0] == "No track holds bert.wav."
    assert verdict.of_scores([row(None)], 0).headline == "There is no track to judge"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 140), st.integers(1, 40))))
def test_turns_are_counted_and_drawn_once_however_they_overlap(pairs):
    turns = sorted((start, start + length) for start, length in pairs)
    active = {second for start, end in turns for second in range(start, min(end, 125))}
    assert activity.active_seconds(turns, 125) == len(active)
    drawn = {column for first, stop in activity.bars(turns, 125) for column in range(first, stop)}
    assert {second for second in range(125) if int((second + 0.5) / 125 * COLUMNS) in drawn} == active
