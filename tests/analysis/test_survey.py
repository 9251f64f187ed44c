import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import bsscli
from bsscli.analysis.recording import analyse
from bsscli.dsp.signal import InMemory
from bsscli.repair.recording import repair
from tests.shared import RATE, SAMPLES

TALKERS = ("english", "french", "novel", "russian")


def count(x, rate):
    return analyse(repair(InMemory(x, rate), range(len(x))), None, None, True, True, lambda share: None).sources


def speech(sources):
    clips = np.stack([soundfile.read(SAMPLES / f"speech/{name}.flac")[0] for name in TALKERS[:sources]])
    return clips / clips.std(axis=1, keepdims=True)


def circle(degrees, radius):
    angles = np.radians(degrees)
    return [3.1, 2.4, 1.3] + radius * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)


def in_room(sources, mics, t60=0.3, snr=30):
    at = circle(np.linspace(35, 145, len(sources)), 1.3)
    return bsscli.room(sources, RATE, size=(6, 5, 2.8), t60=t60, mics=mics, at=at, snr=snr).mixture.astype(np.float32)


@pytest.fixture(scope="module")
def three_in_stereo():
    return in_room(speech(3), circle([0, 180], 0.05))


@pytest.mark.parametrize(
    ("sources", "mics", "t60"),
    [
        (1, circle([0, 180], 0.05), 0.5),
        (1, circle([0, 120, 240], 0.05), 0.3),
        (2, circle([0, 180], 0.05), 0.5),
        (4, circle([0, 180], 0.5), 0.2),
        (2, circle(np.arange(8) * 45, 0.05), 0.3),
        (3, circle([35, 90, 145], 1.1), 0.3),
    ],
    ids=["2x1", "3x1", "2x2", "2x4 spaced", "8x2", "3x3 close"],
)
def test_talkers_are_counted_whatever_the_array(sources, mics, t60):
    assert count(in_room(speech(sources), mics, t60), RATE) == sources


def test_talkers_who_take_turns_are_counted():
    s = speech(3)
    s *= np.arange(s.shape[1]) * 3 // s.shape[1] == np.arange(3)[:, None]
    assert count(in_room(s, circle([0, 120, 240], 0.05)), RATE) == 3


def test_a_drone_without_onsets_is_a_source():
    t = np.arange(8 * RATE) / RATE
    drone = np.sin(2 * np.pi * np.outer(np.arange(1, 30), 110 * t + 0.1 * np.sin(2 * np.pi * t))).sum(axis=0) / 4
    assert count(in_room(np.stack([speech(1)[0], drone]), circle([0, 180], 0.05))[:, RATE:], RATE) == 2


@pytest.mark.parametrize("gains", [(1, 1), (1e-3, 1e-4), (30, -1)])
def test_gain_and_polarity_do_not_matter(three_in_stereo, gains):
    assert count(three_in_stereo * np.float32(gains)[:, None], RATE) == 3


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
def test_the_rate_does_not_matter(three_in_stereo, rate):
    assert count(soxr.resample(three_in_stereo.T, RATE, rate).T, rate) == 3


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from([1000, 5000, 8000, 48000]), st.integers(2, 5), st.integers(0, 4000), st.floats(0, 0.99))
def test_any_clip_gets_a_count(rate, channels, extra, silent):
    x = np.random.default_rng(extra).standard_normal((channels, max(512, rate // 10) + extra), np.float32)
    x[:, : int(silent * x.shape[1])] = 0
    assert 1 <= count(x, rate) <= 2
