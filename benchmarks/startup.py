"""How long the program takes to start: --help beside importing click, and a first run beside a later one.

    python -m benchmarks.startup [--corpus DIR] [--write]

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

from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.families import make
from benchmarks.report import publish
from bsscli.audio.write import save


def python(*arguments: object, **variables: str) -> float:
    """Seconds that a new Python takes."""
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - started


def main(scratch: Path, corpus: Corpus) -> str:
    pairs = [(python("-c", "import click"), python("-m", "bsscli", "--help")) for _ in range(15)]
    bare, ours = map(statistics.median, zip(*pairs, strict=True))
    scene = make(corpus, "room-2x2", 101)
    path = save(scratch / "take.wav", scene.mixture, scene.rate)
    separate = ("-m", "bsscli", "separate", path, "-o", scratch / "out", "--overwrite")
    first, second = (python(*separate, NUMBA_CACHE_DIR=str(scratch / "cache")) for _ in range(2))
    return (
        f"`bsscli --help` takes {ours * 1e3:.0f} ms, and importing click alone {bare * 1e3:.0f} ms. The first "
        f"`separate` of 10 s of stereo, which compiles the kernels, takes {first:.1f} s, and the next {second:.1f} s."
    )


if __name__ == "__main__":
    given = parser_with_corpus(__doc__, writes=True).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        publish({"startup": main(Path(folder), given.corpus)}, given.write)
