"""The one reader. Errors give cause and remedy; `with naming(path):` around the work adds the file's name."""

import errno
import logging
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bsscli.arrays import Array
from bsscli.audio.chunks import locate
from bsscli.audio.containers import Extent, extent, flac_is_intact
from bsscli.audio.frames import next_frames
from bsscli.audio.kinds import AU, CHUNKED, FLAC, FRAMES, KINDS, Kind, begins, identify, next_start
from bsscli.audio.pcm import wave_samples
from bsscli.audio.recording import PathLike, Recording, display_name, naming
from bsscli.audio.sound import UNFINISHED, Sound, check_form, in_turn
from bsscli.audio.spans import Scratch, Span
from bsscli.audio.stamps import time_reference
from bsscli.errors import InputError

__all__ = ["Recording", "is_audio", "load", "naming", "open_audio"]

_LEAD_IN = 1 << 16  # bytes before the first frame of an MP3 that was recorded from a broadcast, or has lost its start
_MOST_NAMED = 5  # times in one warning
_EMPTY = "the file is empty: it has a header, but no audio"


def open_audio(path: PathLike) -> Recording:
    """Open a file of any format by its content. "-" is standard input."""
    try:
        with Scratch() as scratch:
            file, piped = _seekable(path, scratch)
            recording = _joined(list(_links(file, scratch)), path)
            # The writer of a pipe cannot go back to its header.
            warnings = [warning for warning in recording.warnings if not (piped and warning.endswith(UNFINISHED))]
            return replace(recording, warnings=warnings, close=scratch.pop_all().close)
    except FileNotFoundError:
        raise InputError("no such file; check the name") from None
    except IsADirectoryError:
        raise InputError("this is a folder; give an audio file") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError("there is no room to decode it; set TMPDIR to a folder with more free space") from None
        raise InputError(f"cannot read the file: {error.strerror}") from None


def load(path: PathLike) -> tuple[Array, int]:
    """A whole file as (channel, sample), and its rate. Errors and logged warnings name the file."""
    with naming(path), open_audio(path) as recording:
        for warning in recording.warnings:
            logging.getLogger("bsscli").warning("%s: %s", display_name(path), warning)
        return recording.read(0, recording.length), recording.rate


def is_audio(path: PathLike) -> bool:
    """Whether a file begins as audio or video does. `open_audio` may still refuse it, and will say why."""
    with suppress(OSError), Scratch() as scratch:
        if Path(path).is_file():
            file = _seekable(Path(path), scratch)[0]
            if identify(file)[0] or file.peek(0, 3) == b"ID3":
                return True
            from bsscli.audio.sndfile import knows

            return knows(file)
    return False


def _seekable(path: PathLike, scratch: Scratch) -> tuple[Span, bool]:
    """The file itself or, for a pipe, a temporary copy; and whether it is one."""
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("nothing is piped to standard input; pipe audio in, or give a file")
    source = sys.stdin.buffer if path == "-" else scratch.enter_context(Path(path).open("rb", buffering=0))  # noqa: SIM115
    if path != "-" and source.seekable():
        return Span(source, scratch.lock), False
    return scratch.copy(source), True


def _links(file: Span, scratch: Scratch) -> Iterator[Sound | InputError]:
    """Each of the files that were chained or pasted into this one, or why it cannot be read."""
    if not file.size:
        raise InputError("the file is empty")
    at = 0
    while at < file.size:
        kind, at = identify(file, at)
        try:
            sound = _link(file.part(at), kind, scratch) if kind else _unmarked(file.part(at), scratch)
        except InputError as error:
            yield error
            at = next_start(file, at + 1, KINDS if kind and kind.name in CHUNKED else [kind or FRAMES])
        else:
            yield sound
            at += max(sound.end, 1)
            at = at if identify(file, at)[0] else next_start(file, at)


def _link(file: Span, kind: Kind, scratch: Scratch) -> Sound:
    """A library is imported only when it is needed, which for plain WAV is never."""
    if kind.name in CHUNKED:
        return _chunked(file, kind, scratch)
    if kind is AU:
        return _in_place(file.part(0, next_start(file, 1)), scratch) or _decoded(file, kind, scratch)
    if kind is FLAC and not file.start and flac_is_intact(file) and (sound := _in_place(file, scratch)):
        return sound
    return _decoded(file, kind, scratch)


