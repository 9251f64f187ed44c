"""What libsndfile can read in place, and the encodings of old: ADPCM, GSM and their like."""

import os
import re
import threading
from contextlib import suppress

import numpy as np
import soundfile

from bsscli.arrays import Array
from bsscli.audio.pcm import Pcm
from bsscli.audio.sound import CUT_SHORT, Sound, check_form
from bsscli.audio.spans import Scratch, Span
from bsscli.errors import InputError

_UNKNOWN = 1 << 62  # libsndfile gives a length above this where a header has none
_BLOCK = 1 << 16  # samples, over all channels
_ENDS_EARLY = re.compile(r"Data Size *: \d+ \(should be|truncated")
_NOT_AUDIO = (b"\xff", b"ID3", b"MATLAB")  # libsndfile takes UTF-16 text for MPEG, and any matrix for samples


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
    """libsndfile on an open file, which it knows by content alone."""

    def __init__(self, file: Span) -> None:
        os.lseek(file.file.fileno(), 0, os.SEEK_SET)
        super().__init__(os.dup(file.file.fileno()))  # libsndfile closes its descriptor, also when it fails

    def seekable(self) -> bool:
        """Stops soundfile from seeking after each read, which some encodings cannot do."""
        return False

    @property
    def bits(self) -> int | None:
        """None for a lossy encoding."""
        lossless = re.fullmatch(r"(?:D?PCM|DWVW)_[SU]?(\d+)", self.subtype)
        return int(lossless[1]) if lossless else {"FLOAT": 32, "DOUBLE": 64}.get(self.subtype)

    @property
    def dtype(self) -> str:
        return "float64" if (self.bits or 0) > 24 and self.subtype != "FLOAT" else "float32"


def knows(file: Span) -> bool:
    with suppress(soundfile.SoundFileError):
        if not file.peek(0, 8).startswith(_NOT_AUDIO):
            _Decoder(file).close()
            return True
    return False


def decode(file: Span, scratch: Scratch, patches: dict[int, bytes] | None = None) -> Sound | None:
    """None where libsndfile does not know the file, or would not give all of it."""
    if patches or file.size != os.fstat(file.file.fileno()).st_size:
        file = scratch.copy(file.part(0), patches)
    if not knows(file):
        return None
    decoder = scratch.enter_context(_Decoder(file))
    check_form(decoder.samplerate, decoder.channels)
    if decoder.subtype.startswith(("MPEG", "ALAC")):
        return None
    signal: _Seeking | Pcm
    if _seeks_exactly(decoder):
        signal = _Seeking(decoder)
    elif decoder.format == "FLAC":
        return None
    else:
        with _Decoder(file) as fresh:
            signal = _unpack(fresh, scratch)
    cut = signal.length < decoder.frames < _UNKNOWN or bool(_ENDS_EARLY.search(decoder.extra_info))
    return Sound(signal, decoder.format, decoder.subtype, decoder.bits, file.size, [CUT_SHORT] * cut)


def _seeks_exactly(decoder: _Decoder) -> bool:
    """Whether any part can be had from the file itself, up to its last sample."""
    with suppress(soundfile.SoundFileError):
        if decoder.subtype.startswith(("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")) and 0 < decoder.frames < _UNKNOWN:
            decoder.seek(decoder.frames - 1)
            return len(decoder.read(1)) == 1
    return False


def _unpack(decoder: _Decoder, scratch: Scratch) -> Pcm:
    """Decode once, as far as the stream goes."""
    spool, length = scratch.spool(), 0
    start, block = spool.tell(), np.empty((_BLOCK // decoder.channels, decoder.channels), decoder.dtype)
    with suppress(soundfile.SoundFileError):
        while count := len(decoder.read(out=block)):
            spool.write(block[:count].tobytes())
            length += count
    return Pcm.spooled(Span(spool, scratch.lock), start, decoder.samplerate, decoder.channels, length, block.dtype)


class _Seeking:
    def __init__(self, decoder: _Decoder) -> None:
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
