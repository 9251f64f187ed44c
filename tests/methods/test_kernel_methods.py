import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import bsscli
from bsscli.arrays import unit
from bsscli.bss import features, sparse
from bsscli.bss.lasso import lasso
from bsscli.methods import kubss, sparse_ubss, ucbss
from bsscli.scoring.metrics.measures import mixing_error, nmse
from tests.shared import SPEECH_FILES

MATRIX = unit(np.array([[0.8, 0.5, -0.45, 0.6], [0.5, -0.6, 0.7, 0.55], [0.35, 0.6, 0.55, -0.6]]))
TONES = np.sin(np.pi * np.outer([0.05, 0.021], np.arange(1000)))
EQ_30 = np.stack([np.exp(TONES[0]) - np.exp(TONES[1]), np.exp(-TONES[0]) + np.exp(-TONES[1])])
BASES = ["n-findr", "k-means", "kpca", "random"]


def sparse_sources(rng, active, points=600):
    ranks = rng.random((4, points)).argsort(axis=0)
    return (ranks < active) * (rng.standard_normal((4, points)) + 1j * rng.standard_normal((4, points)))


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 1000), st.integers(2, 20), st.sampled_from([1e-3, 0.1]), st.sampled_from([0.03, 1, 100]))
def test_the_lasso_meets_its_optimality_conditions(seed, dimension, penalty, spread):
    vectors = unit(1 + spread * np.random.default_rng(seed).standard_normal((30, 17, dimension)), axis=-1)
    atoms, targets = vectors[:, 1:], vectors[:, 0]
    codes = lasso(atoms, targets, penalty)
    slopes = np.einsum("pad,pd->pa", atoms, targets - np.einsum("pa,pad->pd", codes, atoms)) / penalty
    assert np.abs(slopes).max() < 1.001
    np.testing.assert_allclose(slopes[codes != 0], np.sign(codes[codes != 0]), atol=1e-3)


@pytest.mark.parametrize("basis", BASES)
def test_features_keep_the_kernels_inner_products(basis):
    x = np.random.default_rng(0).uniform(-1, 1, (2, 300))
    x -= x.mean(axis=1, keepdims=True)
    mapped = features.features(
        x, features.FeatureOptions(basis=basis), np.linalg.norm(x, axis=0).max(), np.random.default_rng(0)
    )
    gram, centring = np.exp(-np.square(x[:, None] - x[:, :, None]).sum(axis=0) / 2), np.eye(300) - 1 / 300
    np.testing.assert_allclose(mapped.T @ mapped, centring @ gram @ centring, atol=0.03)


def test_n_findr_takes_the_corners():
    corners = np.array([[1.0, 0.1, 0], [0, 1, 0.2], [0.1, 0, 1]])
    x = np.hstack([corners @ np.random.default_rng(0).dirichlet([2, 2, 2], 200).T, corners])
    assert sorted(features._largest_simplex(lambda xy, xx, yy: xy, x, 20)) == [200, 201, 202]


def test_two_active_sources_are_recovered_exactly():
    sources = sparse_sources(np.random.default_rng(0), 2)
    np.testing.assert_allclose(sparse.recover(MATRIX @ sources, MATRIX, 2), sources, atol=1e-9)


def test_sparse_coding_finds_the_columns_among_shared_points():
    rng = np.random.default_rng(0)
    spectra = (MATRIX @ np.hstack([sparse_sources(rng, 1), sparse_sources(rng, 3, 400)])).reshape(3, 20, 50)
    columns = sparse_ubss.agglomerate(sparse.single_source_lines(spectra, 0.05, 1e-3), 4)
    assert mixing_error(MATRIX, columns) < -35


def test_stage_3_is_the_dominant_singular_vector():
    rng = np.random.default_rng(0)
    points = (MATRIX @ sparse_sources(rng, 3)).astype(np.complex64)
    sources = sparse.recover(points, MATRIX, 2)
    components = np.outer(MATRIX[:, 0], sources[0]) + (points - MATRIX @ sources) * (abs(sources).argmax(axis=0) == 0)
    _, values, vectors = np.linalg.svd(components.view(float), full_matrices=False)
    np.testing.assert_allclose(
        abs(kubss.select(points, MATRIX, sources)[0].view(np.float32)), abs(values[0] * vectors[0]), atol=1e-4
    )


def test_the_sampler_moves_towards_the_true_columns():
    rng = np.random.default_rng(0)
    start, points = unit(MATRIX + 0.05 * rng.standard_normal((3, 4))), unit(MATRIX @ sparse_sources(rng, 2))
    assert (
        mixing_error(MATRIX, ucbss.posterior_mixing(start, points, ucbss.Options(iterations=60), rng))
        < mixing_error(MATRIX, start) - 10
    )


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("kernel", features.KERNELS)
def test_kubss_on_equation_30(kernel, basis):
    assert nmse(TONES, bsscli.separate(EQ_30, 8000, "kubss", 2, kernel=kernel, basis=basis).sources) < -11


def test_slow_features_undo_equation_30():
    assert nmse(TONES, bsscli.separate(EQ_30, 8000, "slow-features", 2).sources) < -25


@pytest.mark.parametrize("method", ["kubss", "tf-ubss", "sparse-ubss", "ucbss"])
def test_four_distorted_talkers_on_three_channels(method):
    s = np.stack([soundfile.read(path, 48_000)[0] for path in SPEECH_FILES[:4]])
    x = bsscli.mix(s, 16_000, matrix=MATRIX, nonlinearity="exp", snr=45).mixture
    assert nmse(s, bsscli.separate(x, 16_000, method, 4).sources) < -8
