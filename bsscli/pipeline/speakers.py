"""Turns from elsewhere, and the tracks that they name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np

from bsscli.analysis.turns import Span
from bsscli.arrays import TINY, Array
from bsscli.audio.rttm import Turn
from bsscli.bss.permutation import best_orders

_RESERVED = re.compile(r"residual|mix|mixture|con|prn|aux|nul|(com|lpt)\d")  # by a result, `evaluate` and Windows
_NAME_BYTES = 100
_LEAST_MATCH = 1 / 3  # of the time in which a track or its speaker sounds, the share in which both must
_CLEAR = 1.15  # a match must be this many times better than the two with names swapped


def within(turns: Iterable[Turn], start: float, seconds: float) -> list[Turn]:
    """What lies in a part of the recording, in seconds from that part's start."""
    moved = (Turn(name, max(first - start, 0), min(last - start, seconds)) for name, first, last in turns)
    return [turn for turn in moved if turn.end > turn.start]


def united(spans: Iterable[Span]) -> list[Span]:
    """In order, and without overlap."""
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1]:
            runs[-1] = runs[-1][0], max(runs[-1][1], end)
        else:
            runs.append((start, end))
    return runs


def matched(found: Sequence[Sequence[Span]], turns: Sequence[Turn]) -> tuple[list[str | None], list[bool]]:
    """The speaker whose turns go best with each track's, if one is left for it; and whether that is beyond doubt."""
    names = list(dict.fromkeys(turn.speaker for turn in turns))
    given = [united((start, end) for speaker, start, end in turns if speaker == name) for name in names]
    match = np.zeros((size := max(len(found), len(names)), size))
    match[: len(found), : len(names)] = [[_overlap(own, theirs) for theirs in given] for own in found]
    order = best_orders(match[None])[0]
    paired = match[:, order]
    own = paired.diagonal()
    doubtful = (own < _LEAST_MATCH) | ((own + own[:, None] < _CLEAR * (paired + paired.T)).sum(axis=1) > 1)
    return [names[n] if n < len(names) else None for n in order[: len(found)]], (~doubtful[: len(found)]).tolist()


def _overlap(first: Sequence[Span], second: Sequence[Span]) -> float:
    """Jaccard's index."""
    either = _length(united([*first, *second]))
    return float((_length(first) + _length(second) - either) / (either + TINY))


def _length(spans: Sequence[Span]) -> Array:
    return np.asarray(sum(end - start for start, end in spans))


def stems(speakers: Sequence[str | None]) -> list[str]:
    """A file's stem for each track, which is also one word of RTTM. A track without a speaker keeps its number."""
    named = sorted(range(len(speakers)), key=lambda k: (speakers[k] is None, speakers[k] != _safe(speakers[k] or "")))
    wanted = [_safe(name) if (name := speakers[k]) is not None else f"source_{k + 1}" for k in named]
    return [stem for _, stem in sorted(zip(named, distinct(wanted), strict=True))]


def _safe(name: str) -> str:
    """Letters, digits and hyphens of any script, with an underscore for each run of anything else."""
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" or c == "-" else " " for c in name)
    stem = unicodedata.normalize("NFC", "_".join(kept.split())).lstrip("-_")
    stem = stem.encode()[:_NAME_BYTES].decode(errors="ignore") or "speaker"
    return stem + "_" * bool(_RESERVED.fullmatch(stem.casefold()))


def distinct(wanted: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """With a number after each stem that a file system could take for an earlier one, or for one of those `taken`."""
    used, asked, found = set(map(_folded, taken)), set(map(_folded, wanted)), []
    for stem in wanted:
        if _folded(stem) in used:
            stem = next(new for n in count(2) if _folded(new := f"{stem}_{n}") not in used | asked)
        used.add(_folded(stem))
        found.append(stem)
    return found


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFD", stem).casefold()
