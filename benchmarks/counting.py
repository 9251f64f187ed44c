"""How often the number of sources in a room is found.

    python -m benchmarks.counting [--corpus DIR] [--scenes 120] [--seed 1]

Each scene draws its array, room, noise, material, levels and channel gains at random.
"""

from collections import defaultdict

import numpy as np
from scipy.signal import fftconvolve

from benchmarks.scenes import SPEECH_RATE, Corpus, LackingError, Rng, finish, images, parser_with_corpus, ring
from bsscli.analysis.count_room import count

ARRAYS = ("pair", "ring", "line", "spaced", "close", "dummy head")
SECONDS = 10


def material(corpus: Corpus, rng: Rng, kind: str, sources: int) -> np.ndarray:
    s = corpus.clips(rng, "music" if kind == "music" else "speech", sources, SECONDS, SPEECH_RATE)
    if kind == "speech in turns":
        turn = np.arange(s.shape[1]) * 2 * sources // s.shape[1]
        s *= turn % sources == np.arange(sources)[:, None]
    return s


def recorded(corpus: Corpus, rng: Rng, array: str, s: np.ndarray) -> np.ndarray:
    """The images (source, channel, sample)."""
    if array == "dummy head":
        responses = np.stack([corpus.response(a) for a in rng.choice(np.arange(-75, 76, 30), len(s), replace=False)])
        return fftconvolve(s[:, None], responses, axes=-1)[..., : s.shape[1]]
    around, channels = array in ("ring", "close"), rng.choice([3, 4, 8])
    degrees = np.arange(len(s)) * 360 / len(s) if around else np.linspace(35, 145, len(s))
    angles = np.radians(degrees + rng.uniform(-8, 8, len(s)))
    mics = {
        "pair": ring(np.array([0, np.pi]), rng.uniform(0.03, 0.1)),
        "ring": ring(2 * np.pi * np.arange(channels) / channels, rng.uniform(0.03, 0.1)),
        "line": np.outer(np.linspace(-1, 1, channels), [rng.uniform(0.05, 0.2), 0, 0]),
        "spaced": ring(np.array([0, np.pi]), rng.uniform(0.3, 0.7)),
        "close": ring(np.append(angles, angles[0] + np.pi)[: max(len(s), 2)], 0.8),
    }[array]
    places = ring(angles, rng.uniform(0.95, 1.2 if array == "close" else 1.8, len(s))) + np.array([0, 0, 0.15])
    size = rng.uniform([5, 4.5, 2.6], [7, 6, 3.2])
    centre = np.array([size[0] / 2, size[1] / 2, 1.2]) + rng.uniform(-0.2, 0.2, 3)
    return images(s, SPEECH_RATE, size, rng.uniform(0.15, 0.5), centre + places, centre + mics)


def main(corpus: Corpus, scenes: int, seed: int) -> None:
    errors = defaultdict(list)
    for index in range(scenes):
        rng, array = np.random.default_rng([seed, index]), ARRAYS[index % len(ARRAYS)]
        kind = str(rng.choice(["speech at once", "speech in turns", "music"], p=[0.5, 0.3, 0.2]))
        sources = int(rng.integers(1, 4 if kind == "music" else 6 if array in ("ring", "line") else 5))
        try:
            parts = recorded(corpus, rng, array, material(corpus, rng, kind, sources))
        except LackingError:
            continue
        parts *= 10 ** rng.uniform(-0.2, 0.2, (sources, 1, 1)) / parts.std(axis=(1, 2), keepdims=True)
        x = finish(rng, parts.sum(axis=0), parts[:, 0], SPEECH_RATE, "room", rng.uniform(15, 50)).mixture
        x *= 10 ** rng.uniform(-0.2, 0.2, (len(x), 1))
        size = "one source" if sources == 1 else "more sources than channels" if sources > len(x) else "enough channels"
        error = count(x.astype(np.float32), SPEECH_RATE) - sources
        for group in ((0, "all"), (1, kind), (2, size), (3, array)):
            errors[group].append(error)
    print(f"{'':28}{'right':>7}{'too few':>9}{'too many':>10}")
    for (_, name), found in sorted(errors.items()):
        few, right, many = np.bincount(np.sign(found) + 1, minlength=3)
        print(f"{name:28}{right:7}{few:9}{many:10}")


if __name__ == "__main__":
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--scenes", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    main(given.corpus, given.scenes, given.seed)
