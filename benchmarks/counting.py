"""How often the number of sources is found, in scenes whose every setting is drawn at random.

python -m benchmarks.counting [--corpus DIR] [--scenes 120] [--seed 101]
"""

from collections import defaultdict

import numpy as np

import bsscli
from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.report import print_header, print_row
from bsscli.simulate.kinds import KINDS

MUSIC = ("band", "panned")


def main(corpus: Corpus, scenes: int, seed: int) -> None:
    errors = defaultdict(list)
    for index in range(scenes):
        kind = list(KINDS)[index % len(KINDS)]
        clips = (kind in MUSIC and corpus.files("music")) or corpus.files("speech")
        scene = bsscli.draw(kind, clips, seed * scenes + index, duration=20 if kind == "meeting" else 10)
        sources, channels = scene.responses.shape[:2]
        size = (
            "one source" if sources == 1 else "more sources than channels" if sources > channels else "enough channels"
        )
        error = len(bsscli.separate(scene.mixture, scene.rate).sources) - sources
        for group in enumerate(("all", size, kind)):
            errors[group].append(error)
    print_header(["scenes", "right", "too few", "too many"])
    for (_, name), found in sorted(errors.items()):
        few, right, many = np.bincount(np.sign(found) + 1, minlength=3)
        print_row([name, right, few, many])


if __name__ == "__main__":
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--scenes", type=int, default=120)
    parser.add_argument("--seed", type=int, default=101)
    given = parser.parse_args()
    main(given.corpus, given.scenes, given.seed)
