"""What `auto` makes of distorted mixtures, what its repairs cost a linear one, and how often it counts right.

    python -m benchmarks.distortion [--corpus DIR] [--trials 10]

Four talkers in three channels, 6 s, with noise 45 dB down that is added after the distortion.
Exit status 1 if a figure misses its bound.
"""

import sys
from collections.abc import Callable

import numpy as np

import bsscli
from benchmarks.corpus import SPEECH_RATE, Corpus, parser_with_corpus
from bsscli.scoring.metrics.measures import nmse

MOST_COST_DB = 0.5  # that a repair may lose on a linear mixture
Curve = Callable[[np.ndarray], np.ndarray]

# What is done to the clips before they count as sources, the distortion, and the NMSE to reach. None: a linear mixture.
CASES: dict[str, tuple[Curve, str | None, float | None]] = {
    "linear": (np.asarray, None, None),
    "sources clipped first": (lambda s: np.clip(s, -2, 2), None, None),
    "sources limited first": (lambda s: np.tanh(s / 2), None, None),
    "A exp(s)": (np.asarray, "exp", -13),
    "tanh(4x)": (np.asarray, "tanh", -15),
    "10% clipped": (np.asarray, "clip", -15),
}


def trial(corpus: Corpus, seed: int, wanted: Curve, nonlinearity: str | None) -> tuple[float, float, bool]:
    """NMSE without and with the repairs, and whether the count is right."""
    s = wanted(corpus.clips(np.random.default_rng(seed), "speech", 4, 6))
    distorted = bsscli.mix(s, SPEECH_RATE, channels=3, nonlinearity=nonlinearity, seed=seed).mixture
    x = bsscli.mix(distorted, SPEECH_RATE, matrix=np.eye(3), snr=45, seed=seed).mixture
    plain = bsscli.separate(x, SPEECH_RATE, sources=4, repair=False).sources
    repaired = bsscli.separate(x, SPEECH_RATE).sources
    counted = len(repaired) == 4
    return nmse(s, plain), nmse(s, repaired if counted else bsscli.separate(x, SPEECH_RATE, sources=4).sources), counted


def main(corpus: Corpus, trials: int) -> bool:
    print(f"{'NMSE, dB':24}{'no repair':>10}{'auto':>8}{'worst':>8}{'most lost':>11}{'counted':>9}")
    met = True
    for name, (*case, bound) in CASES.items():
        plain, auto, counted = np.transpose([trial(corpus, seed, *case) for seed in range(101, 101 + trials)])
        lost = max((auto - plain).max(), 0)
        met &= lost <= MOST_COST_DB if bound is None else auto.mean() <= bound
        print(f"{name:24}{plain.mean():10.1f}{auto.mean():8.1f}{auto.max():8.1f}{lost:11.1f}{counted.mean():9.0%}")
    return bool(met)


if __name__ == "__main__":
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--trials", type=int, default=10)
    given = parser.parse_args()
    sys.exit(not main(given.corpus, given.trials))
