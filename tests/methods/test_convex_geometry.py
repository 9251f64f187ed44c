"""The first paper's estimators and those it compares, against exact models, its Table II and scikit-learn."""

from functools import partial

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import FastICA

import bsscli
from bsscli.arrays import herm, unit
from bsscli.bss.lines import cluster_lines
from bsscli.bss.mmse import mmse
from bsscli.dsp.covariance import denoised, local_covariances, principal_subspace, unvectorised, vectorised
from bsscli.kernels.eigen import eigenvalues, eigh, nearest_unitary
from bsscli.methods import cluster
from bsscli.methods.bgwedge import bgwedge
from bsscli.methods.ffdiag import ffdiag
from bsscli.methods.parafac_sd import parafac_sd
from bsscli.methods.prospa import prospa
from bsscli.methods.spa import spa
from bsscli.methods.volmin_ao import on_simplex, volmin_ao
from bsscli.methods.volmin_sisal import volmin_sisal
from bsscli.scoring.metrics.measures import mixing_error
from tests.shared import SPEECH

DETERMINED = {"prospa": prospa, "volmin-ao": volmin_ao, "ffdiag": ffdiag, "bgwedge": bgwedge}
ANY_SHAPE = {
    "spa": spa,
    "volmin-sisal": volmin_sisal,
    "parafac-sd": parafac_sd,
    "cluster": partial(cluster.cluster, options=cluster.Options(share=0.2)),
}
both_kinds = pytest.mark.parametrize("kind", [float, complex])


@pytest.fixture(scope="module")
def speech():
    clips = np.stack([soundfile.read(path)[0] for path in sorted(SPEECH.glob("*.flac"))])
    return clips / clips.std(axis=1, keepdims=True)


def normal(rng, shape, kind=float):
    return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if kind is complex else 0)


def exact_covariances(mixing, powers):
    """Eq. 2, for powers (..., frame, K)."""
    return (mixing[..., None, :, :] * powers[..., None, :]) @ herm(mixing)[..., None, :, :]


def dominant_powers(rng, shape):
    """In every other frame, one source is alone."""
    powers = rng.exponential(size=shape)
    powers[..., ::2, :] *= np.eye(shape[-1])[np.arange(shape[-2] // 2) % shape[-1]]
    return powers


@both_kinds
@pytest.mark.parametrize(
    ("name", "channels", "sources"),
    [(name, 4, 3) for name in DETERMINED | ANY_SHAPE] + [(name, 4, 6) for name in ANY_SHAPE],
)
def test_a_batch_of_exact_models_is_identified(name, channels, sources, kind):
    rng = np.random.default_rng(1)
    mixing = normal(rng, (2, 20, channels, sources), kind)
    covariances = exact_covariances(mixing, dominant_powers(rng, (2, 20, 240, sources)))
    covariances[..., 5:9, :, :] = 0
    found = (DETERMINED | ANY_SHAPE)[name](covariances, sources)
    assert found.dtype == mixing.dtype
    assert max(mixing_error(mixing[at], found[at]) for at in np.ndindex(2, 20)) < (-30 if "sisal" in name else -60)


def test_volume_minimisation_needs_no_frame_with_a_lone_source():
    """Theorem 1: points on the simplex's edges that stop short of its corners still determine it."""
    rng = np.random.default_rng(2)
    mixing, shares = normal(rng, (3, 3)), rng.uniform(0.2, 0.8, 600)
    edges = np.stack([shares, 1 - shares, 0 * shares], axis=1)
    covariances = exact_covariances(mixing, rng.permuted(edges, axis=1))
    assert mixing_error(mixing, volmin_ao(covariances, 3, 2000, 0)) < -60

    mixing = unit(normal(rng, (3, 4)))
    covariances = exact_covariances(mixing, rng.permuted(np.pad(edges, ((0, 0), (0, 1))), axis=1))
    assert mixing_error(mixing, volmin_sisal(covariances, 4)) < -50 < -30 < mixing_error(mixing, spa(covariances, 4))


@pytest.mark.parametrize(
    ("sources", "printed"), [(2, (-35.857, -35.727)), (4, (-28.212, -28.289)), (6, (-24.388, -25.897))]
)
def test_medians_reach_table_2(speech, sources, printed):
    rng, errors = np.random.default_rng(sources), []
    for _ in range(21):
        mixing = unit(normal(rng, (sources + 1, sources)))
        x = mixing @ rng.permutation(speech)[:sources, :96_000]
        covariances, _ = denoised(local_covariances(x + normal(rng, x.shape) * x.std() * 10 ** (-10 / 20), 400))
        errors.append([mixing_error(mixing, estimate(covariances, sources)) for estimate in (prospa, volmin_ao)])
    assert (np.median(errors, axis=0) <= printed).all()


@both_kinds
def test_noise_is_the_least_eigenvalue_of_frames_that_are_not_silent(kind):
    rng = np.random.default_rng(3)
    clean = exact_covariances(normal(rng, (2, 3, 3), kind), dominant_powers(rng, (2, 30, 3)))
    noisy = clean + np.multiply.outer([0.1, 0.4], np.eye(3))[:, None]
    noisy[:, 7] = clean[:, 7] = 0
    found, noise = denoised(noisy)
    np.testing.assert_allclose(noise, [0.1, 0.4])
    np.testing.assert_allclose(found, clean, atol=1e-12)


@both_kinds
@pytest.mark.parametrize("channels", [3, 5])
def test_mmse_is_the_wiener_solution(kind, channels):
    mixing, powers = unit(normal(np.random.default_rng(4), (channels, 3), kind)), np.array([1, 2, 0.5])
    covariance = mixing * powers @ herm(mixing) + 0.3 * np.eye(channels)
    known = np.array(0.3 if channels == 3 else 0.0)  # surplus channels show the noise themselves
    np.testing.assert_allclose(
        mmse(mixing, covariance, known), herm(np.linalg.solve(covariance, mixing * powers)), atol=1e-6
    )


@pytest.mark.parametrize("channels", [4, 5])
def test_fastica_agrees_with_scikit_learn(speech, channels):
    rng = np.random.default_rng(5)
    x = normal(rng, (channels, 4)) @ speech[:4] + 0.02 * normal(rng, (channels, speech.shape[1]))
    theirs = FastICA(4, tol=1e-9, random_state=0).fit(x.T).mixing_
    ours = bsscli.separate(x, 16_000, "fastica", 4, "time", tolerance=1e-9).report["mixing_matrix"]
    assert mixing_error(theirs, np.array(ours)) < -70


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 9), st.integers(0, 9), st.sampled_from([float, complex]), st.integers(-12, 12))
def test_batched_eigenvectors_are_lapacks(n, rank, kind, exponent):
    root = normal(np.random.default_rng(n), (3, 1400, n, rank), kind)
    matrices = (root * np.resize([1, -1, 1], rank)) @ herm(root) * 10.0**exponent
    close = partial(np.testing.assert_allclose, atol=1e-10 * 10.0**exponent)
    close(eigenvalues(matrices), np.linalg.eigvalsh(matrices)[..., ::-1])
    values, vectors = eigh(matrices[:, :15])
    close(values, np.linalg.eigvalsh(matrices[:, :15])[..., ::-1])
    close(vectors * values[..., None, :] @ herm(vectors), matrices[:, :15])
    np.testing.assert_allclose(herm(vectors) @ vectors - np.eye(n), 0, atol=1e-12)


