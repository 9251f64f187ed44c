"""Writing audio: rounded to the nearest step, never clipped, and the same bytes every time."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from bsscli.arrays import Array
from bsscli.audio.pcm import EXTENSIBLE, FLOAT, INTEGER
from bsscli.audio.read import TIME_REFERENCE_AT, open_audio
from bsscli.audio.recording import PathLike
from bsscli.dsp.signal import pieces
from bsscli.errors import InputError, OutputError

RIFF_LIMIT = 0xFFFFFFFF  # bytes; a larger file is RF64 (EBU Tech 3306)
_WIDTHS = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_GUID_TAIL = bytes.fromhex("00001000800000aa00389b71")  # follows the format tag in an extensible header
_BEXT_SIZE = 602


class Writer:
    """Writes blocks (channel, sample). After `close`, `path`, `subtype` and `warnings` tell what was written.

    The suffix of `path` becomes .wav or .flac, whichever is written. `bits` and `is_float` are those of the input:
    16 bits is the floor, and None (lossy) gives 24. As a context manager, it removes its file after an error.
    """

    def __init__(
        self,
        path: PathLike,
        rate: int,
        channels: int,
        length: int,
        *,
        bits: int | None = 32,
        is_float: bool = False,
        flac: bool = False,
        time_reference: int | None = None,
    ) -> None:
        self.rate, self.channels, self.length, self.time_reference = rate, channels, length, time_reference
        self.subtype, self.warnings = _subtype(bits or 24, is_float), list[str]()
        if flac and (lack := _flac_lacks(self.subtype, rate, channels)):
            flac = False
            self.warnings.append(f"written as WAV, because FLAC cannot hold {lack}")
        self.path, self._written = Path(path).with_suffix(".flac" if flac else ".wav"), 0
        with self._reporting():
            self._file: _Wav | _Flac | None = _Flac(self) if flac else _Wav(self)

    def write(self, block: Array) -> None:
        assert self._file and len(block) == self.channels
        peak = max(float(block.max(initial=0)), -float(block.min(initial=0)))
        with self._reporting():
            if peak > float(np.finfo(np.float32).max) and self.subtype != "DOUBLE":
                self._widen("DOUBLE")
            elif self.subtype.startswith("PCM") and not _fits(block, _WIDTHS[self.subtype]):
                self._widen("FLOAT")
            self._file.write(block)
        self._written += block.shape[1]

    def close(self) -> None:
        if self._file:
            with self._reporting():
                self._file.finish(self._written)
            if self.path.suffix == ".flac" and self.time_reference:
                self.warnings.append("FLAC does not carry the BWF time reference; WAV does")
            self._file = None

    def discard(self) -> None:
        """Close the file and remove it."""
        with suppress(OSError, soundfile.SoundFileError):
            if self._file:
                self._file.file.close()
        self._file = None
        self.path.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not failure:
                self.close()
        finally:
            if self._file:
                self.discard()

    def _widen(self, subtype: str) -> None:
        """Go on in a float WAV, which first gets what has been written so far."""
        assert self._file
        self._file.finish(self._written)
        self.warnings.append(f"written as float WAV, because it would overflow {self.subtype}")
        narrow = self.path.replace(self.path.with_name(self.path.name + ".narrow"))
        self.path, self.subtype = self.path.with_suffix(".wav"), subtype
        try:
            self._file = _Wav(self)
            if self._written:
                with open_audio(narrow) as before:
                    for block in pieces(before):
                        self._file.write(block)
        finally:
            narrow.unlink()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, soundfile.SoundFileError, InputError) as error:
            cause = error.strerror if isinstance(error, OSError) else "the disk did not take all of it"
            raise OutputError(f"cannot write {self.path.name}: {cause}; free some space or write elsewhere") from None


def save(path: PathLike, x: Array, rate: int, *, bits: int | None = 32, is_float: bool = True) -> Path:
    """Write (channel, sample) or (sample,) at once, as 32-bit float unless told otherwise."""
    x = np.atleast_2d(x)
    with Writer(path, rate, *x.shape, bits=bits, is_float=is_float) as writer:
        writer.write(x)
    return writer.path


def _subtype(bits: int, is_float: bool) -> str:
    if bits > 32:
        return "DOUBLE"
    return "FLOAT" if is_float else f"PCM_{max(16, -(-bits // 8) * 8)}"


def _flac_lacks(subtype: str, rate: int, channels: int) -> str | None:
    if subtype not in ("PCM_16", "PCM_24"):
        return "32-bit or float samples"
    if channels > 8:
        return "more than 8 channels"
    return f"a rate of {rate} Hz" if rate > 65535 and rate % 10 else None


def _fits(block: Array, width: int) -> bool:
    full = 2.0 ** (8 * width - 1)
    return -full - 0.5 <= float(block.min(initial=0)) * full and float(block.max(initial=0)) * full < full - 0.5


def _rounded(block: Array, width: int) -> Array:
    """Interleaved integers of `width` bytes, held in int16 or int32."""
    return np.rint(block.T * 2.0 ** (8 * width - 1)).astype("<i2" if width == 2 else "<i4", order="C")


class _Wav:
    """The header is written last, so that a file which was broken off is not taken for audio."""

    def __init__(self, writer: Writer) -> None:
        self.writer, self.width = writer, _WIDTHS[writer.subtype]
        self.tag, self.frame = INTEGER if writer.subtype.startswith("PCM") else FLOAT, self.width * writer.channels
        self.large = writer.length * self.frame + 1024 > RIFF_LIMIT
        self.file = writer.path.open("wb")
        self.file.seek(len(self._header(0)))

    def write(self, block: Array) -> None:
        data = block.T.astype(f"<f{self.width}", order="C") if self.tag == FLOAT else _rounded(block, self.width)
        if self.width == 3:
            data = np.stack(list(data.view(np.uint8).reshape(-1, 4).T[:3]), axis=1)
        self.file.write(data.data)

    def finish(self, length: int) -> None:
        with self.file:
            self.file.write(bytes(length * self.frame % 2))
            self.file.seek(0)
            self.file.write(self._header(length))

    def _header(self, length: int) -> bytes:
        rate, channels, bits, size = self.writer.rate, self.writer.channels, 8 * self.width, length * self.frame
        tag = EXTENSIBLE if channels > 2 else self.tag
        form = struct.pack("<HHIIHH", tag, channels, rate, rate * self.frame, self.frame, bits)
        if tag != INTEGER:
            form += struct.pack("<HHII", 22, bits, 0, self.tag) + _GUID_TAIL if tag == EXTENSIBLE else bytes(2)
        body = _chunk(b"fmt ", form)
        if self.tag == FLOAT:
            body += _chunk(b"fact", struct.pack("<I", min(length, 0xFFFFFFFF)))
        if (stamp := self.writer.time_reference) is not None:
            bext = bytes(TIME_REFERENCE_AT) + struct.pack("<QH", stamp % 2**64, 1)  # version 1
            body += _chunk(b"bext", bext.ljust(_BEXT_SIZE, b"\0"))
        total = 4 + len(body) + 8 + size + size % 2
        if self.large:
            sizes = _chunk(b"ds64", struct.pack("<QQQI", total + 36, size, length, 0))
            return b"RF64\xff\xff\xff\xffWAVE" + sizes + body + b"data\xff\xff\xff\xff"
        return b"RIFF" + struct.pack("<I", total) + b"WAVE" + body + b"data" + struct.pack("<I", size)


def _chunk(tag: bytes, body: bytes) -> bytes:
    return tag + struct.pack("<I", len(body)) + body


class _Flac:
    def __init__(self, writer: Writer) -> None:
        self.path, self.width = writer.path, _WIDTHS[writer.subtype]
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0), 0o666)
        self.file = soundfile.SoundFile(descriptor, "w", writer.rate, writer.channels, writer.subtype, format="FLAC")

    def write(self, block: Array) -> None:
        data = _rounded(block, self.width)
        with suppress(AssertionError):  # soundfile's word for a short write, which `finish` will find
            self.file.write(data << 8 * (data.itemsize - self.width))

    def finish(self, length: int) -> None:
        """libsndfile does not report a write that fails while it closes, so look at what arrived."""
        self.file.close()
        if length:
            with open_audio(self.path) as written:
                if written.length != length:
                    raise InputError("cut short")
