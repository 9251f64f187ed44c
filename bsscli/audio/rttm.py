"""Who is active when, as NIST's RTTM."""

from collections.abc import Iterable
from typing import NamedTuple

TURNS = "turns.rttm"


class Turn(NamedTuple):
    speaker: str  # in a result or a scene, the stem of the track's file
    start: float  # in seconds
    end: float


def as_rttm(turns: Iterable[Turn], recording: str) -> str:
    """White space parts the fields, so within a name it becomes an underscore."""
    return "".join(
        f"SPEAKER {_word(recording)} 1 {start:.3f} {end - start:.3f} <NA> <NA> {_word(speaker)} <NA> <NA>\n"
        for speaker, start, end in sorted(turns, key=lambda turn: (turn.start, turn.speaker))
    )


def _word(name: str) -> str:
    return "".join(c if c.isprintable() and not c.isspace() else "_" for c in name) or "_"
