"""Properties of `bsscli.separate` that hold for every input."""

import json

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import bsscli
from tests.recordings import room, talk
from tests.shared import RATE, SAMPLES, error_db, paired_si_sdr

SEEDED = {"derandomize": True, "deadline": None, "database": None}
NUMBERS = st.floats() | st.sampled_from([0, 1, np.nan, np.inf, 1e308, 5e-324])
METHODS = st.sampled_from(["auto", "auxiva", "volmin-ao"])


@st.composite
def spoilt(draw):
    """A real mixture, with stretches overwritten and channels rescaled."""
    length = draw(st.sampled_from([1600, 2345, 8000]))
    x = room(3)[: draw(st.integers(2, 3)), :length].copy()
    rows, places = st.sampled_from([0, 1, -1, slice(None)]), st.integers(0, length)
    with np.errstate(all="ignore"):
        for row, start, count, value in draw(st.lists(st.tuples(rows, places, places, NUMBERS), max_size=3)):
            x[row, start : start + count] = value
        for row, gain in draw(st.lists(st.tuples(rows, NUMBERS), max_size=2)):
            x[row] *= gain
        return x.astype(draw(st.sampled_from("fd")))


ANYTHING = arrays.arrays(
    arrays.floating_dtypes() | arrays.integer_dtypes(),
    st.tuples(st.integers(1, 4), st.sampled_from([0, 3, 1600, 3000])),
)


@settings(max_examples=80, **SEEDED)
@given(x=spoilt() | ANYTHING, method=METHODS, sources=st.sampled_from([None, 2]), mic=st.sampled_from(["best", "all"]))
def test_any_array_gives_finite_output_or_the_packages_error(x, method, sources, mic):
    before = x.tobytes()
    try:
        result = bsscli.separate(x, RATE, method, sources, mic=mic, residual=True)
    except bsscli.BsscliError:
        return
    count = len(result.report["sources"])
    assert result.sources.shape == ((count, *x.shape) if mic == "all" else (count, x.shape[1]))
    assert np.isfinite(result.sources).all() and np.isfinite(result.residual).all()
    assert x.tobytes() == before
    json.dumps(result.report, allow_nan=False)


@pytest.mark.parametrize("method", ["auto", "auxiva"])
@settings(max_examples=4, **SEEDED)
@given(exponent=st.floats(-300, 300).filter(bool))
def test_gain_does_not_change_the_separation(method, exponent):
    x, gain = np.array([[0.9, 0.4], [0.3, 0.8]]) @ talk(3, 2, 2), 10.0**exponent
    plain, scaled = (bsscli.separate(x * g, RATE, method, 2).sources for g in (1, gain))
    assert error_db(scaled / gain, plain) < -50


def test_a_dropout_spoils_only_its_own_stretch():
    x = room().copy()
    whole = bsscli.separate(x, RATE, "auxiva", 2, mic=0).sources
    x[1, 5 * RATE :] = 0
    result = bsscli.separate(x, RATE, "auxiva", 2, mic=0)
    early = np.s_[:, : 4 * RATE]
    assert min(error_db(tracks[early], whole[early]) for tracks in (result.sources, result.sources[::-1])) < -12
    assert error_db(result.sources.sum(axis=0), x[0]) < -30


def test_digital_silence_stays_silent_and_changes_nothing():
    padded = [np.pad(room() + 0.1, [(0, 0), (seconds * RATE, 0)]) for seconds in (1, 3)]
    short, long = (bsscli.separate(x, RATE, "auxiva", 2).sources for x in padded)
    assert not long[:, : 3 * RATE].any()
    assert error_db(long[:, 2 * RATE :], short) < -40


def test_a_dropout_is_separated_by_the_channels_that_go_on():
    x = room(4).copy()
    whole = bsscli.separate(x, RATE, "auxiva", 2, mic=0).sources[:, 2 * RATE : 3 * RATE]
    x[3, 2 * RATE : 3 * RATE] = x[2, 40_000:52_000] = 0
    result = bsscli.separate(x, RATE, "auxiva", 2, mic=0)
    during = result.sources[:, 2 * RATE : 3 * RATE]
    assert min(error_db(tracks, whole) for tracks in (during, during[::-1])) < -8
    assert list(result.report["input"]["dropout_seconds"]) == ["3", "4"]


def test_a_constant_ending_changes_nothing():
    x = np.round(np.pad(room(), [(0, 0), (0, RATE)]) * 2**15).astype(np.int16)
    plain = bsscli.separate(x, RATE, "auxiva", 2).sources
    x[:, -RATE:] = [[900], [-4000]]
    assert error_db(bsscli.separate(x, RATE, "auxiva", 2).sources, plain) < -30


@settings(max_examples=60, **SEEDED)
@given(
    rate=st.sampled_from([1000, 2205, 7919, 8000, 11_025, 16_001, 17_000, 22_050, 44_100, 192_000]),
    seconds=st.sampled_from([0, 0.15, 0.5, 1.3]),
    channels=st.sampled_from([2, 4]),
    silent=st.tuples(st.floats(0, 1), st.floats(0, 1)),
    method=st.sampled_from(["auto", "room-demix", "room-wiener", "room-bleed"]),
    sources=st.sampled_from([None, 1, 2, (2, 4), 5]),
    dereverb=st.booleans(),
)
def test_a_room_of_any_rate_and_size_gives_finite_tracks(rate, seconds, channels, silent, method, sources, dereverb):
    length = max(round(seconds * rate), 512, round(0.1 * rate))
    x = soxr.resample(room(channels)[:, RATE : 3 * RATE].T, RATE, rate).T[:, :length]
    x[:, round(min(silent) * length) : round(max(silent) * length)] = 0
    try:
        result = bsscli.separate(x, rate, method, sources, dereverb=dereverb, residual=True)
    except bsscli.BsscliError:
        return
    assert len(result.sources) in ([sources] if isinstance(sources, int) else range(1, 17))
    assert result.sources.shape[1] == length
    assert np.isfinite(result.sources).all() and np.abs(result.sources).max() < 4 * np.abs(x).max()
    json.dumps(result.report, allow_nan=False)


def test_one_click_in_silence_gives_finite_tracks():
    assert np.isfinite(bsscli.separate(np.eye(2, RATE, 500), RATE, "room-demix", 2).sources).all()


@pytest.mark.parametrize("method", ["auto", "auxiva"])
def test_a_window_that_leaves_too_few_frames_is_refused(method):
    with pytest.raises(bsscli.BsscliError, match="2 frames, too few for 32 channels"):
        bsscli.separate(room(32, 1), RATE, method, 2, fft_size=65_536)


@pytest.mark.parametrize("name", ["two-talkers", "panned"])
def test_another_rate_or_a_constant_ending_costs_a_16_bit_file_nothing(name):
    def score(x, rate):
        sources = bsscli.separate(np.round(x.T * 2**15).astype(np.int16), rate).sources
        return paired_si_sdr(truth, soxr.resample(sources.T, rate, RATE).T[:, : truth.shape[1]])

    x = soundfile.read(SAMPLES / f"mixtures/{name}/mixture.flac")[0]
    truth = np.stack([soundfile.read(path)[0] for path in sorted(SAMPLES.glob(f"mixtures/{name}/references/*"))])
    least = score(x, RATE) - 1
    assert (score(soxr.resample(x, RATE, 44_100), 44_100) > least).all()
    assert (score(np.pad(x, [(0, RATE), (0, 0)], constant_values=0.1), RATE) > least).all()
