"""How far a compressed file reaches and whether it is whole, where FFmpeg does not tell."""

import re
import struct
import zlib
from typing import NamedTuple

import numpy as np

from bsscli.audio.kinds import FLAC, KINDS, MP4, OGG, Kind, begins, next_start
from bsscli.audio.sound import CUT_SHORT, UNFINISHED
from bsscli.audio.spans import Span
from bsscli.errors import InputError

_LARGEST_PAGE = 27 + 255 + 255 * 255  # bytes, in Ogg
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_PERIOD = 32767  # x to this power is 1, modulo the polynomial of FLAC's CRC-16
_FRAGMENT = Kind("", "", rb"\0...moof", rb"\0...moof\0\0\0\x10mfhd", (b"moo",))
_NO_INDEX = (
    "the index of this MP4 or MOV file is missing, because it was cut short or its recording was broken off; "
    "copy it again, or rebuild the index with a recovery tool such as untrunc"
)


class Extent(NamedTuple):
    size: int  # in bytes, up to where another file was pasted on
    warning: str | None = None
    patches: dict[int, bytes] | None = None  # without which FFmpeg would stop at the damage
    last_data: int | None = None  # the end of the last fragment, in a file that announces only what has been read


def extent(file: Span, kind: Kind) -> Extent:
    """A container may hold the headers of other kinds, so only its own kind is looked for in it."""
    if kind is MP4:
        return _boxes(file)
    if kind is OGG:
        return _pages(file)
    if kind is FLAC:
        return Extent(next_start(file, _flac_frames(file)))
    size = next_start(file, 1, KINDS if kind.name == "AC3" else [kind])
    return Extent(size, CUT_SHORT if kind.name == "MATROSKA" and _segment_end(file) > size else None)


def flac_is_intact(file: Span) -> bool:
    """Each frame ends with its CRC, so all of them together leave no remainder. That is checked at the disk's speed."""
    folded = np.zeros(_PERIOD, np.uint8)
    for at in range(_flac_frames(file), file.size, 8 * _PERIOD):
        data = file.peek(at, 8 * _PERIOD).ljust(8 * _PERIOD, b"\0")
        folded ^= np.bitwise_xor.reduce(np.frombuffer(data, np.uint8).reshape(8, -1))
    rest = int.from_bytes(folded.tobytes())
    if rest.bit_count() % 2:  # the polynomial is (x + 1)(x^15 + x + 1)
        return False
    while (bits := rest.bit_length()) > 15:  # x^(15 n) is x^n + 1 where n is a power of two
        n = 1 << ((bits - 1) // 15).bit_length() - 1
        high = rest >> 15 * n
        rest ^= high << 15 * n ^ high << n ^ high
    return not rest


def _flac_frames(file: Span) -> int:
    """Where they begin, after the blocks of metadata."""
    at = 4
    while len(block := file.peek(at, 4)) == 4 and any(block):
        at += 4 + int.from_bytes(block[1:])
        if block[0] & 0x80:
            break
    return at


def _segment_end(file: Span) -> int:
    """Where Matroska says that it ends; 0 if it was streamed. A size's leading zeros count its further bytes."""
    head = file.peek(0, 128)
    at = head.find(b"\x18\x53\x80\x67") + 4
    width = 9 - int.from_bytes(head[at : at + 1]).bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(head[at : at + width]) & unknown
    return at + width + size if at > 3 and size < unknown else 0


def _pages(file: Span) -> Extent:
    """A link of an Ogg chain opens with a page for each of its streams, and ends with a page that says so."""
    opened = re.search(rb"OggS\0[\0\1\4\5]", file.peek(0, _LARGEST_PAGE))
    size = next_start(file, opened.start() if opened else 1, [OGG])
    while (found := file.peek(first := max(size - _LARGEST_PAGE, 0), size - first).rfind(b"OggS\0")) < 0 < first:
        size = first + 4  # what follows is searched for other kinds
    page = file.peek(first + found, _LARGEST_PAGE)
    if len(page) < 27:
        return Extent(size, CUT_SHORT)
    page = page[: 27 + page[26] + sum(page[27 : 27 + page[26]])]
    crc = zlib.crc32((page[:22] + bytes(4) + page[26:]).translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    if crc.to_bytes(4).translate(_MIRRORED) != page[22:26]:
        return Extent(first + found + 1, CUT_SHORT)
    end = first + found + len(page)
    return Extent(end, None if page[5] & 4 else UNFINISHED if end == size else CUT_SHORT)


def _boxes(file: Span) -> Extent:
    at, before, tags, patches, last_data = 0, 0, list[bytes](), {}, 0
    warning = None
    while at < file.size and not (at and begins(file, at)):
        size, tag, large = struct.unpack(">I4sQ", file.peek(at, 16).ljust(16, b"\0"))
        size = large if size == 1 else size or file.size - at
        sound = size >= 8 and re.fullmatch(rb"[\w \xa9]{4}", tag)
        if sound and at + size <= file.size:
            before, at = at, at + size
            last_data = at if tag == b"mdat" else last_data
            tags.append(tag)
            continue
        end = next_start(file, before + 8)  # a box that was cut reaches into the file pasted after it
        lost = before if tags[-1:] == [b"moof"] else at
        if b"moov" in tags and lost + 8 <= (resumed := next_start(file.part(0, end), at, [_FRAGMENT])) < end:
            patches[lost], before, at = struct.pack(">I4s", min(resumed - lost, 0xFFFFFFFF), b"free"), resumed, resumed
            tags.append(b"free")
            continue
        tags.append(tag)
        at = last_data = end
        warning = CUT_SHORT if b"moof" in tags and tag in (b"moof", b"mdat") else None
        break
    if b"moov" not in tags:
        raise InputError(_NO_INDEX)
    return Extent(at, warning, patches, last_data if b"moof" in tags else None)
