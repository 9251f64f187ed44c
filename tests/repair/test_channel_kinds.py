import io

import numpy as np
import pytest
import soundfile

from bsscli.dsp.stft import Stft
from bsscli.errors import InputError
from tests.recordings import encoded, heard, responses
from tests.repair.calls import close_mics, echo, hissy, repaired, turns
from tests.shared import RATE, clip, error_db

ARRAY = heard(turns(), responses(2, np.outer([1.3, -0.9], np.arange(3))))
MONO = ARRAY[0] * 5


def enhanced(x, latency):
    """Noise suppression and a gain control."""
    stft = Stft(256, 128)
    z = stft.forward(x)
    x = stft.inverse(z * np.maximum(1 - np.quantile(abs(z), 0.3, axis=0) / abs(z), 0.15), len(x))
    return np.roll(0.05 * x / np.sqrt(np.convolve(x**2, np.ones(4000) / 4000, "same") + x.var() / 20), latency)


def faders(x, seed):
    knots = np.arange(0, x.shape[1], RATE)
    gains = np.random.default_rng(seed).uniform(0, 1, (len(x), len(knots))) ** 2
    return sum(np.interp(np.arange(len(row)), knots, gain) * row for gain, row in zip(gains, x, strict=True))


@pytest.mark.parametrize("latency", [0, 480, 3001])
def test_a_processed_channel_is_set_aside(latency):
    clean, y = repaired([enhanced(ARRAY.mean(axis=0), latency), *ARRAY, 0 * MONO])
    assert clean.facts["set_aside"] == {"1": "is a processed version of other channels", "5": "is silent"}
    assert len(clean.warnings) == 2 and error_db(y, ARRAY) < -40 and not clean.expansion[0].any()


@pytest.mark.parametrize("x", [ARRAY, close_mics(), hissy(*turns())])
def test_mix_tracks_with_moving_faders_are_set_aside(x):
    clean, _ = repaired(np.round(np.array([faders(x, 0), faders(x, 1), *x]) * 2**15) / 2**15)
    assert clean.facts["set_aside"] == dict.fromkeys("12", "is a mix of other channels, with moving faders")


def test_a_close_microphone_with_a_gain_control_stays():
    x = close_mics(3)
    assert not repaired([enhanced(x[0], 0), *x[1:]])[0].warnings


def test_panned_talkers_who_take_turns_are_no_mix_track():
    s = turns(3, overlap=0) + [[0], [0], [1]] * np.resize(turns()[0], turns(3, overlap=0).shape[1])
    assert not repaired(hissy(*np.array([[1, 0.5, 0.2], [0.3, 1, 0.3], [0.7, 0.8, 0.9]]) @ s))[0].warnings


def coded(x, subtype):
    return soundfile.read(io.BytesIO(encoded(x, subtype, "OGG")))[0].T


@pytest.mark.parametrize("spoil", [np.asarray, lambda x: coded(x, "OPUS"), lambda x: coded(x, "VORBIS")])
@pytest.mark.parametrize("gain", [1, 0.9])
def test_mono_through_hiss_or_a_codec_is_named(spoil, gain):
    try:
        said = repaired(spoil(hissy(MONO, gain * MONO)))[0].warnings[0]
    except InputError as error:
        said = str(error)
    assert "mono" in said


def test_mono_is_refused_although_one_channel_has_more_hiss_and_hum():
    noise = hissy(0 * MONO, seed=5)[0] * 9 + 1e-3 * np.sin(np.arange(len(MONO)) / 51)
    with pytest.raises(InputError, match="is mono"):
        repaired(hissy(MONO, MONO + noise))


def test_a_faint_or_brief_second_source_is_not_mono():
    a, b = turns()
    assert not repaired(hissy(a + 0.05 * b, a))[0].warnings
    assert not repaired(
        hissy(*np.pad([0.3 * b[3 * RATE : 4 * RATE], np.zeros(RATE)], [(0, 0), (3 * len(a) - RATE, 0)]) + np.tile(a, 3))
    )[0].warnings


@pytest.mark.parametrize("fades", [True, False])
def test_a_callers_digital_silence_is_no_dropout(fades):
    a, b = (
        turns(overlap=0)
        if fades
        else np.roll(turns(overlap=0).sum(axis=0), 9000) * (np.arange(176_000) // 40_000 % 2 == [[0], [1]])
    )
    assert not repaired([hissy(a + echo(b, 0.003, 0.7))[0], b])[0].warnings


def test_a_missing_close_microphone_does_not_get_the_others_talker():
    x = close_mics().copy()
    x[1, RATE : 2 * RATE] = 0
    clean, _ = repaired(x)
    images = clean.completed(np.zeros((2, 2, 2 * RATE)), np.arange(2), np.array([[1, 0.1], [0.1, 1]]), 0)
    assert clean.facts["dropout_seconds"] and images[1, 1].std() < images[0, 0].std() / 3


@pytest.mark.parametrize("rows", [slice(None), slice(1, 2)])
def test_a_constant_stretch_is_digital_silence(rows):
    x = np.pad(ARRAY, [(0, 0), (0, 2 * RATE)])
    plain = repaired(x)[1]
    x[rows, -2 * RATE :] = 0.3
    clean, y = repaired(x)
    assert not y[:, -2 * RATE :].any() and error_db(y, plain) < -40 and not clean.warnings
    np.testing.assert_array_equal(
        clean.restore(clean.read(y.shape[1] - 2 * RATE - 9, y.shape[1] - 2 * RATE + 9)),
        y[:, -2 * RATE - 9 : -2 * RATE + 9],
    )


@pytest.mark.parametrize("seconds", [1, 3, 5])
@pytest.mark.parametrize("late", [0, 2900])
def test_a_guest_who_seldom_speaks_over_a_leak_stays(seconds, late):
    host, guest = np.resize(clip("english"), 14 * RATE), np.zeros(14 * RATE)
    guest[RATE : (1 + seconds) * RATE] = clip("french")[: seconds * RATE]
    leak = np.roll(np.convolve(host, [0.1, 0.03, -0.02], "same"), late)
    x = hissy(host, guest + leak, np.resize(clip("italian"), 14 * RATE))
    assert not repaired(x)[0].facts["set_aside"]
