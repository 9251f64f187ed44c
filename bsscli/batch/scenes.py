"""A data set of drawn scenes, written by several processes. A scene depends on its number, and on no other scene."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from multiprocessing import get_context, parent_process
from pathlib import Path
from typing import Any

import numpy as np

from bsscli.errors import BsscliError, InputError, OutputError, UsageError
from bsscli.kernels.threads import at_most, serial_blas, usable_cores
from bsscli.results import interrupts
from bsscli.results.scenes import write_scene
from bsscli.simulate.chance import Chance
from bsscli.simulate.clips import Clips
from bsscli.simulate.drawing import choose
from bsscli.simulate.files import RECORD
from bsscli.simulate.scene import Scene

_log = logging.getLogger("bsscli")


@dataclass(frozen=True)
class SceneSet:
    clips: Clips
    output: Path
    kinds: Sequence[str]
    count: int
    seed: int
    fixed: dict[str, Any]
    overwrite: bool

    def write(self, workers: int | None) -> Iterator[str | None]:
        """Yields None for each scene that is written, or else why not. Wrong usage is refused at the first one."""
        for index in range(len(self.kinds)):
            self._chosen(index)
        earlier = sorted(path.parent for path in self.output.glob(f"*/{RECORD}"))
        if earlier and not self.overwrite:
            raise OutputError(f"{self.output} already holds scenes; use --overwrite to replace them, or another -o")
        if kept := sorted(set(earlier) - set(map(self.folder, range(self.count)))):
            _log.warning("%d earlier scenes, such as %s, are no part of this set, and stay", len(kept), kept[0])
        yield self.attempt(0)
        rest = range(1, self.count)
        workers = min(workers or usable_cores(), usable_cores(), len(rest))
        yield from _in_processes(self, rest, workers) if workers > 1 else map(self.attempt, rest)

    def folder(self, index: int) -> Path:
        return self.output / f"{index + 1:05}-{self.kinds[index % len(self.kinds)]}"

    def attempt(self, index: int) -> str | None:
        try:
            with serial_blas():
                write_scene(*self._chosen(index), self.folder(index), self.overwrite)
        except (InputError, UsageError) as error:
            if isinstance(error, UsageError) and not index:
                raise
            return f"{self.folder(index)}: {error}"
        return None

    def _chosen(self, index: int) -> tuple[Callable[..., Scene], dict[str, Any]]:
        """Sets with neighbouring seeds, as for training and testing, share no scene."""
        seed = np.random.SeedSequence([Chance.of(self.seed).seed, index]).generate_state(1)[0]
        return choose(self.kinds[index % len(self.kinds)], self.clips, int(seed), self.fixed)


def _in_processes(scenes: SceneSet, indices: range, workers: int) -> Iterator[str | None]:
    """After an interrupt, the workers finish the scenes that they hold."""
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _begin, (scenes,))
    try:
        with interrupts.ignoring_ctrl_c():
            outcomes = pool.map(_work, indices)
        for error, warnings in outcomes:
            for warning in warnings:
                _log.warning("%s", warning)
            yield error
    except BrokenExecutor:
        raise BsscliError("a worker died, perhaps for lack of memory; run again with a smaller -j") from None
    finally:
        pool.shutdown(cancel_futures=True)


_scenes: SceneSet  # in a worker; its list of clips is too long to send with every scene
_warnings = BufferingHandler(sys.maxsize)


def _begin(scenes: SceneSet) -> None:
    global _scenes
    _scenes = scenes
    _log.addHandler(_warnings)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _work(index: int) -> tuple[str | None, list[str]]:
    _warnings.flush()
    with at_most(1):
        return _scenes.attempt(index), [record.getMessage() for record in _warnings.buffer]


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
