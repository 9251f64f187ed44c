"""The experiments of Wang and Ohtsuki 2019: eq. 30, Figs. 4 to 6 and the room of Table 2. See papers.py."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soxr

import bsscli
from benchmarks.corpus import SPEECH_RATE, Corpus
from benchmarks.report import Rows, plot, print_table
from bsscli.arrays import Array
from bsscli.scoring.metrics.measures import nmse

RATE, SECONDS = 8000, 15_000 / 8000  # Table 1
KERNELS = ("polynomial", "rbf", "sigmoid")
BASES = ("n-findr", "k-means", "kpca", "random")
_FRAMES = {"fft_size": 1024, "hop": 256}
METHODS: dict[str, dict[str, Any]] = {
    **{f"kubss, {kernel}": {"method": "kubss", "kernel": kernel, **_FRAMES} for kernel in KERNELS},
    **{name: {"method": name, **_FRAMES} for name in ("tf-ubss", "sparse-ubss", "ucbss")},
    "auto": {},
}
TABLE_2 = {  # SDR, SIR and SAR as printed, for each group of talkers in ROOM_CASES
    "kubss, polynomial": [(1.86, 2.24, 6.97), (4.26, 4.01, 6.68), (2.25, 4.09, 5.44), (6.97, 4.93, 4.58)],
    "kubss, rbf": [(2.11, 2.49, 6.56), (4.31, 6.83, 8.59), (2.44, 3.87, 6.62), (6.64, 6.22, 6.72)],
    "kubss, sigmoid": [(2.37, 4.69, 6.90), (2.74, 2.72, 5.92), (2.77, 5.59, 7.17), (6.64, 6.21, 6.73)],
    "sparse-ubss": [(1.13, 3.75, 7.48), (2.61, 2.73, 6.10), (2.59, 4.02, 6.63), (3.60, 2.47, 5.57)],
    "ucbss": [None, None, None, (4.61, 4.49, 6.72)],
}
ROOM_CASES = {"1, 2 (collinear)": [0, 1], "1, 3": [0, 2], "2, 3": [1, 2], "1, 2, 3": [0, 1, 2]}
Trial = tuple[Array, Array]  # the sources and their mixture


def sinusoids() -> Trial:
    """Eq. 30."""
    s = np.sin(np.pi * np.outer([0.05, 0.021], np.arange(1000)))
    return s, np.stack([np.exp(s[0]) - np.exp(s[1]), np.exp(-s[0]) + np.exp(-s[1])])


def speech(corpus: Corpus, rng: np.random.Generator, count: int) -> Array:
    return soxr.resample(corpus.clips(rng, "speech", count, SECONDS).T, SPEECH_RATE, RATE).T


def bent(corpus: Corpus, seed: int, sources: int = 4, snr: float = 45) -> Trial:
    """Section V-C: x = A exp(s) on three channels, with A uniform in [-1, 1] and each talker peaking at 1."""
    rng = np.random.default_rng(seed)
    s = speech(corpus, rng, sources)
    s = s / np.abs(s).max(axis=1, keepdims=True)
    return s, bsscli.mix(
        s, RATE, matrix=rng.uniform(-1, 1, (3, sources)), nonlinearity="exp", snr=snr, seed=seed
    ).mixture


def mean_nmse(trials: Iterable[Trial], **options: Any) -> float:
    """Eq. 29 in dB, averaged over the trials."""
    found = ((s, bsscli.separate(x, RATE, sources=len(s), seed=i, **options)) for i, (s, x) in enumerate(trials))
    return float(np.mean([nmse(s, result.sources) for s, result in found]))


def sweep(settings: Iterable[int], make: Callable[[int, int], Trial], trials: int) -> Rows:
    """Every method on the same instantaneous mixtures, `make(setting, seed)`."""
    groups = [[make(setting, seed) for seed in range(trials)] for setting in settings]
    return {
        name: [mean_nmse(group, domain="stft" if options else "auto", **options) for group in groups]
        for name, options in METHODS.items()
    }


def in_room(corpus: Corpus, talkers: list[int], seed: int) -> Trial:
    """Section V-D. The text gives the decay and the two directions; the room's size and the distances are ours."""
    centre, angles = np.array([3, 1.5, 1.4]), np.radians([35, 35, -32])
    places = centre + (np.stack([np.sin(angles), np.cos(angles), 0 * angles]) * [0.8, 1.5, 1.2]).T
    s = speech(corpus, np.random.default_rng(seed), 3)
    scene = bsscli.room(s[talkers], RATE, t60=0.187, array="linear:2:0.2", centre=centre, at=places[talkers])
    return scene.references[:, 0], scene.mixture


