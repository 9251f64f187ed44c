"""How often the number of sources is found, in scenes whose every setting is drawn at random."""

from collections import defaultdict
from functools import partial

import numpy as np

import bsscli
from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.families import SEEDS, at_random
from benchmarks.report import on_all_cores, publish, table


def trial(corpus: Corpus, seed: int) -> tuple[str, int]:
    """The scene's kind, and how many tracks there are too many."""
    kind, scene = at_random(corpus, seed)
    return kind, len(bsscli.separate(scene.mixture, scene.rate).sources) - len(scene.references)


def summary(trials: list[tuple[str, int]]) -> dict[str, str]:
    errors = defaultdict(list)
    for kind, error in [*sorted(trials), *(("**all**", error) for _, error in trials)]:
        errors[kind].append(error)
    rows = [[kind, *np.bincount(np.sign(found) + 1, minlength=3)] for kind, found in errors.items()]
    return {
        "counting": table(["kind", "too few", "right", "too many"], rows),
        "counting-headline": f"The number of sources is right in {rows[-1][2]} of {len(trials)} random scenes.",
    }


def main() -> None:
    parser = parser_with_corpus(__doc__, writes=True)
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=SEEDS[0], help="of the first scene")
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.scenes)
    publish(summary(on_all_cores(partial(trial, given.corpus), seeds)), given.write)


if __name__ == "__main__":
    main()
