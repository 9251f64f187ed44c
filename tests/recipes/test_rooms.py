"""The room recipes, the standard methods and their building blocks, against known mixing and pyroomacoustics."""

from functools import cache

import numpy as np
import pyroomacoustics as pra
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import correlate1d
from scipy.signal import istft, stft

import bsscli
from bsscli.arrays import power, shares
from bsscli.bss.permutation import alignment, reordered
from bsscli.dsp.regress import filtered, fit_filters, whitened
from bsscli.dsp.smooth import smoothed, taper
from bsscli.dsp.stft import Stft
from tests.shared import RATE, SPEECH, paired_si_sdr


@cache
def talkers(count):
    return np.stack([soundfile.read(SPEECH / f"{name}.flac")[0] for name in ("english", "french", "russian")[:count]])


@cache
def room(channels, sources, t60):
    angles = np.radians(np.linspace(40, 140, sources))
    at = np.stack([3 + 1.3 * np.cos(angles), 2.2 + 1.3 * np.sin(angles), 1.5 + 0 * angles], axis=1)
    place = {"size": (6, 5, 2.8), "centre": (3, 2.2, 1.3), "at": at}
    return bsscli.room(talkers(sources), RATE, t60=t60, array=f"circular:{channels}", snr=60, **place)


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


@pytest.mark.parametrize(
    ("channels", "sources", "t60", "recipe", "least"),
    [(2, 2, 0.3, "room-demix", 15), (8, 2, 0.3, "room-demix", 15), (2, 3, 0.2, "room-wiener", 6)],
)
def test_the_default_counts_and_separates_talkers(channels, sources, t60, recipe, least):
    scene = room(channels, sources, t60)
    result = bsscli.separate(scene.mixture, RATE, mic=0)
    assert result.report["method"] == recipe
    assert paired_si_sdr(scene.references[:, 0], result.sources).mean() > least


def test_silence_at_the_ends_changes_nothing_and_a_mute_little():
    scene = room(2, 2, 0.3)
    x, truth, keep = scene.mixture, scene.references[:, 0], np.abs(np.arange(8 * RATE) - 3.6 * RATE) > 0.3 * RATE
    clean, padded, muted = (
        bsscli.separate(version, RATE, sources=2, mic=0).sources
        for version in (x, np.pad(x, [(0, 0), (5000, 9000)]), x * keep)
    )
    assert paired_si_sdr(clean, padded[:, 5000:-9000]).min() > 30
    assert paired_si_sdr(truth * keep, muted).mean() > paired_si_sdr(truth, clean).mean() - 3


def test_a_livelier_room_gets_a_longer_window():
    dry, live = (bsscli.separate(room(2, 2, t60).mixture, RATE, sources=2).report["options"] for t60 in (0.08, 0.5))
    assert dry["fft_size"] <= 2048 < live["fft_size"]


@pytest.mark.parametrize(("distance", "start", "gain"), [(0.015, 30, -1), (0.05, 20, 6)])
def test_close_microphones_lose_nothing_and_faint_bleed_is_removed(distance, start, gain):
    at = np.array([[2, 2, 1.2], [3.6, 2.4, 1.2]])
    scene = bsscli.room(talkers(2), RATE, size=(5, 4, 2.6), t60=0.3, at=at, mics=at + np.array([distance, 0, 0]))
    own = np.einsum("kkt->kt", scene.references)
    before = paired_si_sdr(own, scene.mixture)
    assert before.min() > start
    assert (paired_si_sdr(own, bsscli.separate(scene.mixture, RATE).sources) > before + gain).all()


@pytest.mark.parametrize("delay", [3, 40])
def test_a_delayed_copy_of_a_channel_does_little_harm(delay):
    scene = room(2, 2, 0.3)
    x = np.vstack([scene.mixture, np.roll(scene.mixture[0], delay)])
    assert paired_si_sdr(scene.references[:, 0], bsscli.separate(x, RATE, sources=2, mic=0).sources).min() > 14


