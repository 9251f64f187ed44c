"""How well the reference-free confidence tracks true SI-SDR, and how it falls when a separation fails.

    python -m benchmarks.confidence --corpus DIR [--seeds 101 102 103] [--only TEXT]

Every family of families.py is separated by the default. Failures are made on the first seed's scenes.
It exits 1 if the default's rank correlation is below 0.7.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.stats import spearmanr

import bsscli
from benchmarks.corpus import parser_with_corpus
from benchmarks.families import FAMILIES, SEEDS, Case, make
from bsscli.pipeline.confidence import FULL_CONFIDENCE_DB, Judge
from bsscli.scoring.metrics.measures import best_pairing, si_sdr

Judged = tuple[np.ndarray, list[dict]]  # sources, and what a report says of them


def separated(scene: Case, method: str = "auto", surplus: int = 0) -> Judged:
    result = bsscli.separate(scene.mixture, scene.rate, method, len(scene.references) + surplus, mic=scene.mic)
    return result.sources, result.report["sources"]


def with_bands_swapped(scene: Case, sources: np.ndarray) -> Judged:
    """The first two sources, both at the first microphone, trade everything below 500 Hz."""
    spectra, edge = np.fft.rfft(sources), 500 * sources.shape[1] // scene.rate
    spectra[[0, 1], :edge] = spectra[[1, 0], :edge]
    swapped, judge = np.fft.irfft(spectra, sources.shape[1]), Judge(scene.rate)
    judge.add(np.broadcast_to(scene.mixture[0], swapped.shape), swapped)
    return swapped, judge.verdicts()


def outcomes(scene: Case, failures: bool) -> Iterator[tuple[str, Judged]]:
    yield "the default", (default := separated(scene))
    if failures and scene.kind == "room" and len(scene.references) > 1:
        yield "rooms: the default", default
        yield "rooms: low bands in the wrong order", with_bands_swapped(scene, default[0])
        yield "rooms: one source too few", separated(scene, surplus=-1)
        yield "rooms: one source too many", separated(scene, surplus=1)
        yield "rooms: cacgmm", separated(scene, "cacgmm")


def true_scores(references: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """SI-SDR for each source, NaN for one that is left over."""
    table = np.array([[si_sdr(reference, source)[0] for reference in references] for source in sources])
    pairing = best_pairing(table)
    return np.where(pairing >= 0, table[np.arange(len(table)), pairing], np.nan)


def main() -> bool:
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--only", default="", help="families whose name holds this text")
    given, pairs = parser.parse_args(), defaultdict(list)
    for family in (name for name in FAMILIES if given.only in name):
        try:
            scenes = [make(given.corpus, family, seed) for seed in given.seeds]
        except bsscli.InputError as error:
            print(f"{family} is left out: {error}", file=sys.stderr)
            continue
        for scene in scenes:
            for name, (sources, said) in outcomes(scene, scene is scenes[0]):
                scores = zip(true_scores(scene.references, sources), said, strict=True)
                pairs[name] += [(true, source["confidence"]) for true, source in scores if not np.isnan(true)]
    print(f"{'':38}{'sources':>8}{'SI-SDR':>8}{'confidence':>12}{'rank corr.':>12}{'error, dB':>11}")
    for name, rows in pairs.items():
        true, confidence = np.transpose(rows)
        error = np.median(np.abs(confidence * FULL_CONFIDENCE_DB - true))
        rank = spearmanr(true, confidence)[0]
        print(f"{name:38}{len(rows):8}{true.mean():8.1f}{confidence.mean():12.2f}{rank:12.2f}{error:11.1f}")
    return bool(spearmanr(pairs["the default"])[0] >= 0.7)


if __name__ == "__main__":
    sys.exit(not main())
