import subprocess
import sys
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest

from bsscli.audio.arrays import as_signal
from bsscli.dsp.signal import InMemory
from bsscli.errors import InputError
from bsscli.repair.recording import repair
from tests.recordings import drifted, heard, responses, room, talk
from tests.shared import RATE, ROOT, SAMPLES, error_db

X = room()
N = X.shape[1]
NOISE = np.random.default_rng(7).standard_normal(N)


def prepared(x):
    clean = repair(as_signal(x, RATE), range(1, len(x) + 1))
    return clean, clean.read(0, clean.length)


def centred(x):
    return x - x.mean(axis=1, keepdims=True)


def rounded(x, bits=16):
    return np.round(x * 2 ** (bits - 1)) / 2 ** (bits - 1)


@pytest.mark.parametrize(
    ("level", "dtype"), [(1, "f"), (1e-35, "f"), (1e38, "f"), (1e-300, "d"), (1e308, "d"), (3e4, "h")]
)
def test_level_and_offset_change_nothing(level, dtype):
    clean, y = prepared(((X + np.array([[0.2], [-0.1]])) * level).astype(dtype))
    assert y.dtype == np.float32 and y.flags.c_contiguous and not clean.warnings
    assert error_db(y, X / X.std()) < -55
    assert error_db(clean.restore(y).astype(float) / level, X) < -55


def test_offset_does_not_leak_into_digital_silence():
    clean, y = prepared(np.pad(X + 0.3, [(0, 0), (20_001, 9_999)]))
    assert not y[:, :20_001].any() and not y[:, -9_999:].any() and not clean.warnings
    assert error_db(clean.restore(y[:, 20_001:-9_999]), X) < -50
    np.testing.assert_array_equal(clean.read(19_995, 20_005), y[:, 19_995:20_005])


@pytest.mark.parametrize("offset", [0.1 * (np.arange(N) > 40_000), 0.2 * np.exp(-np.arange(N) / RATE)])
def test_offset_that_steps_or_settles(offset):
    clean, y = prepared(X + offset * np.array([[1], [-0.5]]))
    assert error_db(clean.restore(y), X) < -15 and not clean.warnings


GARBAGE = np.random.default_rng(1).integers(0, 2**32, 1000, np.uint32).view(np.float32)


@pytest.mark.parametrize(
    ("where", "value", "word"),
    [
        (50_000, np.nan, "NaN"),
        ([0, 7, N - 1], -np.inf, "infinity"),
        (slice(30_000, 33_000), np.inf, "3000 samples"),
        (50_000, 100, "spiked"),
        ([9, 999, 77_777], [3e38, -1e9, 1e3], "3 samples that spiked"),
        (slice(30_000, 40_000), 1e30, "10000 samples that spiked"),
        (slice(30_000, 31_000), GARBAGE, "spiked"),
    ],
)
def test_faulty_samples_are_patched(where, value, word):
    x = X.astype(np.float32)
    x[1, where] = value
    clean, y = prepared(x)
    assert word in " ".join(clean.warnings) and all(w.startswith("channel 2") for w in clean.warnings)
    assert np.abs(clean.recording.read(0, N)).max() < 3 * np.abs(X).max()
    y = clean.completed(y[None], np.arange(2), np.ones((1, 2)), 0)[0]
    assert error_db(clean.restore(y[0]), X[0]) < -40
    assert error_db(np.delete(clean.recording.read(0, N)[1], where), np.delete(X[1], where)) < -40


def test_dropout_is_withheld_from_every_channel_and_shared_out():
    x = X.copy()
    x[0, 30_000:50_000] = 0
    clean, y = prepared(x)
    assert not y[:, 30_000:50_000].any() and clean.facts["dropout_seconds"] == {"1": pytest.approx(1.25, abs=0.04)}
    images = clean.completed(np.stack([y, 0 * y]), np.arange(2), np.array([[1, 3], [1, 1]]), 0)
    assert error_db(clean.restore(images[:, 1].sum(axis=0)), X[1]) < -40
    assert error_db(clean.restore(images[1, 1, 30_000:50_000]), X[1, 30_000:50_000] / 4) < -40
    assert images[0, 0, 30_000:50_000].all()


