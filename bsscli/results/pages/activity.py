"""When each track is active, and how that is drawn."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path, PurePath

import numpy as np

from bsscli.analysis.turns import Levels, Span
from bsscli.audio.rttm import Turn, as_rttm, read_turns
from bsscli.dsp.signal import Signal, padded
from bsscli.errors import InputError
from bsscli.results.pages.pictures import COLUMNS

_BLOCK = 1 << 16  # samples that are read at once


def turns_of(files: Sequence[str], signals: Sequence[Signal], rttm: Path) -> list[list[Span]]:
    """Each track's turns: those in `rttm` or, if that is not about these tracks, those that `separate` would find."""
    with suppress(InputError):
        turns, speakers = read_turns(rttm), [_speaker(file) for file in files]
        if not turns or any(turn.speaker in speakers for turn in turns):
            return [[(start, end) for name, start, end in turns if name == speaker] for speaker in speakers]
    levels = Levels(signals[0].rate)
    for start in range(0, signals[0].length, _BLOCK):
        tracks = np.array([padded(signal, start, start + _BLOCK).mean(axis=0) for signal in signals], float)
        levels.add(np.broadcast_to(tracks.sum(axis=0), tracks.shape), tracks)
    return levels.spans()


def _speaker(file: str) -> str:
    """A track's name as RTTM spells it."""
    return as_rttm([Turn(PurePath(file).stem, 0, 0)], "").split()[7]


def active_seconds(turns: Sequence[Span], seconds: float) -> float:
    """Within the first `seconds`. The turns are in order, and may overlap."""
    total = reached = 0.0
    for start, end in turns:
        total += max(min(end, seconds) - max(start, reached), 0)
        reached = max(reached, end)
    return total


def bars(turns: Sequence[Span], seconds: float) -> list[list[int]]:
    """The first column of each stretch, and the one after its last. A turn, however short, fills a column."""
    active = np.zeros(COLUMNS, bool)
    for start, end in turns:
        active[int(start / seconds * COLUMNS) : ceil(end / seconds * COLUMNS)] = True
    edges: list[list[int]] = np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2).tolist()
    return edges
