"""Whole commands on everyday work; then bsscli beside pyroomacoustics in one run, from samples in to samples out."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

import bsscli
from benchmarks import peers
from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.families import FAMILIES, SEEDS, Family
from benchmarks.report import publish, run_bsscli, table, timed
from bsscli.audio.write import save

SIZE = 2048
SAME = {"fft_size": SIZE, "hop": SIZE // 4, "iterations": peers.ITERATIONS, "tolerance": 0}
RACES = {"auxiva": peers.auxiva, "ilrma": peers.ilrma, "fastmnmf2": peers.fastmnmf2, "auto": peers.fastmnmf2}
WORK = [
    ("meeting-4x4", 16_000),
    ("meeting-4x4", 48_000),
    ("meeting-8x4", 16_000),
    ("podcast-3x3", 48_000),
    ("fan-2x1", 48_000),
]


def command(corpus: Corpus, family: str, rate: int) -> list[object]:
    """The best of three runs of `bsscli separate`, of which the first may compile."""
    x = FAMILIES[family].scene(corpus, SEEDS[0], rate=rate).mixture
    with tempfile.TemporaryDirectory() as name:
        save(Path(name, "take.wav"), x, rate, bits=24, is_float=False)
        seconds, peak = min(run_bsscli(Path(name), "separate", "take.wav", "--overwrite") for _ in range(3))
    length = x.shape[1] / rate
    return [f"{family}, {length:.0f} s at {rate // 1000} kHz", seconds, length / seconds, round(peak)]


def races(corpus: Corpus, channels: list[int]) -> Iterator[list[object]]:
    scenes = {n: Family("textbook", n, n, t60=0.2, width=0.1, snr=60).draw(corpus, SEEDS[0]) for n in channels}

    @cache
    def their_run(peer: peers.Method, n: int) -> tuple[float, np.ndarray]:
        return timed(partial(peers.in_stft, peer, SIZE, scenes[n], n), 2, enough=5)

    for method, peer in RACES.items():
        runs = []
        for n, scene in scenes.items():
            (slow, theirs), options = their_run(peer, n), {} if method == "auto" else {"sources": n, **SAME}
            fast, ours = timed(partial(bsscli.separate, scene.mixture, scene.rate, method, mic=0, **options), 3)
            runs.append((fast, slow, np.mean(scene.score(ours.sources) - scene.score(theirs))))
        fast, slow, leads = np.transpose(runs)
        times = (", ".join(f"{value:.3g}" for value in column) for column in (fast, slow))
        yield [f"`{method}`", *times, np.exp(np.log(slow / fast).mean()), f"{leads.mean():+.1f}"]


def main() -> None:
    parser = parser_with_corpus(__doc__, writes=True)
    parser.add_argument("--channels", type=int, nargs="+", default=[2, 3, 5], help="of the races, with as many talkers")
    given = parser.parse_args()
    work, raced = [command(given.corpus, *job) for job in WORK], list(races(given.corpus, given.channels))
    paces = [row[2] for row in work]
    figures = {
        "work": table(["recording", "seconds", "times real time", "peak MiB"], work),
        "races": table(["method", "bsscli, s", "pyroomacoustics, s", "times as fast", "lead, dB"], raced),
        "speed-headline": f"Short recordings run at {min(paces):.0f} to {max(paces):.0f} times real time on "
        f"two cores, start-up included. The default is {raced[-1][3]:.0f} times as fast as pyroomacoustics' FastMNMF2.",
    }
    publish(figures, given.write)


if __name__ == "__main__":
    main()
