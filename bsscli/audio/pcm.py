"""Interleaved integer and float samples of any width, read straight from a file."""

import struct
import threading
from dataclasses import dataclass, field
from typing import IO, Literal

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.chunks import Layout
from bsscli.audio.sound import DAMAGED
from bsscli.audio.spans import Span
from bsscli.errors import InputError

INTEGER, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE  # WAV's format tags
_PIECE = 1 << 19  # bytes that are decoded at once; they stay in the cache


@dataclass(frozen=True)
class Pcm:
    """A `Signal`. It reads float32, or float64 for samples that float32 cannot hold."""

    file: IO[bytes] | Span
    start: int  # in bytes
    rate: int
    channels: int
    length: int
    slot: int  # the bytes that a sample takes up
    width: int  # the low bytes of a slot that hold it
    is_float: bool
    order: str = "<"
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @staticmethod
    def spooled(file: Span, start: int, rate: int, channels: int, length: int, dtype: np.dtype) -> "Pcm":
        """Samples as numpy wrote them."""
        order = "<" if np.little_endian else ">"
        return Pcm(
            file.part(start), 0, rate, channels, length, dtype.itemsize, dtype.itemsize, dtype.kind == "f", order
        )

    @property
    def subtype(self) -> str:
        if self.is_float:
            return "FLOAT" if self.width == 4 else "DOUBLE"
        return "PCM_U8" if self.width == 1 else f"PCM_{8 * self.width}"

    def read(self, start: int, stop: int) -> Array:
        x = np.empty((self.channels, stop - start), np.float32 if self.width <= 3 + self.is_float else np.float64)
        step = max(1, _PIECE // (self.slot * self.channels))
        for at in range(start, stop, step):
            self._decode(self.raw(at, min(at + step, stop)), x[:, at - start : at - start + step])
        return x

    def raw(self, start: int, stop: int) -> bytes:
        frame = self.slot * self.channels
        try:
            with self._lock:
                self.file.seek(self.start + start * frame)
                data = self.file.read((stop - start) * frame)
        except OSError as error:
            raise InputError(f"cannot read the file: {error.strerror}") from None
        if len(data) < (stop - start) * frame:
            raise InputError("the file shrank while it was read; wait until it is written, and try again")
        return data

    def _decode(self, data: bytes, out: Array) -> None:
        strides = self.slot, self.slot * self.channels
        if self.is_float:
            out[:] = np.ndarray(out.shape, f"{self.order}f{self.width}", data, 0, strides)
        elif self.width == 1:
            out[:] = np.ndarray(out.shape, np.uint8, data, 0, strides) / np.float32(128) - 1
        else:  # view each sample as the top of a machine word, and shift out the neighbour's bytes below it
            word = 1 << (self.width - 1).bit_length()
            first = 8 + (self.width - word if self.order == "<" else self.slot - self.width)
            words = np.ndarray(out.shape, f"{self.order}i{word}", bytes(8) + data + bytes(8), first, strides)
            out[:] = np.right_shift(words, 8 * (word - self.width), order="C")
            out *= 2.0 ** (1 - 8 * self.width)


def wave_samples(file: Span, layout: Layout) -> tuple[Pcm, int] | None:
    """The samples of a WAV file and their bit depth, or None if they are compressed."""
    order, form = layout.dialect.size[0], layout.chunks[b"fmt "]
    if len(form) < 16:
        raise InputError(DAMAGED)
    tag, channels, rate, bytes_a_second, frame, bits = struct.unpack_from(order + "HHIIHH", form)
    if tag == EXTENSIBLE and len(form) >= 28:
        valid, _, tag = struct.unpack_from(order + "HII", form, 18)
        bits = valid if 0 < valid < bits else bits
    if tag not in (INTEGER, FLOAT):
        return None
    least, (slot, odd) = -(-bits // 8), divmod(frame, channels or 1)
    if not channels or not 0 < least <= 8:
        raise InputError(DAMAGED)

    def pcm(slot: int, width: int) -> Pcm:
        length = layout.size // (slot * channels)
        if tag == FLOAT and slot not in (4, 8):
            raise InputError(DAMAGED)
        return Pcm(file.part(0), layout.start, rate, channels, length, slot, width, tag == FLOAT, order)

    # The header gives the size of a frame in three ways: as its alignment, by the bits, and by the bytes a second.
    possible, confirmed = not odd and least <= slot <= 8, bytes_a_second == rate * frame
    if possible and least < slot and tag == INTEGER:
        padding = _padding(pcm(slot, slot), least)
        if padding or confirmed:
            return pcm(slot, least if padding == "above" else slot), bits
    elif possible and (confirmed or least == slot):
        return pcm(slot, slot), 8 * slot if tag == FLOAT else bits
    if bytes_a_second != rate * channels * least:
        raise InputError(DAMAGED)
    return pcm(least, least), bits


def _padding(pcm: Pcm, width: int) -> Literal["below", "above"] | None:
    """Where the whole file has nothing but padding in its slots, beside samples of `width` bytes.

    It belongs below them. ALSA puts zeros or sign bits above.
    """
    below = zeros = signs = True
    step = max(1, _PIECE // (pcm.slot * pcm.channels))
    for at in range(0, pcm.length, step):
        slots = np.frombuffer(pcm.raw(at, min(at + step, pcm.length)), np.uint8).reshape(-1, pcm.slot)
        slots = slots if pcm.order == "<" else slots[:, ::-1]
        below = below and not slots[:, : pcm.slot - width].any()
        zeros = zeros and not slots[:, width:].any()
        signs = signs and bool((slots[:, width:] == (slots[:, width - 1, None] >> 7) * np.uint8(255)).all())
        if not (zeros or signs):
            break
    return "below" if below else "above" if zeros or signs else None