def room_scores(trials: Iterable[Trial], options: dict[str, Any] | None) -> Array:
    """Mean SDR, SIR, SAR and PCC against the images at microphone 1. Without options, of that microphone itself."""
    found = []
    for s, x in trials:
        heard = (
            x[[0] * len(s)] if options is None else bsscli.separate(x, RATE, sources=len(s), mic=0, **options).sources
        )
        scores = bsscli.evaluate(s, heard)
        found.append([scores.sdr, scores.sir, scores.sar, np.abs(scores.pcc)])
    return np.mean(found, axis=(0, 2))


def room_test(corpus: Corpus, trials: int) -> None:
    groups = [[in_room(corpus, talkers, seed) for seed in range(trials)] for talkers in ROOM_CASES.values()]
    ratios, correlations = {}, {}
    for name, options in ({"microphone 1": None} | METHODS).items():
        scores = [room_scores(group, options) for group in groups]
        ratios[name], correlations[name] = [_slashed(s[:3]) for s in scores], [f"{s[3]:.2f}" for s in scores]
        if name in TABLE_2:
            ratios[f"{name}, printed"] = [_slashed(figures or ()) for figures in TABLE_2[name]]
    print_table("Table 2: SDR / SIR / SAR in dB", ["talkers", *ROOM_CASES], ratios)
    print_table("Figs. 10 and 11: PCC", ["talkers", *ROOM_CASES], correlations)


def _slashed(figures: Iterable[float]) -> str:
    return " / ".join(f"{figure:.1f}" for figure in figures) or "-"


def figure(out: Path, number: int, what: str, axis: str, columns: Sequence[int], rows: Rows) -> None:
    """A table of NMSE, and its plot."""
    print_table(f"Fig. {number}: NMSE in dB, {what}", [axis, *columns], rows)
    plot(out / f"paper2-fig{number}.png", columns, rows, xlabel=axis, ylabel="NMSE (dB)", title=what)


def run(corpus: Corpus, out: Path, trials: int) -> None:
    print("\n## Wang and Ohtsuki 2019")
    tones, talkers = [sinusoids()] * trials, [bent(corpus, seed) for seed in range(trials)]
    rows = {name: [mean_nmse(tones, method=name, kernel=k) for k in KERNELS] for name in ("kubss", "slow-features")}
    print_table("Eq. 30: NMSE in dB", ["kernel", *KERNELS], rows)
    others = {name: [mean_nmse(tones, method=name)] for name in ("sparse-ubss", "auto")}
    print_table("Eq. 30 without a kernel", ["method", "NMSE in dB"], others)

    sizes, kernels = (5, 10, 20, 40), {"kubss": "polynomial", "slow-features": "rbf"}
    rows = {
        f"{name}, {basis}": [mean_nmse(tones, method=name, kernel=kernel, basis=basis, dimension=d) for d in sizes]
        for name, kernel in kernels.items()
        for basis in BASES
    }
    figure(out, 4, "eq. 30", "vectors in the basis", sizes, rows)
    rows = {"kubss, polynomial": [mean_nmse(talkers, basis=basis, **METHODS["kubss, polynomial"]) for basis in BASES]}
    print_table("The bases on A exp(s): NMSE in dB", ["basis", *BASES], rows)

    snrs, counts = (5, 15, 25, 35, 45), (4, 5, 6, 7)
    rows = sweep(snrs, lambda snr, seed: bent(corpus, seed, snr=snr), trials)
    figure(out, 5, "A exp(s), 3 x 4", "SNR (dB)", snrs, rows)
    rows = sweep(counts, lambda count, seed: bent(corpus, seed, count), trials)
    figure(out, 6, "A exp(s) on 3 channels at 45 dB", "sources", counts, rows)
    room_test(corpus, max(1, trials // 2))
