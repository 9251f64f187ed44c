"""The audio streams in a container: which of them make the recording, and when it begins and ends."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from bsscli.audio.containers import Extent
from bsscli.audio.frames import after_tags
from bsscli.audio.kinds import CHUNKED, MP4, OGG, Kind, next_start
from bsscli.audio.packets import CODEC_DELAY, Reader
from bsscli.audio.sound import CUT_SHORT, DAMAGED, UNDECODABLE, UNFINISHED, Sound, side_by_side
from bsscli.audio.spans import Scratch, Span
from bsscli.audio.track import Track
from bsscli.errors import InputError

# Nothing but the bytes at hand is read: no playlist is a known kind, and a reference to another file finds no protocol.
_SEALED = {"protocol_whitelist": "none"}
_BY_INDEX = {"AVI": {"fflags": "+sortdts"}}  # its packets have no stamps, so only its index shows that one is lost
_LONGEST_LOST_START = 35  # seconds, a whole cluster of WebM; a stream that starts later was cut out of a longer one
_TRAILER = 1024  # bytes that may follow the last packet
_BROADCAST = "mpeg", "mpegts"  # their clocks start anywhere, and their ends may be stuffing


def decode_container(file: Span, kind: Kind, reach: Extent, scratch: Scratch) -> Sound:
    file = file.part(0, reach.size)
    view = scratch.copy(file, reach.patches).part(0) if reach.patches else file
    # FFmpeg calls back to read, and an interrupt raised there would be lost. Only the main thread gets interrupts.
    with ThreadPoolExecutor(1) as pool, closing(view):
        return pool.submit(_decode, view, kind, reach, scratch).result()


def _decode(file: Span, kind: Kind, reach: Extent, scratch: Scratch) -> Sound:
    try:
        container = av.open(file, "r", kind.demuxer, container_options=_SEALED | _BY_INDEX.get(kind.name, {}))
    except av.FFmpegError:
        raise InputError(DAMAGED) from None
    with container:
        readers = {s.index: Reader(s, file, kind, scratch, n) for n, s in enumerate(_chosen(container))}
        indexed = kind is MP4 and reach.last_data is None  # each stream announces its length; video need not be read
        for stream in container.streams:
            stream.discard = Discard.all if indexed and stream.index not in readers else Discard.default
        read_to, lasts = _demux(container, file, readers)
        end = file.size if kind in (OGG, MP4) or kind.name in CHUNKED else next_start(file, read_to)
        if not (heard := [reader for reader in readers.values() if len(reader.track)]):
            raise InputError(UNDECODABLE)
        origin, is_lost = _origin(container, kind, [reader.track for reader in heard])
        sounds = [reader.sound(origin, is_lost) for reader in heard]
        signal = side_by_side([sound.signal for sound in sounds])
        warnings = [warning for sound in sounds for warning in sound.warnings]
        if others := [s for s in container.streams.audio if s not in [reader.stream for reader in heard]]:
            warnings.append(f"using {_described([r.stream for r in heard])}, and passing over {_described(others)}")
        if reach.warning:
            warnings = [warning for warning in warnings if warning != CUT_SHORT] + [reach.warning]
        elif not indexed and kind.name not in CHUNKED:
            unread = 0 if kind is OGG else (reach.last_data or end) - after_tags(file, read_to)
            warnings += _shortfall(container, kind, unread, end, lasts)
    return replace(
        max(sounds, key=lambda sound: sound.bits or 0),
        signal=signal,
        end=end,
        warnings=warnings,
        holes=sorted({hole for sound in sounds for hole in sound.holes}),
        forms=[form for sound in sounds for form in sound.forms],
    )


def _chosen(container: InputContainer) -> list[av.AudioStream]:
    """The stream that a player would take, and those like it: a camera's microphones, or a call's two sides.

    Another codec or language, or a surround track, is another version of the same sound.
    """
    if not container.streams.audio:
        raise InputError("there is no sound in this file, only video" if container.streams.video else DAMAGED)
    if not (usable := [stream for stream in container.streams.audio if stream.codec_context]):
        raise InputError("its audio codec is unknown, or its header is damaged; export it as WAV, FLAC or AAC")
    main = max(usable, key=lambda stream: Disposition.default in stream.disposition)
    kinds = dict[object, list[av.AudioStream]]()
    for stream in usable:
        if len({stream.language, main.language} - {None, "und"}) < 2:
            codec = stream.codec_context.codec.canonical_name
            key = stream.index if stream.codec_context.channels > 2 else "pcm" if codec.startswith("pcm") else codec
            kinds.setdefault(key, []).append(stream)
    several = [kind for kind in kinds.values() if sum(stream.codec_context.channels for stream in kind) > 1]
    return max(several or kinds.values(), key=lambda kind: main in kind)


def _described(streams: Sequence[av.AudioStream]) -> str:
    numbers = [str(stream.container.streams.audio.index(stream) + 1) for stream in streams]
    return f"audio stream{'s' * (len(numbers) > 1)} {', '.join(numbers)}"


def _demux(container: InputContainer, file: Span, readers: dict[int, Reader]) -> tuple[int, float]:
    """Hand each packet to its reader. Gives the last byte and the latest second that any stream reached."""
    read_to, lasts, largest, stopped = 0, 0.0, 0, -1
    while stopped < (stopped := file.tell()):  # FFmpeg gives up within a large hole, but goes on if asked again
        with suppress(av.FFmpegError):
            for packet in container.demux():
                if packet.size:
                    # FLAC's last packet takes with it whatever follows.
                    size = min(packet.size, 2 * largest) if container.format.name == "flac" else packet.size
                    read_to, largest = max(read_to, (packet.pos or 0) + size), max(largest, packet.size)
                    if packet.pts is not None:
                        lasts = max(lasts, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
                    if reader := readers.get(packet.stream_index):
                        reader.take(packet)
            break
    for reader in readers.values():
        reader.finish()
    return min(read_to, file.size), lasts


def _shortfall(container: InputContainer, kind: Kind, unread: int, size: int, lasts: float) -> list[str]:
    """A warning if the file announces more seconds than it `lasts`, or ends in too many bytes that gave nothing."""
    announced = container.duration if container.duration_estimation_method == "stream" and kind is not MP4 else None
    allowed = size // 8 if announced or kind.demuxer in _BROADCAST else 0  # for an index, tags or stuffing
    if unread > allowed + _TRAILER or lasts < (announced or 0) / av.time_base - CODEC_DELAY:
        return [CUT_SHORT]
    # FLAC and ASF always announce a length. FFmpeg withholds ASF's where the file is too small for it.
    return [] if announced else {"FLAC": [UNFINISHED], "ASF": [CUT_SHORT]}.get(kind.name, [])


def _origin(container: InputContainer, kind: Kind, tracks: list[Track]) -> tuple[float, bool]:
    """The time at which the recording begins, and whether sound that starts later has been lost."""
    first, failed = min(track.start for track in tracks), any(0 in track.failures for track in tracks)
    films = [s for s in container.streams.video if Disposition.attached_pic not in s.disposition]
    if starts := [s.start_time * float(s.time_base) for s in films if s.start_time is not None]:
        return min(first, *starts), failed  # so that the tracks line up with the picture
    is_lost = kind.demuxer not in _BROADCAST and (0 if failed else CODEC_DELAY) < first < _LONGEST_LOST_START
    return 0 if is_lost else first, is_lost
