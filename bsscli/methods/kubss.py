"""KUBSS, underdetermined separation in a kernel's feature space: Algorithm 1 of Wang and Ohtsuki 2019."""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array, power
from bsscli.bss import sparse
from bsscli.bss.domains import SpectralOptions
from bsscli.bss.features import FeatureOptions, at_channels, features
from bsscli.bss.lines import cluster_lines
from bsscli.bss.model import Model, Notes, Problem
from bsscli.dsp.covariance import whitened_samples
from bsscli.dsp.stft import Stft
from bsscli.kernels.eigen import principal_axis
from bsscli.kernels.threads import each
from bsscli.options import option

_WINDOW_SECONDS = 0.128  # Table 1


@dataclass(frozen=True)
class Options(SpectralOptions, FeatureOptions):
    radius: float | None = option(None, "norm of the largest sample in the kernel", kind=float, low=1e-3, high=10)
    threshold: float = sparse.threshold_option()
    penalty: float = sparse.penalty_option()


def separate(problem: Problem, options: Options) -> Model:
    seconds = min(_WINDOW_SECONDS, problem.length / problem.rate / 2)
    stft = Stft.chosen(options.fft_size, options.hop, seconds, problem.rate)
    radius = options.radius or (0.1 if options.kernel == "polynomial" else 0.3)

    # Stage 1
    white, _ = whitened_samples(problem.x, problem.sources)
    spectra = stft.forward(features(white, options, radius, problem.rng()))  # (feature, frame, bin)
    # Stage 2
    lines = sparse.single_source_lines(spectra, options.threshold, options.penalty)  # eq. 23 and 24
    columns = cluster_lines(lines, problem.sources, problem.seed)  # W, (feature, K)
    points = spectra.reshape(len(spectra), -1)
    sources = sparse.recover(points, columns, sparse.most_active(problem.channels, problem.sources))  # eq. 25 to 27
    # Stage 3
    outputs = select(points, columns, sources).reshape(-1, *spectra.shape[1:])

    notes = Notes(stft.size, stft.hop, radius=radius, dimension=len(spectra))
    return at_channels(problem.x, stft.inverse(outputs, problem.length), notes)


def select(points: Array, columns: Array, sources: Array) -> Array:
    """One output (K, point) for each source: the dominant singular vector of its components, one in each feature.

    A source's components are its part of W s, and what W s leaves unexplained at the points where it is the loudest.
    """
    columns, loudest = columns.astype(np.float32), power(sources).argmax(axis=0)

    def output(k: int) -> Array:
        own = np.flatnonzero(loudest == k)
        parts = sources[:, own] * (np.arange(len(sources)) != k)[:, None]
        components = np.ascontiguousarray(points[:, own] - columns @ parts)  # (feature, point)
        elsewhere = sources[k] * (loudest != k)  # there, the components are multiples of the column
        real = components.view(np.float32)
        gram = real @ real.T + np.outer(columns[:, k], columns[:, k]) * power(elsewhere).sum()
        dominant = principal_axis(gram)
        selected: Array = elsewhere * (dominant @ columns[:, k])
        selected[own] = dominant @ components
        return selected

    return np.stack(each(output, range(len(sources))))
