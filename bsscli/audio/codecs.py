"""Every encoding but plain WAV, through libsndfile."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
import soundfile

from bsscli.arrays import Array
from bsscli.audio.chunks import CUT_SHORT, UNFINISHED, peek
from bsscli.audio.pcm import Pcm
from bsscli.dsp.signal import Signal
from bsscli.errors import InputError

_UNKNOWN = 1 << 62  # libsndfile gives a length above this where a header has none
_BLOCK = 1 << 16  # samples, over all channels
_IN_MEMORY = 1 << 24  # bytes of decoded audio; more go to a temporary file
_ENDS_EARLY = re.compile(r"Data Size *: \d+ \(should be|lacks an end-of-stream|ended unexpectedly|truncated")
# For each channel in WAV's order, its place in Vorbis's (Vorbis I specification, 4.3.9), which Opus shares.
_FROM_VORBIS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}


class Decoder(soundfile.SoundFile):  # type: ignore[misc]
    """libsndfile on an open file, which it knows by content alone."""

    def __init__(self, file: IO[bytes]) -> None:
        if file.seekable():
            file.flush()
            os.lseek(file.fileno(), 0, os.SEEK_SET)
        super().__init__(os.dup(file.fileno()))  # libsndfile closes its descriptor, also when it fails

    def seekable(self) -> bool:
        """Stops soundfile from seeking after each read, which upsets an MP3 decoder and fails in a cut FLAC."""
        return False

    @property
    def bits(self) -> int | None:
        """None for a lossy encoding."""
        lossless = re.fullmatch(r"(?:D?PCM|ALAC|DWVW)_[SU]?(\d+)", self.subtype)
        return int(lossless[1]) if lossless else {"FLOAT": 32, "DOUBLE": 64}.get(self.subtype)

    @property
    def dtype(self) -> str:
        return "float64" if (self.bits or 0) > 24 and self.subtype != "FLOAT" else "float32"


def decode(file: IO[bytes], decoder: Decoder, stack: ExitStack) -> tuple[Signal, str | None]:
    """The audio of `file`, on which `decoder` was just opened, and a warning if it is not what was announced."""
    if _seeks_exactly(decoder):
        return _Seeking(decoder), CUT_SHORT if _ENDS_EARLY.search(decoder.extra_info) else None
    with _streamed(file) if decoder.format == "MP3" else Decoder(file) as fresh:
        pcm = _unpack(fresh, stack.enter_context(SpooledTemporaryFile(_IN_MEMORY)))  # noqa: SIM115
        if fresh.frames > _UNKNOWN and fresh.format == "FLAC":
            return pcm, UNFINISHED
        cut = pcm.length < fresh.frames < _UNKNOWN or _ENDS_EARLY.search(fresh.extra_info)
        return pcm, CUT_SHORT if cut else None


@contextmanager
def _streamed(file: IO[bytes]) -> Iterator[Decoder]:
    """An MP3 through a pipe. Given a file without an index, libsndfile guesses its length, and stops there."""
    at = 0
    while (tag := peek(file, at, 10)).startswith(b"ID3"):  # in a pipe, it cannot skip a large tag
        at += 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
    file.seek(at)
    outlet, inlet = os.pipe()

    def feed() -> None:
        with suppress(BrokenPipeError), os.fdopen(inlet, "wb") as pipe:
            shutil.copyfileobj(file, pipe)

    with ThreadPoolExecutor(1) as pool, os.fdopen(outlet, "rb") as pipe:
        feeding = pool.submit(feed)
        with Decoder(pipe) as decoder:
            yield decoder
    feeding.result()


def _seeks_exactly(decoder: Decoder) -> bool:
    """Whether any part can be had from the file itself: it is lossless, and its last sample is there."""
    with suppress(soundfile.SoundFileError):
        if decoder.subtype.startswith(("PCM", "FLOAT", "DOUBLE")) and 0 < decoder.frames < _UNKNOWN:
            decoder.seek(decoder.frames - 1)
            return len(decoder.read(1)) == 1
    return False


def _unpack(decoder: Decoder, spool: IO[bytes]) -> Pcm:
    """Decode once, as far as the stream goes."""
    order = _FROM_VORBIS.get(decoder.channels) if decoder.format == "OGG" else None
    block, length = np.empty((_BLOCK // decoder.channels, decoder.channels), decoder.dtype), 0
    count = len(block)
    while count == len(block):
        block[:] = np.nan  # shows how far a read came before it failed
        try:
            count = len(decoder.read(out=block))
        except soundfile.SoundFileError:
            count = min(int(np.isfinite(block[:, -1]).sum()), len(block) - 1)
        spool.write(block[:count, order or slice(None)].tobytes())
        length += count
    return Pcm(spool, 0, decoder.samplerate, decoder.channels, length, block.itemsize, block.itemsize, True, "=")


class _Seeking:
    def __init__(self, decoder: Decoder) -> None:
        self.rate, self.channels, self.length = decoder.samplerate, decoder.channels, decoder.frames
        self._decoder, self._lock = decoder, threading.Lock()

    def read(self, start: int, stop: int) -> Array:
        x = np.empty((stop - start, self.channels), self._decoder.dtype)
        with self._lock, suppress(soundfile.SoundFileError):
            if start < stop:
                self._decoder.seek(start)
            if len(self._decoder.read(out=x)) == len(x):
                return np.ascontiguousarray(x.T)
        raise InputError(
            f"the audio is damaged between {start / self.rate:.1f} and {stop / self.rate:.1f} s; "
            "copy the file again, or pick another part with --start and --duration"
        )
