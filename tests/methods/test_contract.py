"""What every method in the registry owes its user, in each of its domains."""

import json
from dataclasses import fields
from functools import cache
from itertools import permutations

import numpy as np
import pytest
import soundfile
import soxr

import bsscli
from bsscli import limits
from bsscli.errors import InputError, UsageError
from bsscli.kernels.threads import at_most
from bsscli.methods import registry
from bsscli.recipes import catalogue
from tests.shared import SPEECH, si_sdr_table

RATE = 8000
GAINS = np.array([[0.8, 0.5, -0.45, 0.6], [0.5, -0.6, 0.7, 0.55], [0.35, 0.6, 0.55, -0.6]])
DELAYS = np.array([[0, 5, 2, 7], [4, 0, 6, 1], [2, 3, 0, 5]])
PAIRS = [(method.name, domain) for method in catalogue.METHODS.values() for domain in method.domains]
everywhere = pytest.mark.parametrize(("method", "domain"), PAIRS)
each_method = pytest.mark.parametrize("method", catalogue.METHODS.values(), ids=lambda method: method.name)


@cache
def talkers():
    clips = [soundfile.read(SPEECH / f"{name}.flac") for name in ("english", "french", "novel", "russian")]
    speech = np.stack([soxr.resample(clip, rate, RATE)[RATE : 6 * RATE] for clip, rate in clips])
    return speech / speech.std(axis=1, keepdims=True)


def scene(method, domain, channels, sources):
    """The mixture, and the images (source, channel, sample). Convolutive ones have delays and an echo."""
    signals = talkers()[:sources]
    if method == "slow-features":  # it is for smooth sources, which speech is not
        signals = np.sin(2 * np.pi * np.outer([11, 47, 83, 131][:sources], np.arange(RATE) / RATE))
    images = GAINS.T[:sources, :channels, None] * signals[:, None]
    if domain == "convolutive":
        for k, n in np.ndindex(sources, channels):
            images[k, n] = np.roll(images[k, n], DELAYS[n, k]) + 0.2 * np.roll(images[k, n], 9 + 3 * DELAYS[n, k])
    return images.sum(axis=0) + 3e-3 * np.random.default_rng(0).standard_normal(images.shape[1:]), images


def paired(images, estimates):
    """The order of the estimates that fits the images at channel 1 best, and their SI-SDR."""
    table = si_sdr_table(images[:, 0], estimates)
    order = max(map(list, permutations(range(len(table)))), key=lambda order: np.trace(table[:, order]))
    return order, np.diag(table[:, order])


def best_raw(images, x):
    return np.array(
        [max(si_sdr_table(image[n : n + 1], x[n : n + 1]).item() for n in range(len(x))) for image in images]
    )


@everywhere
def test_recovers_a_known_mixture(method, domain):
    x, images = scene(method, domain, 3, 2 if method == "slow-features" else 3)
    result = bsscli.separate(x, RATE, method, len(images), domain, mic="all")
    assert result.sources.shape == images.shape
    order, scores = paired(images, result.sources[:, 0])
    assert (scores >= best_raw(images, x) + 3).all(), scores
    levels = np.einsum("knt,knt->kn", result.sources[order], images) / np.square(images).sum(axis=-1)
    np.testing.assert_allclose(levels, 1, atol=0.4)
    report = json.loads(json.dumps(result.report, allow_nan=False))
    assert report["domain"] == domain
    assert report["method"] == method or method == "auto"
    if "mixing_matrix" in report:
        truth = GAINS[:, : len(images)] / np.linalg.norm(GAINS[:, : len(images)], axis=0)
        cosines = np.abs(np.sum(np.array(report["mixing_matrix"])[:, order] * truth, axis=0))
        assert np.degrees(np.arccos(cosines.min().clip(max=1))) < 5


@everywhere
def test_finds_more_sources_than_channels_or_names_a_method_that_does(method, domain):
    x, images = scene(method, domain, 3, 4)
    if catalogue.find(method).limit.most(3) < 4:
        with pytest.raises(InputError, match=rf"{method} cannot find 4 sources in 3 channels.*use \w+"):
            bsscli.separate(x, RATE, method, 4, domain)
    else:
        _, scores = paired(images, bsscli.separate(x, RATE, method, 4, domain, mic=0).sources)
        assert scores.mean() > best_raw(images, x).mean() + 3, scores


@everywhere
@pytest.mark.parametrize("case", ["shortest", "gaps", "one source", "tones"])
def test_awkward_recordings_give_bounded_sound(method, domain, case):
    x, sources = scene(method, domain, 2, 2)[0][:, :RATE], 1 if case == "one source" else 2
    if case == "shortest":
        x = x[:, -round(limits.MIN_SECONDS * RATE) :]
    elif case == "gaps":
        x = x * (np.arange(RATE) % 4000 < 1000)
    elif case == "tones":  # most bins are empty, and no covariance changes
        x = GAINS[:2, :2] @ np.sin(2 * np.pi * np.outer([500, 1250], np.arange(RATE) / RATE))
    result = bsscli.separate(x, RATE, method, sources, domain)
    assert result.sources.shape == (sources, x.shape[1])
    assert 0 < np.abs(result.sources).max() < 10 * np.abs(x).max()


@everywhere
def test_the_number_of_threads_changes_nothing(method, domain):
    x = scene(method, domain, 2, 2)[0][:, : 2 * RATE]
    with at_most(1):
        alone = bsscli.separate(x, RATE, method, 2, domain)
    np.testing.assert_array_equal(bsscli.separate(x, RATE, method, 2, domain).sources, alone.sources)


@pytest.mark.parametrize(("method", "domain"), [pair for pair in PAIRS if pair[1] != "time"])
def test_the_window_can_be_set(method, domain):
    x = scene(method, domain, 2, 2)[0][:, :RATE]
    options = bsscli.separate(x, RATE, method, 2, domain, fft_size=250, hop=100).report["options"]
    assert (options["fft_size"], options["hop"]) == (250, 100)


@each_method
def test_options_are_declared(method):
    declared = {entry.name: entry for entry in fields(method.module.Options)}
    assert all(entry.metadata["meaning"] for entry in declared.values())
    assert ("iterations" in declared) == ("tolerance" in declared)
    with pytest.raises(UsageError, match="no option"):
        method.options({"no-such-option": 1})


@each_method
def test_another_domain_is_refused_with_a_method_that_has_it(method):
    for domain in registry.DOMAINS:
        if domain in method.domains:
            catalogue.check_domain(method, domain)
        else:
            with pytest.raises(UsageError, match=f"for {domain}, use "):
                catalogue.check_domain(method, domain)
