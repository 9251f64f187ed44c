"""Where the frames of MP3 and of AAC in ADTS lie. They carry no time, so a hole's length comes from their count."""

import re
import struct
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from bsscli.audio.spans import Span

_IN_A_ROW = 4  # frames that must follow each other before their headers are believed
_WINDOW = 1 << 16  # bytes that are searched at once
_SYNC = re.compile(rb"\xff(?=[\xe2-\xe5\xf0-\xf5\xf8-\xfd][^\xf0-\xff])")
_AAC_RATES = 96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350
_KBITS = {  # by whether it is MPEG-1, and the layer (ISO 11172-3, 13818-3)
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    **{(False, layer): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160) for layer in (2, 3)},
}
_DECODER_DELAY = 529  # samples of Layer III, which come on top of the encoder's
_PADDING = 512  # bytes of zeros that may fill a file's last sector


class Form(NamedTuple):
    codec: str
    rate: int
    samples: int  # in a frame


class Run(NamedTuple):
    """Frames of one form, with nothing but tags between them."""

    form: Form
    start: int  # in bytes
    stop: int
    frames: int
    lost: int = 0  # frames before it


class Contents(NamedTuple):
    runs: list[Run]
    skipped: int  # samples at the start that are not sound
    length: int | None  # in samples, where the first frame says so and is right
    whole: bool


def after_tags(file: Span, at: int) -> int:
    """Past any ID3 and APE tags."""
    while len(tag := file.peek(at, 32)) >= 10:
        if re.match(rb"ID3[\2-\4]", tag):
            at += (20 if tag[5] & 0x10 else 10) + sum(byte << 7 * place for place, byte in enumerate(tag[9:5:-1]))
        elif tag.startswith(b"APETAGEX") and len(tag) == 32:
            at += 32 + int.from_bytes(tag[12:16], "little") * (tag[23] >> 5 & 1)  # a header, or the footer alone
        elif tag.startswith(b"TAG"):
            at += 128
        else:
            break
    return min(at, file.size)


def frames(file: Span, at: int) -> Iterator[tuple[int, bytes, Form]]:
    """The place, bytes and form of each frame from `at`, for as long as whole frames of one form follow."""
    first, head = None, file.peek(at, 7)
    while header := _header(head) or _header(file.peek(at := after_tags(file, at), 7)):
        form, size = header
        data = file.peek(at, size + 7)
        if form != (first := first or form) or len(data) < size:
            return
        yield at, data[:size], form
        at, head = at + size, data[size:]


def frames_follow(file: Span, at: int) -> bool:
    sizes = [len(data) for _, (_, data, _) in zip(range(_IN_A_ROW), frames(file, at), strict=False)]
    return len(sizes) == _IN_A_ROW or (len(sizes) > 1 and at + sum(sizes) == file.size)


def next_frames(file: Span, at: int, stop: int) -> int | None:
    """The first place before `stop` where frames follow."""
    for first in range(at, stop, _WINDOW):
        for found in _SYNC.finditer(file.peek(first, _WINDOW + 2)):
            if frames_follow(file, first + found.start()):
                return first + found.start()
    return None


def contents(file: Span) -> Contents:
    """Of a file that begins with a frame."""
    _, first, form = next(frames(file, 0))
    start, announced, delays = _index(first)
    runs = list(_runs(file, start))
    if not runs:
        return Contents([], 0, None, False)
    found = sum(run.frames for run in runs)
    mean = sum(run.stop - run.start for run in runs) / found
    ends = [start, *(run.stop for run in runs)]
    junk = [max(run.start - after_tags(file, end), 0) for run, end in zip(runs, ends, strict=False)]
    lost, whole = [size / mean for size in junk], _only_tags_follow(file, ends[-1])
    if announced and whole and any(junk):  # exact for one hole, even where the bytes were removed or the rate varies
        lost = [size / sum(junk) * max(announced - found, 0) for size in junk]
    runs = [run._replace(lost=round(count)) for run, count in zip(runs, lost, strict=True)]
    total = sum(run.frames + run.lost for run in runs)
    if announced and total <= announced + len(runs):
        # Some encoders count the first frame too, and each hole is rounded. A short tail is a tag of some kind.
        whole = total >= announced - len(runs) * whole and (whole or file.size - ends[-1] < file.size // 8)
    length = announced * form.samples - sum(delays) if delays and total == announced else None
    return Contents(runs, delays[0] + _DECODER_DELAY if delays else 0, length, whole)


def _runs(file: Span, at: int) -> Iterator[Run]:
    start = next_frames(file, after_tags(file, at), file.size)
    while start is not None:
        ((count, (last, data, form)),) = deque(enumerate(frames(file, start), 1), maxlen=1)
        run, start = Run(form, start, last + len(data), count), after_tags(file, last + len(data))
        if not frames_follow(file, start) and (start := next_frames(file, last + 1, file.size)) is not None:
            run = run._replace(stop=last, frames=count - 1)  # damage begins within a frame, whose size may be wrong too
        yield run


def _only_tags_follow(file: Span, at: int) -> bool:
    rest, last = file.peek(after_tags(file, at), _PADDING + 1), file.peek(max(at, file.size - 160), 160)
    return rest == bytes(min(len(rest), _PADDING)) or rest.startswith(b"LYRICSBEGIN") or b"APETAGEX" in last


def _index(frame: bytes) -> tuple[int, int, tuple[int, int] | None]:
    """Where the sound begins, the number of frames or 0, and the samples that the encoder put before and after it."""
    if frame[36:40] == b"VBRI":
        return len(frame), int.from_bytes(frame[50:54]), None
    if not (found := re.match(rb".{6}\0{7,30}(Xing|Info)\0\0\0(.)(....)", frame, re.DOTALL)):
        return 0, 0, None
    flags = found[2][0]
    lame = frame[found.end(2) + sum(size for bit, size in enumerate((4, 4, 100, 4)) if flags >> bit & 1) :]
    delays = divmod(int.from_bytes(lame[21:24]), 1 << 12) if lame.startswith((b"LAME", b"Lav", b"L3.9")) else None
    return len(frame), int.from_bytes(found[3]) * (flags & 1), delays


def _header(head: bytes) -> tuple[Form, int] | None:
    """The form and the size in bytes of the frame that begins with these seven bytes."""
    if len(head) < 7 or not _SYNC.match(head):
        return None
    version, layer = head[1] >> 3 & 3, 4 - (head[1] >> 1 & 3)
    if layer == 4:  # ADTS
        rate, size = head[2] >> 2 & 15, struct.unpack_from(">I", head, 2)[0] >> 5 & 0x1FFF
        return (Form("aac", _AAC_RATES[rate], 1024), size) if rate < len(_AAC_RATES) and size > 7 else None
    if not head[2] >> 4 or (rate := head[2] >> 2 & 3) == 3:
        return None
    rate, samples = (44100, 48000, 32000)[rate] >> (2, 0, 1, 0)[version], 1152 if version == 3 or layer == 2 else 576
    size = samples * 125 * _KBITS[version == 3, layer][(head[2] >> 4) - 1] // rate + (head[2] >> 1 & 1)
    return Form(f"mp{layer}float", rate, samples), size
