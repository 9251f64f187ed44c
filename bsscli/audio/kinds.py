"""What kind of file some bytes begin, and where the next one begins if files were pasted together."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bsscli.audio.frames import after_tags, frames_follow
from bsscli.audio.spans import Span

_HEAD = 640  # bytes in which every kind shows
_FIRST_BLOCK = b"[%b]" % re.escape(bytes(byte for byte in range(256) if byte & 8))  # a flag of WavPack
_WINDOW = 1 << 18  # bytes that are searched at once


class Kind(NamedTuple):
    name: str
    demuxer: str  # FFmpeg's name for it
    magic: bytes  # a pattern for the first bytes
    mark: bytes = b""  # a pattern that sound does not match by chance in terabytes, to find it in mid-file
    keys: tuple[bytes, ...] = ()  # three bytes within the first 40, of which every match of the mark holds one


def _marked(name: str, demuxer: str, magic: bytes, more: bytes, *keys: bytes) -> Kind:
    return Kind(name, demuxer, magic, b"(?:" + magic + b")" + more, keys)


FLAC = _marked("FLAC", "flac", rb"fLaC", rb"[\0\x80]\0\0\x22", b"fLa")
OGG = _marked("OGG", "ogg", rb"OggS", rb"\0\x02\0{8}", b"Ogg")
MP4 = Kind("MP4", "mov", rb"....(ftyp(?!hei|mif1|avif|crx )|moov|mdat|wide)", rb"\0\0\0.ftyp[\w ]{4}", (b"fty",))
AU = _marked("AU", "au", rb"\.snd", rb"\0\0...{4}\0\0\0[\1-\x1b]\0...\0\0\0", b".sn")
# MP3 and AAC without a container. A file begins with a tag, with a frame that holds its length, or with neither.
FRAMES = Kind("MP3", "", rb"(?!)", rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{4}\0{7,30}(Xing|Info)\0\0\0", (b"Xin", b"Inf"))
TAGGED = Kind("MP3", "", rb"(?!)", rb"ID3[\2-\4]\0.[\0-\x7f]{4}", (b"ID3",))
CHUNKED = "WAV", "W64", "AIFF", "CAF"
KINDS = (
    _marked("WAV", "wav", rb"RIF[FX](....WAVE|.{0,7}\Z)|(RF|BW)64....WAVE", rb"(?<=WAVE)", b"WAV"),
    _marked("W64", "w64", rb"riff.{20}wave", b"", b"rif"),
    _marked("AIFF", "aiff", rb"FORM....AIF[FC]", b"", b"AIF"),
    _marked("CAF", "caf", rb"caff", rb"....desc", b"caf"),
    *(AU, FLAC, OGG, MP4, FRAMES, TAGGED),
    _marked("MATROSKA", "matroska", rb"\x1a\x45\xdf\xa3", rb".{1,40}\x42\x82.{1,8}(webm|matroska)", b"\x1a\x45\xdf"),
    _marked("ASF", "asf", rb"\x30\x26\xb2\x75", rb"\x8e\x66\xcf\x11", b"\x30\x26\xb2"),
    _marked("AVI", "avi", rb"RIFF....AVI ", b"", b"AVI"),
    _marked("FLV", "flv", rb"FLV\x01", rb".\0\0\0\x09", b"FLV"),
    _marked("MXF", "mxf", rb"\x06\x0e\x2b\x34", rb"\x02\x05\x01\x01\x0d\x01\x02\x01\x01\x02", b"\x0e\x2b\x34"),
    _marked("WAVPACK", "wv", rb"wvpk", rb".{5}\x04.{6}\0{4}.{5}" + _FIRST_BLOCK, b"wvp"),
    _marked("TTA", "tta", rb"TTA1", rb"\x01\0.\0.\0", b"TTA"),
    _marked("AMR", "amr", rb"#!AMR", rb"(-WB)?\n", b"#!A"),
    Kind("APE", "ape", rb"MAC .[\x0e\x0f]"),
    Kind("DSF", "dsf", rb"DSD \x1c\0"),
    Kind("DFF", "iff", rb"FRM8"),
    Kind("AC3", "ac3", rb"\x0b\x77...[\0-\x57]"),
    Kind("AC3", "eac3", rb"\x0b\x77"),
    Kind("MPEG-PS", "mpeg", rb"\0\0\x01\xba"),
    Kind("MPEG-TS", "mpegts", rb"(G[\0-\x1f\x40-\x5f].{186}){3}|(....G[\0-\x1f\x40-\x5f].{186}){3}"),
)


def identify(file: Span, at: int = 0) -> tuple[Kind | None, int]:
    """The kind of file that begins at `at`, and where it begins once its tags are skipped."""
    head = file.peek(at := after_tags(file, at), _HEAD)
    kind = next((kind for kind in KINDS if re.match(kind.magic, head, re.DOTALL)), None)
    return kind or (FRAMES if frames_follow(file, at) else None), at


def begins(file: Span, at: int) -> bool:
    """Whether another file begins exactly there."""
    head = file.peek(at, _HEAD)
    likely = (kind for kind in KINDS if any(key in head[:40] for key in kind.keys))
    return any(re.match(kind.mark, head, re.DOTALL) for kind in likely)


def next_start(file: Span, at: int, kinds: Sequence[Kind] = KINDS) -> int:
    """Where the first file of these kinds begins from `at` on, or else the end."""
    owners = {key: kind for kind in kinds for key in kind.keys}
    telling = np.zeros(1 << 16, bool)  # a key at an even place shows its first two bytes, at an odd one its last two
    telling[np.frombuffer(b"".join(key[:2] + key[1:] for key in owners), np.uint16)] = True
    for first in range(at, file.size if owners else at, _WINDOW):
        window = file.peek(first, _WINDOW + _HEAD)
        for even in (2 * np.flatnonzero(telling.take(np.frombuffer(window, np.uint16, len(window) // 2)))).tolist():
            for place in even - 1, even:
                if kind := owners.get(window[place : place + 3]):
                    found = re.compile(kind.mark, re.DOTALL).search(window, max(place - 40, 0), place + 80)
                    if found and (kind not in KINDS or identify(file, first + found.start())[0]):
                        return first + found.start()
    return file.size
