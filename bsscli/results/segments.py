"""Each turn as a file of its own, for a recogniser; and as a label, for an editor."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bsscli.audio.rttm import Turn
from bsscli.dsp.signal import Signal, Window
from bsscli.results.encoding import Encoding
from bsscli.text import visible

SEGMENTS, LABELS = "segments", "labels.txt"
_MARGIN_SECONDS = 0.06  # on each side, for a word's soft start and end; more adds only what is left of others' words
_NAME_BYTES = 200


def write_segments(folder: Path, turns: Sequence[Turn], tracks: Mapping[str, Signal], encoding: Encoding) -> None:
    """A file's number is that of its line among the turns, so that names sort by time. Its stamp gives its place."""
    digits = max(len(str(len(turns))), 4)
    for number, (speaker, start, end) in enumerate(turns, 1):
        track = tracks[speaker]
        first = max(round((start - _MARGIN_SECONDS) * track.rate), 0)
        last = min(round((end + _MARGIN_SECONDS) * track.rate), track.length)
        name = speaker.encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
        (folder / SEGMENTS).mkdir(exist_ok=True)
        path = folder / SEGMENTS / f"{number:0{digits}}_{name}.wav"
        encoding.later(first, track.rate).save(path, Window(track, first, last))
    labels = "".join(f"{start:.6f}\t{end:.6f}\t{visible(speaker)}\n" for speaker, start, end in turns)
    (folder / LABELS).write_text(labels, "utf-8", newline="")
