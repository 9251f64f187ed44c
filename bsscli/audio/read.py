"""The one reader. Errors give cause and remedy; `with naming(path):` around the work adds the file's name."""

import logging
import os
import re
import shlex
import shutil
import struct
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import soundfile

from bsscli import limits
from bsscli.arrays import Array
from bsscli.audio.chunks import DAMAGED, UNFINISHED, Layout, dialect_of, locate, peek
from bsscli.audio.codecs import Decoder, decode
from bsscli.audio.pcm import wave_samples
from bsscli.audio.recording import PathLike, Recording, display_name, naming
from bsscli.dsp.signal import Signal
from bsscli.errors import InputError

__all__ = ["Recording", "is_audio", "load", "naming", "open_audio"]

TIME_REFERENCE_AT = 338  # in the bext chunk (EBU Tech 3285)
_HEAD = 512
_MOST_CHANNELS = 1024  # in a file, of which --channels may pick a few; libsndfile's limit too
_FOR_FFMPEG = {
    "M4A, MP4 or QuickTime": rb"....(ftyp(?!hei|mif1|avif|crx )|moov|mdat|wide)",
    "Matroska or WebM": rb"\x1a\x45\xdf\xa3",
    "AAC": rb"\xff[\xf0\xf1\xf8\xf9]|ADIF",
    "WMA or WMV": rb"\x30\x26\xb2\x75",
    "Video": rb"RIFF....AVI |FLV\x01|\0\0\x01[\xb3\xba]|(....)?G[\0\x40].{186,190}G.{187,191}G|\x06\x0e\x2b\x34",
    "This audio codec": rb"wvpk|MAC |TTA1|#!AMR|\x0b\x77|DSD |FRM8|OggS.{24}(.theora|Speex|.FLAC|fishead)",
}
_FOR_LIBSNDFILE = re.compile(rb"fLaC|OggS|ID3[\2-\4]|\.snd|RIF[FX].{0,7}\Z", re.DOTALL)
_NOT_AUDIO = (b"\xff\xfe", b"MATLAB")  # libsndfile takes UTF-16 text for MPEG, and any matrix for samples


def open_audio(path: PathLike) -> Recording:
    """Open a file of any format by its content. "-" is standard input."""
    try:
        with ExitStack() as stack:
            file, piped = _seekable(path, stack)
            recording = _recognise(file, path, stack)
            if not recording.length:
                raise InputError("the file is empty: it has a header, but no audio")
            # The writer of a pipe cannot go back to its header.
            warnings = [warning for warning in recording.warnings if not (piped and warning == UNFINISHED)]
            return replace(recording, warnings=warnings, close=stack.pop_all().close)
    except FileNotFoundError:
        raise InputError("no such file; check the name") from None
    except IsADirectoryError:
        raise InputError("this is a folder; give an audio file") from None
    except soundfile.SoundFileError:
        raise InputError(DAMAGED) from None
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None


def load(path: PathLike) -> tuple[Array, int]:
    """A whole file as (channel, sample), and its rate. Errors and logged warnings name the file."""
    with naming(path), open_audio(path) as recording:
        for warning in recording.warnings:
            logging.getLogger("bsscli").warning("%s: %s", display_name(path), warning)
        return recording.read(0, recording.length), recording.rate


def is_audio(path: PathLike) -> bool:
    """Whether a file begins as audio or video does. `open_audio` may still refuse it, and will say why."""
    with suppress(OSError, soundfile.SoundFileError):
        if Path(path).is_file():
            with Path(path).open("rb", buffering=0) as file:
                head = file.read(_HEAD)
                if dialect_of(head) or _FOR_LIBSNDFILE.match(head) or _foreign(head):
                    return True
                if not head.startswith(_NOT_AUDIO):
                    Decoder(file).close()
                    return True
    return False


def _seekable(path: PathLike, stack: ExitStack) -> tuple[IO[bytes], bool]:
    """The file itself or, for a pipe, a temporary copy; and whether it is one."""
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("nothing is piped to standard input; pipe audio in, or give a file")
    source = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb", buffering=0))  # noqa: SIM115
    if path != "-" and source.seekable():
        return source, False
    return _copy(source, stack), True