def test_a_hard_panned_source_that_ends_is_no_dropout():
    sources = talk(0, 2, 6)
    sources[1, 4 * RATE :] = 0
    assert not prepared(np.array([[1, 0.7], [0, 0.7]]) @ sources)[0].warnings


def test_a_short_loud_sound_is_no_spike():
    x = X / 100
    x[:, 40_000:40_400] += NOISE[:800].reshape(2, -1) * np.exp(-np.arange(400) / 80)
    assert not prepared(x)[0].warnings


@pytest.mark.parametrize(
    ("third", "what", "row"),
    [
        (0 * NOISE, "is silent", [0, 0]),
        (0 * NOISE + 0.3, "is stuck at one value", [0, 0]),
        (np.where(np.arange(N) < 99, 0, -1), "is stuck at one value", [0, 0]),
        (NOISE * np.nan, "is silent", [0, 0]),
        (NOISE * 1e-5, "holds only hiss", [0, 0]),
        (NOISE * 0.1, "holds only hiss", [0, 0]),
        (np.convolve(NOISE, 0.95 ** np.arange(99), "same") * 1e-3 + 0.01, "holds only hiss", [0, 0]),
        ((NOISE > 2.5) / 2**15, "holds only hiss", [0, 0]),
        (room(3)[2] * (np.arange(N) < 38_400), "drops out for 60% of the time", [0, 0]),
        (X[0], "is a copy of channel 1", [1, 0]),
        (0.1 - 0.3 * X[1], "is a copy of channel 2", [0, -0.3]),
        (0.7 * X[0] + 0.4 * X[1], "is a mix of channel 1 and channel 2", [0.7, 0.4]),
    ],
)
@pytest.mark.parametrize("bits", [16, 50])
def test_useless_channel_is_set_aside(third, what, row, bits):
    clean, y = prepared(rounded(np.vstack([X, third]), bits))
    assert clean.kept == [0, 1] and clean.facts["set_aside"] == {"3": what}
    np.testing.assert_allclose(clean.expansion, [[1, 0], [0, 1], row], atol=1e-3)
    assert error_db(clean.restore(y), X) < -50


def test_a_recorders_own_mix_goes_although_it_comes_first():
    x = room(3)
    assert prepared(np.vstack([[[1, 0.7, 0.2], [0.2, 0.7, 1]] @ x, x]))[0].kept == [2, 3, 4]


def test_noiseless_mixture_keeps_as_many_channels_as_sources():
    x = np.random.default_rng(0).standard_normal((6, 3)) @ talk(0, 3, 3)
    clean, y = prepared(x)
    whole = clean.expansion @ clean.restore(y)
    assert len(clean.kept) == 3 and error_db(centred(whole), centred(x)) < -100 and error_db(whole, x) < -60


def test_panned_source_keeps_one_channel():
    clean, _ = prepared(rounded(np.outer([0.3, 0.9], X[0])))
    assert clean.expansion[1, 0] / clean.expansion[0, 0] == pytest.approx(3, 1e-3) and clean.channels == 1


