"""Writing audio: rounded to the nearest step, never clipped, and the same bytes every time."""

import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Self

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.pcm import EXTENSIBLE, FLOAT, INTEGER
from bsscli.audio.read import open_audio
from bsscli.audio.recording import PathLike
from bsscli.audio.stamps import TIME_REFERENCE_AT
from bsscli.dsp.signal import pieces
from bsscli.errors import InputError, OutputError

RIFF_LIMIT = 0xFFFFFFFF  # bytes; a larger file is RF64 (EBU Tech 3306)
_WIDTHS = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_GUID_TAIL = bytes.fromhex("00001000800000aa00389b71")  # follows the format tag in an extensible header
_BEXT_SIZE = 602
_MP3 = "MPEG_LAYER_III"
_MP3_RATES = 8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000
_MP3_QUALITY = {"bitrate_mode": "VARIABLE", "compression_level": 0.2}  # LAME's -V2, the usual setting for keeping


class Writer:
    """Writes blocks (channel, sample). After `close`, `path`, `subtype` and `warnings` tell what was written.

    The suffix of `path` becomes .wav, .flac or .mp3, whichever is written. `bits` and `is_float` are those of the
    input: 16 bits is the floor, and None (lossy) gives 24. As a context manager, it removes its file after an error.

    In place of a path it takes a stream, which need not seek. That gets the bytes of the finished file at `close`, and
    none after an error: a header cannot be taken back, and the last block may still overflow.
    """

    def __init__(
        self,
        path: PathLike | IO[bytes],
        rate: int,
        channels: int,
        length: int,
        *,
        bits: int | None = 32,
        is_float: bool = False,
        flac: bool = False,
        mp3: bool = False,
        time_reference: int | None = None,
    ) -> None:
        self.rate, self.channels, self.length, self.time_reference = rate, channels, length, time_reference
        self.subtype, self.warnings = _subtype(bits or 24, is_float), list[str]()
        kind = "MP3" if mp3 else "FLAC" if flac else "WAV"
        if lack := lacks(kind, self.subtype, rate, channels):
            self.warnings.append(f"written as WAV, because {kind} cannot hold {lack}")
            kind = "WAV"
        self.subtype, self._written = _MP3 if kind == "MP3" else self.subtype, 0
        self._outlet: tuple[IO[bytes], TemporaryDirectory[str]] | None = None
        if not isinstance(path, str | os.PathLike):
            self._outlet = path, TemporaryDirectory()
            path = Path(self._outlet[1].name, "output")
        self.path = Path(path).with_suffix(f".{kind.lower()}")
        with self._reporting():
            self._file: _Wav | _Encoded | None = _Wav(self) if kind == "WAV" else _Encoded(self, kind)

    def write(self, block: Array) -> None:
        assert self._file and len(block) == self.channels
        peak = max(float(block.max(initial=0)), -float(block.min(initial=0)))
        with self._reporting():
            if peak > float(np.finfo(np.float32).max) and self.subtype != "DOUBLE":
                self._widen("DOUBLE")
            elif self.subtype not in ("FLOAT", "DOUBLE") and not _fits(block, _WIDTHS.get(self.subtype, 4)):
                self._widen("FLOAT")
            self._file.write(block)
        self._written += block.shape[1]

    def close(self) -> None:
        if self._file:
            with self._reporting():
                self._file.finish(self._written)
            if self.path.suffix != ".wav" and self.time_reference:
                self.warnings.append(f"{self.path.suffix[1:].upper()} does not carry the BWF time reference; WAV does")
            self._file = None
            if self._outlet:
                self._send(*self._outlet)

    def discard(self) -> None:
        """Close the file and remove it."""
        with suppress(OSError):
            if self._file:
                self._file.close()
        self._file = None
        self.path.unlink(missing_ok=True)
        if self._outlet:
            self._outlet[1].cleanup()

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

    def _send(self, stream: IO[bytes], folder: TemporaryDirectory[str]) -> None:
        try:
            with folder, self.path.open("rb") as file:
                shutil.copyfileobj(file, stream)
                stream.flush()
        except OSError as error:
            raise OutputError(f"cannot pass the audio on: {error.strerror}") from None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as error:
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


def lacks(kind: str, subtype: str, rate: int, channels: int) -> str | None:
    """What WAV, FLAC or MP3 cannot hold of this."""
    if kind == "FLAC":
        return _flac_lacks(subtype, rate, channels)
    return _mp3_lacks(rate, channels) if kind == "MP3" else None


def _flac_lacks(subtype: str, rate: int, channels: int) -> str | None:
    if subtype not in ("PCM_16", "PCM_24"):
        return "32-bit or float samples"
    if channels > 8:
        return "more than 8 channels"
    return f"a rate of {rate} Hz" if rate > 65535 and rate % 10 else None


def _mp3_lacks(rate: int, channels: int) -> str | None:
    if channels > 2:
        return "more than 2 channels"
    return None if rate in _MP3_RATES else f"a rate of {rate} Hz"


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

    def close(self) -> None:
        self.file.close()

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


class _Encoded:
    """FLAC or MP3, through libsndfile. An MP3's first frame tells a decoder what to trim, so timing and length hold."""

    def __init__(self, writer: Writer, kind: str) -> None:
        import soundfile

        self.path, self.width, options = writer.path, _WIDTHS.get(writer.subtype), _MP3_QUALITY if kind == "MP3" else {}
        self.failures = soundfile.SoundFileError, AssertionError  # the second is soundfile's word for a short write
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0), 0o666)
        try:
            self.file = soundfile.SoundFile(
                descriptor, "w", writer.rate, writer.channels, writer.subtype, format=kind, **options
            )
        except soundfile.SoundFileError:
            raise InputError("no header") from None

    def write(self, block: Array) -> None:
        with suppress(*self.failures):  # `finish` will find what is missing
            if self.width:
                data = _rounded(block, self.width)
                self.file.write(data << 8 * (data.itemsize - self.width))
            else:
                self.file.write(block.T.astype(np.float32, order="C"))

    def close(self) -> None:
        with suppress(*self.failures):
            self.file.close()

    def finish(self, length: int) -> None:
        """libsndfile does not report a write that fails while it closes, so look at what arrived."""
        self.close()
        if length:
            with open_audio(self.path) as written:
                if written.length != length or written.warnings:
                    raise InputError("cut short")