def _chunked(file: Span, kind: Kind, scratch: Scratch) -> Sound:
    layout = locate(file)
    end, warnings = layout.start + layout.size, [layout.warning] if layout.warning else []
    if layout.dialect.form == b"fmt " and (plain := wave_samples(file, layout)):
        pcm, bits = plain
        check_form(pcm.rate, pcm.channels)
        sound = Sound(pcm, layout.dialect.name, pcm.subtype, bits, end)
    else:
        file = file.part(0, end if layout.warning else next_start(file, end))
        sound = _in_place(file, scratch, layout.patches) or _decoded(file, kind, scratch, layout.patches)
    stamp = time_reference(layout, sound.signal.rate)
    return replace(sound, end=end, warnings=warnings or sound.warnings, time_reference=stamp)


def _unmarked(file: Span, scratch: Scratch) -> Sound:
    """One of libsndfile's rare formats, or MP3 after bytes that are none."""
    from bsscli.audio.sndfile import knows

    if not file.start and knows(file) and (sound := _in_place(file, scratch)):
        return sound
    if (at := next_frames(file, 0, _LEAD_IN)) is None:
        raise InputError("not audio in a known format, or its header is damaged; give an audio or video file")
    sound = _decoded(file.part(at), FRAMES, scratch)
    lost = [] if begins(file, at) else [f"the first {at} bytes are not audio; the recording's start may be missing"]
    return replace(sound, end=at + sound.end, warnings=lost + sound.warnings)


def _in_place(file: Span, scratch: Scratch, patches: dict[int, bytes] | None = None) -> Sound | None:
    from bsscli.audio.sndfile import decode

    return decode(file, scratch, patches)


def _decoded(file: Span, kind: Kind, scratch: Scratch, patches: dict[int, bytes] | None = None) -> Sound:
    from bsscli.audio.packets import decode_frames
    from bsscli.audio.streams import decode_container

    if kind is FRAMES:
        return decode_frames(file, scratch)
    return decode_container(file, kind, Extent(file.size, None, patches) if patches else extent(file, kind), scratch)


def _joined(links: list[Sound | InputError], path: PathLike) -> Recording:
    """With the finest encoding among the links."""
    sounds = [link for link in links if isinstance(link, Sound) and link.signal.length]
    if not sounds:
        raise links[0] if isinstance(links[0], InputError) else InputError(_EMPTY)
    warnings = _warnings(links)
    signal = in_turn([sound.signal for sound in sounds])
    if len(forms := {form for s in sounds for form in s.forms or [(s.signal.rate, s.signal.channels)]}) > 1:
        listed = ", ".join(f"{channels} at {rate} Hz" for rate, channels in sorted(forms))
        warnings.append(f"the channels or the rate change ({listed}); read as {signal.channels} at {signal.rate} Hz")
    finest = max(sounds, key=lambda sound: (sound.subtype in ("FLOAT", "DOUBLE"), sound.bits or 24))
    stamp, first = sounds[0].time_reference, sounds[0].signal
    return Recording(
        signal,
        path,
        finest.format,
        finest.subtype,
        finest.bits,
        is_float=finest.subtype in ("FLOAT", "DOUBLE"),
        time_reference=stamp and stamp * signal.rate // first.rate,
        numbers=list(range(1, signal.channels + 1)),
        warnings=warnings,
        close=lambda: None,
    )


def _warnings(links: list[Sound | InputError]) -> list[str]:
    """Each thing that the links have to say, once, with its times in the whole."""
    starts, holes, time = defaultdict[str, list[str]](list), [], 0.0
    for link in links:
        for said in [f"left out: {link}"] if isinstance(link, InputError) else dict.fromkeys(link.warnings):
            starts[said].append(f"{time:.2f} s")
        if isinstance(link, Sound):
            holes += [f"{time + at:.2f} to {time + at + seconds:.2f} s" for at, seconds in link.holes]
            time += link.signal.length / link.signal.rate
    warnings = [f"the part at {_few(at)}: " * (len(links) > 1) + said for said, at in starts.items()]
    return warnings + [f"audio is damaged or missing from {_few(holes)}; silence fills it"] * bool(holes)


def _few(times: list[str]) -> str:
    return ", ".join(times[:_MOST_NAMED]) + f" and {len(times) - _MOST_NAMED} more" * (len(times) > _MOST_NAMED)