def test_a_steady_distorted_instrument_is_no_hiss():
    pitches = np.repeat(np.random.default_rng(0).uniform(0.03, 0.06, 20), N // 20)
    chords = np.tanh(5 * (np.sin(np.cumsum(pitches)) + np.sin(np.cumsum(1.5 * pitches)))) + 0.5 * NOISE
    assert not prepared(np.vstack([X, chords / 20]))[0].warnings


def test_real_channels_stay():
    x = room(3)
    notes = np.sin(np.cumsum(np.repeat(np.random.default_rng(0).uniform(0.1, 2, 24), N // 24))) / 9
    for third in x[2] * 1e-5, x[2] + 3 * x.std() * NOISE, x[0] + 1e-3 * x[2], talk(9, 1, 6)[0], notes:
        assert not prepared(np.vstack([x[:2], third]))[0].warnings


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (X[0], "mono"),
        (X[[0, 0, 0]], "identical"),
        (X[0] * np.array([[1], [-1]]), "identical"),
        (X * np.array([[0], [1]]), "only channel 2 holds sound"),
        (0 * X + 0.5, "silent"),
        (X * np.nan, "NaN"),
        (X[:, :200], "too short"),
        (np.empty((2, 0)), "too short"),
        (np.ones((33, 2000)), "limit of 32"),
        (X.T, "transpose"),
        (X[None], "shape"),
        (X + 0j, "real numbers"),
        ([[1, 2], [3]], "one length"),
        ("take.wav", "real numbers"),
    ],
)
def test_refusals(x, cause):
    with pytest.raises(InputError, match=cause):
        prepared(x)


@pytest.mark.parametrize("rate", [0, -1, 44.1, 16_000.5, np.nan, np.inf, 10**9, "16000", None])
def test_bad_rate(rate):
    with pytest.raises(InputError, match="rate"):
        as_signal(X, rate)


@pytest.mark.parametrize(("ppm", "seconds"), [(15, 6), (-80, 6), (1000, 6), (3, 60), (-900, 60)])
def test_drift_is_measured_and_undone(ppm, seconds):
    x = room(2, seconds)
    clean, y = prepared(np.stack([x[0], drifted(x[1], ppm)]))
    assert clean.facts["drift_ppm"] == {"2": pytest.approx(ppm, abs=8 / seconds)} and "drift" in clean.warnings[0]
    assert error_db(clean.restore(y)[:, :-RATE], x[:, :-RATE]) < -25
    np.testing.assert_array_equal(clean.read(33_333, 44_444), y[:, 33_333:44_444])
    np.testing.assert_allclose(centred(clean.recording.read(0, clean.length)), centred(clean.restore(y)), atol=1e-6)


def test_channels_of_one_recorder_share_a_clock():
    x = room(4)
    drifts = prepared(np.stack([x[0], drifted(x[1], 60), x[2], drifted(x[3], 60)]))[0].facts["drift_ppm"]
    assert list(drifts) == ["2", "4"] and drifts["2"] == drifts["4"] == pytest.approx(60, abs=1)


@pytest.mark.parametrize("places", [2, 12])
def test_a_talker_who_moves_is_no_drift(places):
    turns = talk(4, 1, 6) * (np.arange(N) * places // N == np.arange(places)[:, None])
    assert not prepared(heard(turns, responses(5, np.outer(np.linspace(0, 4, places), [0, 1]))))[0].warnings


@dataclass(frozen=True)
class Looped(InMemory):
    times: int

    @property
    def length(self):
        return N * self.times

    def read(self, start, stop):
        return self.samples.take(np.arange(start, stop) % N, axis=1)


def test_memory_does_not_grow_with_length():
    def peak(repeats):
        tracemalloc.start()
        repair(Looped(X, RATE, repeats), [1, 2])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(300) < 1.25 * peak(100)


def test_no_repair_fires_on_the_samples_and_none_imports_scipy():
    code = """
import sys
from bsscli.repair.assemble import open_input
from bsscli.repair.distortion import saturation
from bsscli.repair.distortion.bursts import Bursts
from bsscli.repair.recording import repair
for path in sys.argv[1:]:
    with open_input([path]) as recording:
        clean = repair(recording, recording.numbers, undistort=True)
        assert not clean.warnings, clean.warnings
        x = clean.read(0, clean.length)
saturation.fit_curves(Bursts(x, clean.rate, False, 9000))  # as a false alarm does
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, *SAMPLES.glob("mixtures/*/mixture.flac")], check=True, cwd=ROOT)
