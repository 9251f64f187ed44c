"""Many short files: the bare API beside one worker, two workers and a Dask cluster on this machine.

    python -m benchmarks.folders [--files 200] [--seconds 3] [--corpus DIR] [--method auto]

The command's times include its start. It exits 1 if the audio differs between the three ways.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from distributed import LocalCluster

import bsscli
from benchmarks.corpus import SPEECH_RATE, Corpus, parser_with_corpus
from benchmarks.families import make
from bsscli.audio.read import load
from bsscli.audio.write import save


def write_recordings(folder: Path, corpus: Corpus, count: int, seconds: float) -> list[Path]:
    """Two talkers at two microphones: random stretches of ten rooms."""
    rooms = [make(corpus, "room-2x2", seed).mixture for seed in range(10)]
    random, rate, length = np.random.default_rng(0), SPEECH_RATE, round(seconds * SPEECH_RATE)
    folder.mkdir()
    paths = []
    for index in range(count):
        mixture = rooms[index % len(rooms)]
        start = random.integers(mixture.shape[1] - length + 1)
        paths.append(save(folder / f"{index}.wav", mixture[:, start : start + length], rate, bits=16, is_float=False))
    return paths


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU in this process and its finished children."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu


def digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.wav")))).hexdigest()


def compare(top: Path, paths: list[Path], method: str) -> bool:
    def command(name: str, *options: str) -> tuple[float, float]:
        line = [sys.executable, "-m", "bsscli", "separate", top / "in", "-o", top / name, "-m", method, "-q", *options]
        return timed(lambda: subprocess.run(line, check=True))

    def api() -> None:
        for x, rate in arrays:
            bsscli.separate(x, rate, method)

    arrays = [load(path) for path in paths]
    api()  # compiles whatever these files need
    times = {"api": timed(api), "one": command("one"), "two": command("two", "-j", "2")}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        dask, _ = command("dask", "--scheduler", cluster.scheduler_address)

    print(f"{'':24}{'ms a file':>10}{'x API':>8}{'CPU ms':>8}")
    for label, (wall, cpu) in zip(("bare API", "one worker, all cores", "-j 2"), times.values(), strict=True):
        print(f"{label:24}{wall / len(paths) * 1e3:10.1f}{wall / times['api'][0]:8.2f}{cpu / len(paths) * 1e3:8.1f}")
    print(f"{'Dask, two workers':24}{dask / len(paths) * 1e3:10.1f}{dask / times['api'][0]:8.2f}")
    same = len({digest(top / name) for name in ("one", "two", "dask")}) == 1
    print(f"-j 2 takes {times['two'][0] / times['one'][0]:.2f}x the time of one worker")
    print("the audio is identical" if same else "the audio DIFFERS")
    return same


if __name__ == "__main__":
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        recordings = write_recordings(Path(scratch, "in"), given.corpus, given.files, given.seconds)
        sys.exit(not compare(Path(scratch), recordings, given.method))
