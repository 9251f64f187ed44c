"""What the benchmarks share in taking and showing figures: time and memory, Markdown, the manual, and plots."""

import multiprocessing
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from math import inf
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

from bsscli.kernels.threads import usable_cores

T = TypeVar("T")
Clock = Callable[[], float]
Rows = Mapping[str, Sequence[float | str]]
PAGES = [Path(__file__).parents[1] / name for name in ("README.md", "docs/benchmarks.md")]
# A small parent in between, because a child's peak memory starts from its parent's.
_METER = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss)
sys.exit(status > 0)"""


def timed(work: Callable[[], T], runs: int, clock: Clock = time.perf_counter, enough: float = inf) -> tuple[float, T]:
    """The shortest of some runs in seconds, and a result. No further run starts once they have taken `enough`."""
    seconds: list[float] = []
    while len(seconds) < runs and sum(seconds) < enough:
        started = clock()
        result = work()
        seconds.append(clock() - started)
    return min(seconds), result


def run_bsscli(folder: Path, *arguments: str) -> tuple[float, float]:
    """The command line in a new process: its seconds, and its peak memory in MiB."""
    command = [sys.executable, "-c", _METER, sys.executable, "-m", "bsscli", *arguments, "-q"]
    seconds, said = timed(lambda: subprocess.check_output(command, cwd=folder), 1)
    return seconds, int(said.split()[-1]) / 1024


def on_all_cores(work: Callable[[Any], T], jobs: Sequence[Any]) -> list[T]:
    """In a process of one thread for each core, which wastes less than threads within a job."""
    pool, results = ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")), []
    with patch.dict(os.environ, OMP_NUM_THREADS="1"), pool:
        for result in pool.map(work, jobs):
            results.append(result)
            print(f"{len(results)} of {len(jobs)}", end="\r", file=sys.stderr)
    return results


def line(cells: Iterable[object]) -> str:
    """Of a Markdown table. Floats get one decimal."""
    return f"| {' | '.join(f'{cell:.1f}' if isinstance(cell, float) else str(cell) for cell in cells)} |"


def table(header: Sequence[object], rows: Iterable[Iterable[object]]) -> str:
    """A Markdown block, with names on the left and figures on the right."""
    return "\n".join(["\n", line(header), "|---|" + "--:|" * (len(header) - 1), *map(line, rows), "\n"])


def publish(figures: Mapping[str, str], write: bool, pages: Sequence[Path] = PAGES) -> None:
    """Print each text. With `write`, it also replaces what stands between <!--NAME--> and <!--end--> in the pages."""
    print(*(text.strip() for text in figures.values()), sep="\n\n")
    for name, text in figures.items() if write else ():
        place = re.compile(f"<!--{name}-->.*?<!--end-->", re.DOTALL)
        (page,) = (page for page in pages if place.search(page.read_text("utf-8")))
        page.write_text(f"<!--{name}-->{text}<!--end-->".join(place.split(page.read_text("utf-8"))), "utf-8")


def print_row(cells: Iterable[object]) -> None:
    print(line(cells), flush=True)


def print_header(cells: Sequence[object]) -> None:
    print_row(cells)
    print_row(["---"] * len(cells))


def print_table(title: str, header: Sequence[object], rows: Rows) -> None:
    print(f"\n### {title}\n")
    print_header(header)
    for name, row in rows.items():
        print_row([name, *row])


def plot(path: Path, x: Sequence[int], rows: Rows, **labels: str) -> None:
    """A line for each row. `labels` are matplotlib's xlabel, ylabel and title."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for (name, row), marker in zip(rows.items(), cycle("osv^D<>*")):
        axes.plot(x, row, marker=marker, label=name, fillstyle="none", linewidth=1)
    axes.set(xticks=x, **labels)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", fontsize=8, frameon=False)
    figure.savefig(path, dpi=90)
