import numpy as np
import pytest
import soxr

from bsscli.audio.resample import resampled
from bsscli.dsp.signal import InMemory
from bsscli.errors import InputError, UsageError
from bsscli.repair.assemble import open_input
from bsscli.repair.recording import repair
from tests.recordings import drifted, encoded, heard, responses, room, stamped, talk
from tests.shared import RATE, error_db

X = room(3)


@pytest.fixture
def given(tmp_path):
    def run(*files, **options):
        paths = [tmp_path / f"{n}.wav" for n in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data if isinstance(data, bytes) else encoded(data))
        with open_input(paths, **options) as recording:
            return recording.read(0, recording.length), recording

    return run


@pytest.mark.parametrize("rate", [4000, 11_025, 44_100, 48_001])
def test_any_part_of_a_resampled_signal(rate):
    signal, whole = resampled(InMemory(X, RATE), rate), soxr.resample(X.T, RATE, rate, "VHQ").T
    assert (signal.rate, signal.length) == (rate, whole.shape[1])
    for start, stop in (0, 100), (12_345, 20_000), (signal.length - 50, signal.length):
        np.testing.assert_allclose(signal.read(start, stop), whole[:, start:stop], atol=1e-5)


def test_channels_start_and_duration(given):
    x, recording = given(stamped(encoded(X), 1000), channels=[3, 1], start=1.5, duration=2)
    np.testing.assert_allclose(x, X[[2, 0], 24_000:56_000], atol=1e-6)
    assert (recording.numbers, recording.time_reference) == ([3, 1], 25_000)
    assert given(X, start=5, duration=1e308)[0].shape == (3, RATE)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"channels": [1, 4]}, InputError),
        ({"start": 6}, InputError),
        ({"channels": [1, 1]}, UsageError),
        ({"start": np.nan}, UsageError),
        ({"duration": 0}, UsageError),
    ],
)
def test_impossible_parts(given, options, error):
    with pytest.raises(error):
        given(X, **options)


def test_join_follows_the_stamps_and_says_when_there_is_a_gap(given):
    a, b, c = (stamped(encoded(X[:, at : at + 32_000]), 7 + at) for at in (0, 32_000, 64_000))
    x, recording = given(b, c, a, join=True, start=1)
    np.testing.assert_allclose(x, X[:, RATE:], atol=1e-6)
    assert recording.time_reference == 7 + RATE
    assert "+2.000 s" in given(a, c, join=True)[1].warnings[0]
    assert not given(X, X, join=True)[1].warnings
    with pytest.raises(InputError, match=r"1\.wav: 2 channels"):
        given(X, X[:2], join=True)


def test_tracks_in_sync_keep_their_acoustic_delays(given):
    far = heard(talk(3, 1, 6), responses(4, [[0, 120]]))
    for truth, cut in (X, None), (far, None), (far, -9000), (np.tile(X[:, :RATE], 6), -9000):
        x, recording = given(truth[0], *truth[1:, :cut], tracks=True)
        np.testing.assert_allclose(x[:, :cut], truth[:, :cut], atol=1e-6)
        assert x.shape == truth.shape and not recording.warnings


@pytest.mark.parametrize("late", [400, 9000, 40_000])
@pytest.mark.parametrize("which", [0, 1])
def test_late_track_is_lined_up_by_its_sound(given, late, which):
    x, recording = given(*(X[c, late * (c == which) :] for c in range(2)), tracks=True)
    misses = [
        lag
        for lag in range(-4, 5)
        if error_db(np.roll(x[which], lag)[late + 9 : 90_000], X[which, late + 9 : 90_000]) < -60
    ]
    assert misses and abs(x.shape[1] - X.shape[1]) <= 4 and "lined up" in recording.warnings[0]


def test_stamps_place_tracks_exactly_unless_the_sound_disagrees(given):
    x, recording = given(stamped(encoded(X[0, 5001:]), 15_001), stamped(encoded(X[1]), 10_000), tracks=True)
    np.testing.assert_allclose(x[:, 5001:], X[:2, 5001:], atol=1e-6)
    assert recording.time_reference == 10_000
    x, _ = given(stamped(encoded(X[0]), 10_000), stamped(encoded(X[1]), 30_000), tracks=True)
    assert x.shape == X[:2].shape


def test_without_aligning_tracks_start_together(given):
    x, recording = given(stamped(encoded(X[0]), 0), stamped(encoded(X[1, 9000:]), 9000), tracks=True, align=False)
    np.testing.assert_allclose(x[1, :-9000], X[1, 9000:], atol=1e-6)
    assert not recording.warnings


def test_tracks_of_different_rates_and_depths(given):
    high = soxr.resample(X[1], RATE, 48_000)
    x, recording = given(encoded(X[0], "PCM_16"), encoded(high, rate=48_000), tracks=True)
    assert (recording.rate, recording.bits) == (48_000, 24)
    assert error_db(x, soxr.resample(X[:2].T, RATE, 48_000).T) < -50


def test_unrelated_tracks_start_together(given):
    a, b = talk(5, 2, 6) / 4
    x, recording = given(a, b[:-999], tracks=True)
    assert x.shape[1] == len(a) and "shares no sound" in recording.warnings[0]


def test_late_track_on_its_own_clock(given):
    truth = room(2, 60)
    x, _ = given(truth[0], drifted(truth[1, 20 * RATE :], -150), tracks=True)
    assert repair(InMemory(x, RATE), [1, 2]).facts["drift_ppm"]["2"] == pytest.approx(-150, abs=0.3)
