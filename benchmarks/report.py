"""What the benchmarks share in taking and showing figures: time and memory, Markdown tables and line plots."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from math import inf
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Clock = Callable[[], float]
Rows = Mapping[str, Sequence[float | str]]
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


def print_row(cells: Iterable[object]) -> None:
    """A line of a Markdown table. Floats get one decimal."""
    print(f"| {' | '.join(f'{cell:.1f}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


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
