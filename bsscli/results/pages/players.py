"""What a player plays: the track's own file, and an MP3 where that is not enough."""

import io
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from bsscli.audio.documents import replacing
from bsscli.audio.resample import resampled
from bsscli.dsp.signal import Signal, pieces
from bsscli.results.pages.render import data_url, relative_url

EMBEDDED_SECONDS = 30  # a track no longer than this goes into the page, which then plays wherever it is sent


def addresses(signal: Signal, path: Path | None, stand_in: Path) -> list[str]:
    """For the browser to try in turn, from a page in `stand_in`'s folder. A long track without a file goes there."""
    found = [relative_url(path, stand_in.parent)] if path and path.suffix.lower() != ".mp3" else []  # see `_encode`
    if signal.length <= EMBEDDED_SECONDS * signal.rate:
        _encode(signal, memory := io.BytesIO())
        return [*found, data_url("audio/mpeg", memory.getvalue())]
    if not found:
        with replacing(stand_in) as draft, draft.open("w+b") as file:
            _encode(signal, file)
    return found or [relative_url(stand_in, stand_in.parent)]


def _encode(signal: Signal, file: IO[bytes]) -> None:
    """One or two channels, at a constant bit rate, because browsers seek in no other exactly."""
    short = signal.length <= EMBEDDED_SECONDS * signal.rate
    rate = 32_000 if short and signal.rate > 24_000 else 24_000 if short and signal.rate > 16_000 else 16_000
    squeeze = 0.88 if rate == 32_000 else 0.72 if short else 0.84  # about 64, 48 and 32 kbit/s
    with soundfile.SoundFile(
        file, "w", rate, signal.channels, format="MP3", compression_level=squeeze, bitrate_mode="CONSTANT"
    ) as out:
        for piece in pieces(resampled(signal, rate)):
            out.write(np.nan_to_num(piece.T).clip(-1, 1))