@both_kinds
def test_nearest_unitary_is_the_polar_factor(kind):
    matrices = normal(np.random.default_rng(6), (50, 4, 4), kind)
    left, _, right = np.linalg.svd(matrices)
    np.testing.assert_allclose(nearest_unitary(matrices), left @ right, atol=1e-8)


@both_kinds
def test_vectorising_keeps_inner_products(kind):
    root = normal(np.random.default_rng(7), (6, 3, 3), kind)
    matrices = root + herm(root)
    columns = vectorised(matrices)
    np.testing.assert_allclose(columns.T @ columns, np.einsum("aij,bji->ab", matrices, matrices))
    np.testing.assert_allclose(unvectorised(columns, matrices), matrices)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-5, 5), min_size=1, max_size=8))
def test_projection_on_the_simplex_is_optimal(values):
    point = np.array(values)
    nearest = on_simplex(point[:, None])[:, 0]
    assert nearest.min() >= 0
    assert nearest.sum() == pytest.approx(1)
    assert ((np.eye(len(point)) - nearest) @ (point - nearest) <= 1e-9).all()  # no vertex lies towards the point


@both_kinds
def test_lines_are_clustered_whatever_their_phase(kind):
    rng = np.random.default_rng(8)
    truth = unit(normal(rng, (3, 5), kind))
    phases = unit(normal(rng, (1, 500), kind))
    lines = unit(np.repeat(truth, 100, axis=1) + 0.02 * normal(rng, (3, 500), kind)) * phases
    assert mixing_error(truth, cluster_lines(np.pad(lines, ((0, 0), (50, 0))), 5, seed=0)) < -40


def test_a_frame_too_short_for_the_channels_is_refused(speech):
    with pytest.raises(bsscli.InputError, match="with 4 channels, frame must be 4 or more"):
        bsscli.separate(speech[:4], 16_000, "spa", 4, "time", frame=3)


def test_a_nearly_singular_estimate_gives_no_loud_sources():
    wrong = unit(np.array([[1, 1], [1, 1.001]]))
    assert np.square(mmse(wrong, np.eye(2), np.array(0.0))).sum() < 2  # the power of the mixture


@pytest.mark.parametrize("frames", [5, 30])
def test_the_principal_subspace_is_the_svds(frames):
    columns = normal(np.random.default_rng(9), (9, frames))
    overlap = principal_subspace(columns, 3).T @ np.linalg.svd(columns)[0][:, :3]
    np.testing.assert_allclose(np.abs(overlap), np.eye(3), atol=1e-10)
