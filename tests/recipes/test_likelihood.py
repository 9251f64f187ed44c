import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsscli.analysis.hiss import noise_floor
from bsscli.bss.fisher_scoring import Fit
from bsscli.bss.model import Problem
from bsscli.bss.wiener import LocalGaussian
from bsscli.dsp.stft import Stft
from bsscli.recipes import likelihood, reconstruct
from bsscli.scoring.metrics.measures import mixing_error, si_sdr
from tests.flat_scenes import matrix, mixture, recorded, talkers
from tests.shared import RATE


def separated(x, sources, domain="stft", **options):
    return likelihood.separate(Problem(x, RATE, sources, domain), likelihood.Options(**options))


@pytest.mark.parametrize("phase", [0, 1j])
def test_the_filter_is_the_textbook_one(phase):
    rng = np.random.default_rng(0)
    a = rng.standard_normal((16, 2, 3)) + phase * rng.standard_normal((16, 2, 3))
    x = (rng.standard_normal((2, 5, 16)) + 1j * rng.standard_normal((2, 5, 16))).astype(np.complex64)
    v = rng.uniform(0.1, 2, (3, 5, 16)).astype(np.float32)
    cross = np.einsum("ktf,fnk->tfkn", v, a.conj())
    expected = cross @ np.linalg.solve(a @ cross + 0.1 * np.eye(2), x.transpose(1, 2, 0)[..., None])
    np.testing.assert_allclose(LocalGaussian(x, a, 0.1).filter(v), expected[..., 0].transpose(2, 0, 1), atol=1e-5)


@pytest.mark.parametrize(("channels", "sources"), [(3, 3), (4, 6)])
def test_the_fit_finds_the_matrix_of_exact_covariances(channels, sources):
    rng, a = np.random.default_rng(0), matrix(channels, sources)
    cells = (a * 10 ** rng.uniform(-1, 3, (300, 1, sources))) @ a.T + np.eye(channels)
    start = a + 0.1 * rng.standard_normal(a.shape)
    assert mixing_error(a, Fit(cells, start).improve(60, 0).mixing) < -55


@pytest.mark.parametrize("silence", [0, 4 * RATE])
def test_each_channel_has_its_noise_measured(silence):
    spread = np.array([0.01, 0.03, 0.1])
    x = np.pad(matrix(3, 2) @ talkers(2), ((0, 0), (0, RATE // 2)))  # a pause
    x += spread[:, None] * np.random.default_rng(0).standard_normal(x.shape)
    noise = noise_floor(np.pad(x, ((0, 0), (silence, 0))).astype(np.float32) + 0.01, RATE)
    np.testing.assert_allclose(noise.scales * np.sqrt(np.median(noise.levels)), spread, rtol=0.2)


@pytest.mark.parametrize(
    ("channels", "sources", "snr", "least"),
    [(2, 1, 10, 18), (2, 2, 300, 60), (3, 3, 30, 30), (6, 5, 10, 15), (2, 3, 50, 15), (3, 4, 50, 21), (16, 3, 0, 14)],
)
def test_any_number_of_sources_is_separated(channels, sources, snr, least):
    model = separated(mixture(channels, sources, snr), sources)
    assert mixing_error(matrix(channels, sources), model.mixing) < -35
    assert si_sdr(talkers(sources), model.signals).mean() > least
    assert model.notes.why == ()


def test_time_domain_covariances_give_the_matrix_too():
    assert mixing_error(matrix(3, 3), separated(mixture(3, 3), 3, "time").mixing) < -40


def test_the_images_add_up_to_the_mixture():
    x = mixture(2, 3, 60)
    model = separated(x, 3)
    assert np.std(model.mixing @ model.signals - x) < 0.003


def test_channel_gains_change_nothing():
    x = mixture(2, 3)
    assert si_sdr(separated(x, 3).signals, separated(x * np.float32([[1], [0.003]]), 3).signals).min() > 40


def test_a_noisy_channel_does_no_harm():
    x = mixture(4, 2, [[40], [40], [40], [5]])
    with_it, without = (si_sdr(talkers(2), separated(part, 2).signals).mean() for part in (x, x[:3]))
    assert with_it > without - 0.3


def test_steady_sources_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    s = rng.standard_normal((3, 3 * RATE)) * np.repeat(rng.uniform(0.2, 1, (3, 30)), RATE // 10, axis=1)
    assert (
        si_sdr(
            s, separated(recorded(np.array([[1, 0.8, 0.3], [0.5, 1, 0.6], [0.4, 0.3, 1]]) @ s, 300), 3).signals
        ).min()
        > 20
    )


def test_pieces_join_without_loss(monkeypatch):
    x = mixture(3, 3, 20)
    whole = si_sdr(talkers(3), separated(x, 3).signals).mean()
    monkeypatch.setattr(reconstruct, "_PIECE", 70)
    assert si_sdr(talkers(3), separated(x, 3).signals).mean() > whole - 0.3


def test_the_users_window_is_used():
    x = mixture(2, 3)
    model = separated(x, 3, fft_size=128, hop=64)
    assert Stft(model.notes.fft_size, model.notes.hop) == Stft(128, 64)
    assert si_sdr(talkers(3), model.signals).mean() < si_sdr(talkers(3), separated(x, 3).signals).mean() - 2


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.integers(2, 6), st.integers(1, 8), st.integers(512, 3000), st.sampled_from([1, 0.1, 0.002]), st.integers(0, 99)
)
def test_any_finite_clip_gives_finite_sources(channels, sources, length, density, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((channels, length)) * (rng.random(length) < density)
    x[:, 100] += 1
    model = separated(recorded(x, 300), sources)
    assert model.signals.shape == (sources, length)
    assert np.isfinite(model.signals).all()
    assert np.isfinite(model.mixing).all()
