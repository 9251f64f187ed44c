"""Long meetings through the command line: quality, time and peak memory.

    python -m benchmarks.long [--corpus DIR] [--seed 101] [--told] [--write] [CASE...]

Three talkers take turns and overlap around four microphones. The third arrives after a quarter of the meeting, and the
second is away for a third of it. In "moving", the first changes seat halfway. Scenes go to disk part by part.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy.optimize import linear_sum_assignment

import bsscli
from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.report import publish, run_bsscli, table

TALKERS, CHANNELS, CLIP_SECONDS, SNR = 3, 4, 12, 35
ROOM = {"channels": CHANNELS, "width": 0.1, "t60": 0.3, "distance": 1.2, "arc": 280}
LEAST_PARTS, PART_SECONDS = 12, 30


@dataclass(frozen=True)
class Case:
    minutes: float
    rate: int = 16_000
    moving: bool = False


CASES = {
    "moving": Case(4, moving=True),
    "short": Case(2, 48_000),
    "hour": Case(60, 48_000),
}


def parts(corpus: Corpus, seed: int, case: Case) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Consecutive stretches of the mixture, and of the talkers at channel 1. The last seat is the first's second."""
    voices = corpus.clips(np.random.default_rng(seed), "speech", TALKERS, CLIP_SECONDS, case.rate)
    seats = bsscli.draw("textbook", [*voices, voices[0]], seed, sources=TALKERS + 1, rate=case.rate, **ROOM).responses
    count = max(LEAST_PARTS, round(case.minutes * 60 / PART_SECONDS))
    talk = {"turns": True, "overlap": 0.8, "excerpts": True, "levels": -40, "margin": 0.3, "snr": SNR}
    for part in range(count):
        gone = (part + 0.5) / count
        present = [0] + [1] * (not 0.4 < gone < 0.73) + [2] * (gone > 0.25)
        taken = seats[[TALKERS if case.moving and gone > 0.5 else 0, *present[1:]]]
        scene = bsscli.room(
            voices[present],
            case.rate,
            responses=taken,
            duration=case.minutes * 60 / count,
            seed=seed * count + part,
            **talk,
        )
        truth = np.zeros((TALKERS, scene.mixture.shape[1]))
        truth[present] = scene.references[:, 0]
        yield scene.mixture, truth


def record(folder: Path, corpus: Corpus, seed: int, case: Case) -> None:
    with (
        sf.SoundFile(folder / "meeting.wav", "w", case.rate, CHANNELS, "PCM_24") as mixture,
        sf.SoundFile(folder / "truth.wav", "w", case.rate, TALKERS, "PCM_24") as truth,
    ):
        for heard, talkers in parts(corpus, seed, case):
            mixture.write(heard.T)
            truth.write(talkers.T)


def score(truth: Path, tracks: list[Path]) -> np.ndarray:
    """The SI-SDR in dB of each talker that has a track, over the whole meeting and under one pairing."""
    with ExitStack() as stack:
        blocks = [stack.enter_context(sf.SoundFile(path)).blocks(1 << 20) for path in (truth, *tracks)]
        products = sum(x.T @ x for x in map(np.column_stack, zip(*blocks, strict=True)))
    energies = np.diag(products)
    explained = (products**2 / np.outer(energies, energies))[:TALKERS, TALKERS:]
    table = 10 * np.log10(explained / (1 - explained))
    return table[linear_sum_assignment(table, maximize=True)]


def attend(corpus: Corpus, seed: int, case: Case, options: list[str]) -> list[object]:
    """A row of the table."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record(folder, corpus, seed, case)
        seconds, peak = run_bsscli(folder, "separate", "meeting.wav", "--mic", "1", *options)
        result = folder / "separated/meeting"
        tracks = [result / source["file"] for source in json.loads((result / "report.json").read_text())["sources"]]
        figures = score(folder / "truth.wav", tracks)
    name = f"{case.minutes:g} minutes at {case.rate / 1000:g} kHz" + ", with a change of seat" * case.moving
    return [name, len(tracks), figures.mean(), figures.min(), round(peak), case.minutes * 60 / seconds]


def main() -> None:
    parser = parser_with_corpus(__doc__, writes=True)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--told", action="store_true", help="say how many talkers there are")
    given = parser.parse_args()
    told = ["-k", str(TALKERS)] * given.told
    attend(given.corpus, 0, Case(0.3, 48_000), told)  # compiles the kernels
    rows = [attend(given.corpus, given.seed, CASES[name], told) for name in given.cases]
    name, *_, peak, pace = rows[-1]
    figures = {
        "long": table(["meeting", "tracks", "SI-SDR", "worst talker", "peak MiB", "times real time"], rows),
        "long-headline": f"{name} on four channels take {peak} MiB, at {pace:.0f} times real time on two cores.",
    }
    publish(figures, given.write)


if __name__ == "__main__":
    main()
