"""Who is active when, as NIST's RTTM."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from bsscli.audio.documents import read_text
from bsscli.audio.recording import naming
from bsscli.errors import InputError

TURNS = "turns.rttm"
MAX_BYTES = 32 << 20  # half a million lines
MAX_SPEAKERS = 256  # of one recording
_MAX_SECONDS = 1e7  # 115 days
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_UNNAMED = re.compile(r"<?NA>?|-?\d*\.\d+", re.IGNORECASE)  # after a speaker; the 2 of "Speaker 2" is not
_OTHER_RECORDS = re.compile(  # that NIST defines, and comments
    r"[;#].*|SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P", re.IGNORECASE
)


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


def read_turns(path: Path, names: Sequence[str] = (), *, by_name: bool = False) -> list[Turn]:
    """The turns in order of time, as they stand: a speaker's may overlap, and a name is any text.

    Of a file with several recordings, they are those of the first of `names` that it holds. With `by_name`, that goes
    for a file with one too.
    """
    with naming(path):
        recordings: dict[str, list[Turn]] = defaultdict(list)
        for number, line in enumerate(read_text(path, "an RTTM file", MAX_BYTES).splitlines(), 1):
            # Only tabs let a name hold a space. Files that were joined have a byte-order mark in their middle.
            parts = line.replace("\ufeff", "").split("\t" if line.strip().count("\t") >= 7 else None)
            fields = [part.strip() for part in parts if part.strip()]
            if fields and not _OTHER_RECORDS.fullmatch(fields[0]):
                turn = _turn(fields, number)
                recordings[fields[1]].append(turn)
        turns = [turn for turn in _chosen(recordings, names, by_name) if turn.end > turn.start]
        if len({turn.speaker for turn in turns}) > MAX_SPEAKERS:
            raise InputError(f"a recording can have at most {MAX_SPEAKERS} speakers")
    return sorted(turns, key=lambda turn: (turn.start, turn.speaker, turn.end))


def _turn(fields: list[str], line: int) -> Turn:
    """The fields are: type, recording, channel, start, duration, two unused, speaker, confidence and look-ahead."""
    if fields[0].upper() != "SPEAKER" or len(fields) < 8:
        raise InputError(f"line {line} is not RTTM, which reads: SPEAKER take 1 0.50 2.25 <NA> <NA> anna <NA> <NA>")
    rest = fields[8:]
    if len(rest) > 2 or not all(_UNNAMED.fullmatch(field) for field in rest):
        raise InputError(f"line {line} has too many words; write each name as one, such as anna_b")
    for name, text in {"start": fields[3], "duration": fields[4]}.items():
        if not (_NUMBER.fullmatch(text) and 0 <= float(text) < _MAX_SECONDS):
            raise InputError(f"line {line} has {text[:20]!r} as its {name}; give seconds from 0, such as 2.25")
    if fields[7] == "<NA>":
        raise InputError(f"line {line} names no speaker in its eighth field")
    return Turn(fields[7], float(fields[3]), float(fields[3]) + float(fields[4]))


def _chosen(recordings: dict[str, list[Turn]], names: Sequence[str], by_name: bool) -> list[Turn]:
    if len(recordings) < 2 - by_name:
        return next(iter(recordings.values()), [])
    for name in names:
        for spelling in (name, _word(name)):
            if spelling in recordings:
                return recordings[spelling]
    some = ", ".join(list(recordings)[:3])
    wanted = f"none is named {' or '.join(dict.fromkeys(names))}" if names else "only one is wanted"
    if len(recordings) == 1:
        raise InputError(
            f"it holds the turns of {some}, and none of {names[0]}; name each line's recording in its second field"
        )
    raise InputError(f"it holds {len(recordings)} recordings, such as {some}, and {wanted}; keep the lines of one")


def _word(name: str) -> str:
    return "".join(c if c.isprintable() and not c.isspace() else "_" for c in name) or "_"