def test_dereverberated_sources_are_nearer_the_dry_ones():
    x = room(4, 2, 0.5).mixture
    wet, dry = (bsscli.separate(x, RATE, sources=2, dereverb=flag).sources for flag in (False, True))
    assert (bsscli.evaluate(talkers(2), dry).sdr > bsscli.evaluate(talkers(2), wet).sdr + 5).all()


def test_dereverberation_leaves_a_dry_mix_alone():
    x = bsscli.mix(talkers(2)[:, : 2 * RATE], RATE, seed=1).mixture
    plain, asked = (bsscli.separate(x, RATE, dereverb=flag) for flag in (False, True))
    np.testing.assert_array_equal(asked.sources, plain.sources)
    assert "nothing was dereverberated" in asked.report["why"][-1]


@pytest.mark.parametrize("model", ["laplace", "gauss"])
def test_auxiva_agrees_with_pyroomacoustics(model):
    x, frames = room(2, 2, 0.15).mixture, {"nperseg": 2048, "noverlap": 1536}
    theirs = istft(pra.bss.auxiva(stft(x, **frames)[2].T.copy(), n_iter=30, model=model).T, **frames)[1]
    ours = bsscli.separate(x, RATE, "auxiva", 2, mic=0, fft_size=2048, iterations=30, model=model).sources
    assert paired_si_sdr(theirs[:, : x.shape[1]], ours).min() > 20


@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.integers(0, 1000))
def test_alignment_undoes_shuffled_bins_and_swapped_bands(seed):
    scene, transform, rng = room(2, 3, 0.2), Stft(1024, 256), np.random.default_rng(seed)
    truth = shares(power(transform.forward(scene.references[:, 0], padded=True)))
    widths = rng.choice([1, 1, 2, 60], truth.shape[2])
    shuffle = np.repeat(rng.permuted(np.tile(np.arange(3), (len(widths), 1)), axis=1), widths, axis=0)[: len(widths)].T
    order = alignment(reordered(truth, shuffle), transform.forward(scene.mixture, padded=True), transform.hertz(RATE))
    found = reordered(shuffle, order)[:, 10:450]
    assert (found == found[:, 50:51]).all(axis=0).mean() > 0.95


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(1, 4), st.lists(st.integers(-6, 6), min_size=1, max_size=4, unique=True))
def test_regression_recovers_a_known_filter(rows, lags):
    rng = np.random.default_rng(rows)
    inputs, h = noise(rng, rows, 101, 32), noise(rng, 2, len(lags), rows, 32)
    padded = np.pad(inputs, [(0, 0), (6, 6), (0, 0)])
    targets = np.einsum("mlnf,lntf->mtf", h.conj(), [padded[:, 6 - lag : 107 - lag] for lag in lags], order="C")
    found = fit_filters(targets, inputs, lags, rng.uniform(0.5, 2, (101, 32)).astype(np.float32))
    np.testing.assert_allclose(found, h, atol=1e-3)
    np.testing.assert_allclose(filtered(inputs, lags, found), targets, atol=5e-3)


def test_whitening_holds_for_nearly_equal_channels():
    x = noise(np.random.default_rng(0), 3, 200, 16)
    x[1] = x[0] + 1e-3 * x[1]
    z, colour = whitened(x)
    assert np.abs(np.einsum("itf,jtf->fij", z, z.conj()) / 200 - np.eye(3)).max() < 5e-3
    np.testing.assert_allclose(np.einsum("ijf,jtf->itf", colour, z), x, atol=1e-5)


def test_smoothing_is_scipys():
    p = np.random.default_rng(0).exponential(size=(2, 9, 21)).astype(np.float32)
    expected = correlate1d(correlate1d(p, taper(3), 1, mode="nearest"), taper(7), 2, mode="nearest")
    np.testing.assert_allclose(smoothed(p, frames=3, bins=7), expected, rtol=1e-5)
