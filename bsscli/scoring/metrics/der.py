"""The diarisation error rate, as in NIST's Rich Transcription evaluations, with overlapped speech scored."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.rttm import Turn
from bsscli.scoring.metrics.measures import best_pairing


class TurnErrors(TypedDict):
    """In seconds. A moment counts once for each speaker concerned."""

    speech: float
    missed: float
    false_alarm: float
    confused: float


def turn_errors(true: Sequence[Turn], found: Sequence[Turn], collar: float, span: tuple[float, float]) -> TurnErrors:
    """Within `span`, but for `collar` seconds on each side of a true turn's ends. Speakers are paired for the best."""
    ends = np.array([turn[1:] for turn in true], float).reshape(-1, 1)
    collars = ends + np.array([-collar, collar])
    times = np.unique(np.concatenate([span, collars.ravel(), *(turn[1:] for turn in (*true, *found))]))
    weights = np.diff(times) * (_active(times, np.array([span])) & ~_active(times, collars))
    ours, theirs = _speakers(times, true), _speakers(times, found)
    speaking, claimed = (sum((_cover(pieces, len(times)) for pieces in side), 0 * weights) for side in (ours, theirs))
    together = np.zeros((len(ours), len(theirs)))
    for row, pieces in enumerate(ours):
        elapsed = np.r_[0, np.cumsum(weights * _cover(pieces, len(times)))]
        together[row] = [np.diff(elapsed[other]).sum() for other in theirs]
    right = sum(together[row, column] for row, column in enumerate(best_pairing(together)) if column >= 0)
    return TurnErrors(
        speech=round(float(weights @ speaking), 6),
        missed=round(float(weights @ np.maximum(speaking - claimed, 0)), 6),
        false_alarm=round(float(weights @ np.maximum(claimed - speaking, 0)), 6),
        confused=round(abs(float(weights @ np.minimum(speaking, claimed) - right)), 6),
    )


def der(recordings: Iterable[TurnErrors]) -> float | None:
    """All errors as a share of all speech; None without speech."""
    parts = list(recordings)
    speech = sum(part["speech"] for part in parts)
    wrong = sum(part["missed"] + part["false_alarm"] + part["confused"] for part in parts)
    return round(wrong / speech, 6) if speech else None


def _speakers(times: Array, turns: Sequence[Turn]) -> list[Array]:
    """Each speaker's stretches as indices into `times`, (stretch, 2). Nobody overlaps themselves."""
    spans: dict[str, list[tuple[float, float]]] = {}
    for speaker, start, end in turns:
        spans.setdefault(speaker, []).append((start, end))
    edges = (np.diff(_active(times, np.array(own)), prepend=False, append=False) for own in spans.values())
    return [np.flatnonzero(edge).reshape(-1, 2) for edge in edges]


def _active(times: Array, spans: Array) -> Array:
    """Which steps between `times` lie within any of the `spans`, (span, 2) in seconds."""
    return _cover(np.searchsorted(times, spans), len(times)) > 0


def _cover(pieces: Array, count: int) -> Array:
    """For each step between `count` times, how many of the `pieces`, (piece, 2) as indices, cover it."""
    starts, ends = (np.bincount(column, minlength=count) for column in pieces.T)
    return np.cumsum(starts - ends)[:-1]
