"""The scenes that the networks learn from. Each depends only on the material and on its number."""

import contextlib
import multiprocessing
import pickle
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import bsscli
from bsscli.kernels.threads import at_most, serial_blas, usable_cores
from bsscli.simulate import files
from bsscli.simulate.clips import Clips
from bsscli.simulate.drawing import choose
from bsscli.simulate.scene import Scene
from training.material import Material

T = TypeVar("T")
_clips = cache(Clips.of)
FIRST_SEED = 1_000_000  # far from any that a benchmark uses


def talkers(material: Material, unseen: bool = False) -> Clips:
    return _clips(material.unseen if unseen else material.speech)


def drawn(
    material: Material, number: int, kind: str, music: float, unseen: bool = False, **fixed: Any
) -> tuple[Scene, list[bool]]:
    """A scene, and which of its sources are speech. Each is an instrument by the odds `music`."""
    rng = np.random.default_rng([number, 1])
    make, settings = choose(kind, talkers(material, unseen), FIRST_SEED + number, fixed)
    instruments = _clips(material.music).shuffled(rng, len(settings["sources"]))
    is_speech = [bool(rng.random() >= music) for _ in instruments]
    settings["sources"] = [
        own if speech else other for own, other, speech in zip(settings["sources"], instruments, is_speech, strict=True)
    ]
    with files.opened(settings) as ready:
        return make(**ready), is_speech


def made(work: Callable[[int], T], count: int, folder: Path) -> list[T]:
    """`work` of the numbers below `count`, on all cores. Results are kept in `folder`, so a run can resume."""
    folder.mkdir(parents=True, exist_ok=True)
    with multiprocessing.get_context("spawn").Pool(usable_cores()) as pool:
        pool.map(partial(_store, work, folder), range(count), chunksize=4)
    return [pickle.loads(path.read_bytes()) for n in range(count) if (path := folder / f"{n}.pickle").exists()]


def _store(work: Callable[[int], object], folder: Path, number: int) -> None:
    if not (path := folder / f"{number}.pickle").exists():
        with (
            at_most(1),
            serial_blas(),
            contextlib.suppress(bsscli.BsscliError),
        ):  # such as a room too small for its walk
            path.write_bytes(pickle.dumps(work(number)))