def _copy(source: IO[bytes], stack: ExitStack) -> IO[bytes]:
    copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    return copy


def _recognise(file: IO[bytes], path: PathLike, stack: ExitStack) -> Recording:
    if not (head := peek(file, 0, _HEAD)):
        raise InputError("the file is empty")
    if kind := _foreign(head):
        raise InputError(f"{kind} is not a format that bsscli reads; convert it first: {_ffmpeg(path)}")
    layout = locate(file, *found) if (found := dialect_of(head)) else None
    warning = layout.warning if layout else None
    signal: Signal
    bits: int | None
    if layout and layout.dialect.form == b"fmt " and (plain := wave_samples(file, layout)):
        signal, bits = plain
        container, subtype = layout.dialect.name, plain[0].subtype
        _check(signal.rate, signal.channels)
    else:
        file = _mended(file, layout, stack) if layout and warning else file
        decoder = stack.enter_context(_decoder(file, head, path))
        _check(decoder.samplerate, decoder.channels)
        signal, short = decode(file, decoder, stack)
        container, subtype, bits, warning = decoder.format, decoder.subtype, decoder.bits, warning or short
    is_float, numbers = subtype in ("FLOAT", "DOUBLE"), list(range(1, signal.channels + 1))
    stamp, warnings = _time_reference(layout) if layout else None, [warning] if warning else []
    return Recording(signal, path, container, subtype, bits, is_float, stamp, numbers, warnings, stack.close)


def _decoder(file: IO[bytes], head: bytes, path: PathLike) -> Decoder:
    with suppress(soundfile.SoundFileError):
        if not head.startswith(_NOT_AUDIO):
            return Decoder(file)
    if dialect_of(head) or _FOR_LIBSNDFILE.match(head):
        raise InputError(f"the header is damaged, or the audio codec is unknown; try converting it: {_ffmpeg(path)}")
    raise InputError("not audio in a known format; give a WAV, FLAC, AIFF, CAF, Ogg or MP3 file")


def _mended(file: IO[bytes], layout: Layout, stack: ExitStack) -> IO[bytes]:
    """A temporary copy whose audio chunk has its true size, because libsndfile believes the header."""
    file.seek(0)
    copy, size = _copy(file, stack), struct.Struct(layout.dialect.size)
    copy.truncate(layout.start + layout.size)
    copy.seek(layout.start - size.size)
    copy.write(size.pack(min(layout.size + layout.dialect.counted, 256**size.size - 1)))
    return copy


def _check(rate: int, channels: int) -> None:
    if not rate or channels > _MOST_CHANNELS:
        raise InputError(DAMAGED)
    if not limits.MIN_RATE <= rate <= limits.MAX_RATE:
        raise InputError(
            f"the sample rate of {rate} Hz is outside the limits of {limits.MIN_RATE} to {limits.MAX_RATE} Hz; "
            "resample the file"
        )


def _time_reference(layout: Layout) -> int | None:
    field = layout.chunks.get(b"bext", b"")[TIME_REFERENCE_AT : TIME_REFERENCE_AT + 8]
    return struct.unpack(layout.dialect.size[0] + "Q", field)[0] if len(field) == 8 else None


def _foreign(head: bytes) -> str | None:
    return next((kind for kind, magic in _FOR_FFMPEG.items() if re.match(magic, head, re.DOTALL)), None)


def _ffmpeg(path: PathLike) -> str:
    """The command that converts a file, quoted for a shell, with names that ffmpeg takes for no option or protocol."""
    name = "INPUT" if path == "-" else os.fspath(path)
    target = Path(name).with_suffix(".converted.wav" if name.lower().endswith(".wav") else ".wav")
    source, result = (shlex.quote(re.sub(r"^(?=-|[^/]{2,}:)", "./", str(part))) for part in (name, target))
    return f"ffmpeg -i {source} -vn -c:a pcm_f32le -rf64 auto {result}"
