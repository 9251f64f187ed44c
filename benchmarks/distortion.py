"""What `auto` makes of distorted mixtures, what its repairs cost a linear one, and how often it counts right.

    python -m benchmarks.distortion [--corpus DIR] [--trials 10]

Four talkers in three channels, 6 s, with noise 45 dB down that is added after the distortion.
Exit status 1 if a figure misses its bound.
"""

import sys
from collections.abc import Callable

import numpy as np

import bsscli
from benchmarks.scenes import SPEECH_RATE, Corpus, finish, gains, parser_with_corpus
from bsscli.scoring.metrics.measures import nmse

MOST_COST_DB = 0.5  # that a repair may lose on a linear mixture
Curve = Callable[[np.ndarray], np.ndarray]


def clipped(x: np.ndarray) -> np.ndarray:
    level = np.quantile(np.abs(x), 0.9)
    return np.clip(x, -level, level)


def peaking_at_1(x: np.ndarray, axis: int | None = None) -> np.ndarray:
    return x / np.abs(x).max(axis=axis, keepdims=True)


# What is wanted back, its distortion before the mixing and after it, and the NMSE to reach. None: a linear mixture.
CASES: dict[str, tuple[Curve, Curve, Curve, float | None]] = {
    "linear": (np.asarray, np.asarray, np.asarray, None),
    "sources clipped first": (lambda s: np.clip(s, -2, 2), np.asarray, np.asarray, None),
    "sources limited first": (lambda s: np.tanh(s / 2), np.asarray, np.asarray, None),
    "A exp(s)": (lambda s: peaking_at_1(s, 1), np.exp, np.asarray, -13),
    "tanh(4x)": (np.asarray, np.asarray, lambda x: np.tanh(4 * peaking_at_1(x)), -15),
    "10% clipped": (np.asarray, np.asarray, clipped, -15),
}


def trial(corpus: Corpus, seed: int, wanted: Curve, before: Curve, after: Curve) -> tuple[float, float, bool]:
    """NMSE without and with the repairs, and whether the count is right."""
    rng = np.random.default_rng(seed)
    s = wanted(corpus.clips(rng, "speech", 4, 6))
    x = after(gains(rng, 3, 4) @ before(s))
    x = finish(rng, x - x.mean(axis=1, keepdims=True), s, SPEECH_RATE, "flat", 45).mixture
    plain = bsscli.separate(x, SPEECH_RATE, sources=4, repair=False).sources
    repaired = bsscli.separate(x, SPEECH_RATE).sources
    counted = len(repaired) == 4
    return nmse(s, plain), nmse(s, repaired if counted else bsscli.separate(x, SPEECH_RATE, sources=4).sources), counted


def main(corpus: Corpus, trials: int) -> bool:
    print(f"{'NMSE, dB':24}{'no repair':>10}{'auto':>8}{'worst':>8}{'most lost':>11}{'counted':>9}")
    met = True
    for name, (*curves, bound) in CASES.items():
        plain, auto, counted = np.transpose([trial(corpus, seed, *curves) for seed in range(trials)])
        lost = max((auto - plain).max(), 0)
        met &= lost <= MOST_COST_DB if bound is None else auto.mean() <= bound
        print(f"{name:24}{plain.mean():10.1f}{auto.mean():8.1f}{auto.max():8.1f}{lost:11.1f}{counted.mean():9.0%}")
    return bool(met)


if __name__ == "__main__":
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--trials", type=int, default=10)
    given = parser.parse_args()
    sys.exit(not main(given.corpus, given.trials))
