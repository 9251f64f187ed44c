"""How long the program takes to start: --help beside importing click, and a first run beside a public FastMNMF2.

    python -m benchmarks.startup [--corpus DIR]

The file is 10 s of two talkers in a simulated room, in stereo. The first run has an empty cache for numba,
so it includes all compilation.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import peers
from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.families import make
from benchmarks.report import timed
from bsscli.audio.write import save


def python(*arguments: object, **variables: str) -> float:
    """Seconds that a new Python takes."""
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - started


def main(scratch: Path, corpus: Corpus) -> None:
    pairs = [(python("-c", "import click"), python("-m", "bsscli", "--help")) for _ in range(15)]
    bare, ours = map(statistics.median, zip(*pairs, strict=True))
    print(f"--help {ours * 1e3:.0f} ms, import click {bare * 1e3:.0f} ms: {ours / bare:.2f}x")

    scene = make(corpus, "room-2x2", 101)
    path = save(scratch / "take.wav", scene.mixture, scene.rate)
    separate = ("-m", "bsscli", "separate", path, "-o", scratch / "out", "--overwrite")
    first, second = (python(*separate, NUMBA_CACHE_DIR=str(scratch / "cache")) for _ in range(2))
    peer = timed(lambda: peers.in_stft(peers.fastmnmf2, 2048, scene, 2), 3)[0]
    print(f"first run {first:.1f} s, second {second:.1f} s, FastMNMF2 {peer:.1f} s: the first is {first / peer:.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser_with_corpus(__doc__).parse_args().corpus)
