"""How well the confidence, which knows no references, follows true SI-SDR in the random scenes of counting.py.

Every third scene of several sources in a room is also separated badly, by cacgmm with the right number of sources and
with one too few. It exits 1 if the default's rank correlation is below 0.7.
"""

import sys
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

import bsscli
from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.families import SEEDS, Case, at_random, si_sdr
from benchmarks.report import on_all_cores, publish, table

FULL_DB = 30  # the SI-SDR that a confidence of 1 stands for
OVERRATED_DB = 6
LEAST_CORRELATION = 0.7
DEFAULT = "the default"
Pairs = list[tuple[float, float]]  # SI-SDR and confidence of each track that is paired with a source


def judged(scene: Case, method: str = "auto", sources: int | None = None) -> Pairs:
    result = bsscli.separate(scene.mixture, scene.rate, method, sources, mic=scene.mic)
    figures = si_sdr(scene.references, result.sources)
    paired = zip(*linear_sum_assignment(figures, maximize=True), strict=True)
    return [(figures[source, track], result.report["sources"][track]["confidence"]) for source, track in paired]


def trial(corpus: Corpus, seed: int) -> dict[str, Pairs]:
    _, scene = at_random(corpus, seed)
    found, count = {DEFAULT: judged(scene)}, len(scene.references)
    if seed % 3 == 0 and scene.kind == "room" and count > 1:
        found["`cacgmm`"] = judged(scene, "cacgmm", count)
        found["`cacgmm`, one track too few"] = judged(scene, "cacgmm", count - 1)
    return found


def row(name: str, pairs: Pairs) -> list[object]:
    true, confidence = np.transpose(pairs)
    errors = FULL_DB * confidence - true.clip(0, FULL_DB)
    fit = f"{confidence.mean():.2f}", f"{spearmanr(true, confidence)[0]:.2f}"
    return [name, len(pairs), true.mean(), *fit, np.median(np.abs(errors)), np.sum(errors > OVERRATED_DB)]


def main() -> bool:
    parser = parser_with_corpus(__doc__, writes=True)
    parser.add_argument("--scenes", type=int, default=60)
    parser.add_argument("--seed", type=int, default=SEEDS[0], help="of the first scene")
    given = parser.parse_args()
    trials = on_all_cores(partial(trial, given.corpus), range(given.seed, given.seed + given.scenes))
    pairs = {name: [pair for some in trials for pair in some.get(name, [])] for name in max(trials, key=len)}
    header = ["separation", "tracks", "SI-SDR", "confidence", "rank correlation", "error", "overrated"]
    publish({"confidence": table(header, (row(*entry) for entry in pairs.items()))}, given.write)
    return bool(spearmanr(*np.transpose(pairs[DEFAULT]))[0] >= LEAST_CORRELATION)


if __name__ == "__main__":
    sys.exit(not main())
