"""The packets of one stream, decoded by FFmpeg through PyAV."""

from contextlib import suppress
from itertools import islice

import av
from av.codec.context import Flags2

from bsscli.audio.frames import contents, frames
from bsscli.audio.kinds import CHUNKED, FRAMES, KINDS, OGG, TAGGED, Kind, next_start
from bsscli.audio.resample import resampled
from bsscli.audio.sound import CUT_SHORT, DAMAGED, UNDECODABLE, Sound
from bsscli.audio.spans import Scratch, Span
from bsscli.audio.track import Track
from bsscli.dsp.signal import Signal, Window
from bsscli.errors import InputError

CODEC_DELAY = 0.1  # seconds by which a sound file's start and announced length may be off
_ROUNDED_LENGTH = 0.005  # seconds by which that of a lossless stream may be
_MEASURED = "MP4", "AVI", "MXF", "FLAC", "WAVPACK", "TTA"  # each stream announces a length of its own
_UNSTAMPED = "ac3", "eac3", "wav", "w64"  # FFmpeg counts their packets, and takes all the bytes of a hole for one
_OPUS_FRAME = 960  # samples, as a rule
_OPUS_RATES = 8000, 12000, 16000, 24000, 48000
_SUBTYPES = {"mp3": "MPEG_LAYER_III", "mp2": "MPEG_LAYER_II", "pcm_mulaw": "ULAW", "pcm_alaw": "ALAW"}  # libsndfile's


def decode_frames(file: Span, scratch: Scratch) -> Sound:
    """MP3 or AAC without a container. The tags of a broadcast's segments do not begin a new link."""
    file = file.part(0, next_start(file, 1, [kind for kind in KINDS if kind is not TAGGED]))
    held, track, time = contents(file), Track(scratch), 0.0
    for run in held.runs:
        decoder, seconds = av.Codec(run.form.codec).create("audio"), run.form.samples / run.form.rate
        time += run.lost * seconds
        for _, data, _ in islice(frames(file, run.start), run.frames):
            for frame in _decoded(decoder, av.Packet(data), track):
                track.add(frame, time)
            time += seconds
    if not len(track):
        raise InputError(UNDECODABLE)
    placed, form = track.placed(0), held.runs[0].form
    first, length = (round(count * placed.signal.rate / form.rate) for count in (held.skipped, held.length or 0))
    last = min(first + length, placed.signal.length) if length > 0 else placed.signal.length
    holes = [(max(at - held.skipped / form.rate, 0), seconds) for at, seconds in placed.holes]
    warnings = placed.warnings + [CUT_SHORT] * (not held.whole or len(track) in track.failures)
    name, subtype = "AAC" if form.codec == "aac" else FRAMES.name, _encoding(decoder)[0]
    signal = Window(placed.signal, min(first, last), last)
    return Sound(signal, name, subtype, None, file.size, warnings, holes, placed.forms)


class Reader:
    """Turns the packets of one stream into a sound."""

    def __init__(self, stream: av.AudioStream, file: Span, kind: Kind, scratch: Scratch, number: int) -> None:
        self.stream, self._decoder, self._file, self._kind = stream, stream.codec_context, file, kind
        self._decoder.options = {"err_detect": "crccheck+explode"} if self._decoder.codec.lossless else {}
        if kind.name in CHUNKED and self._decoder.name.startswith("pcm"):  # libsndfile found the header at fault
            raise InputError(DAMAGED)
        if kind.name == "CAF" and self._decoder.name == "alac":  # its last frame is short already
            self._decoder.flags2 |= Flags2.skip_manual
        self.track = Track(scratch, number, _encoding(self._decoder)[1])
        self._tick, self._shift, self._size, self._cut = float(stream.time_base), 0.0, 0, False
        self._page, self._stale = (0, -1), False  # Ogg: its place and number, and whether pages are missing before it
        self._waiting = list[av.AudioFrame]()

    def take(self, packet: "av.Packet[av.stream.Stream]") -> None:
        if self._kind is OGG and packet.pos is not None and packet.pos != self._page[0]:
            number = int.from_bytes(self._file.peek(packet.pos + 18, 4), "little")
            self._page, self._stale = (packet.pos, number), number != self._page[1] + 1
            self._release(None if packet.pts is None else packet.pts * self._tick)
        decoded, self._cut = _decoded(self._decoder, packet, self.track), packet.is_corrupt
        if decoded:
            self._size = packet.size
        elif self._size and self._kind.demuxer in _UNSTAMPED:
            self._shift += max(round(packet.size / self._size) - 1, 0) * (packet.duration or 0) * self._tick
        for frame in decoded:
            self._add(frame)

    def finish(self) -> None:
        self._cut |= len(self.track) in self.track.failures
        with suppress(av.FFmpegError):
            for frame in self._decoder.decode(None):
                self._add(frame)
        self._release(self._announced())

    def sound(self, origin: float, is_lost: bool) -> Sound:
        (subtype, bits), announced = _encoding(self._decoder), self._announced()
        placed = self.track.placed(origin, even=subtype == "OPUS")
        signal: Signal = placed.signal
        measured = announced if self._kind.name in _MEASURED else None
        over = signal.length - round((measured - origin) * signal.rate) if measured else 0
        if subtype == "OPUS":
            if 0 < over < _OPUS_FRAME:  # FFmpeg leaves the padding on
                signal = Window(signal, 0, max(signal.length - over, 0))
            recorded = int.from_bytes((self._decoder.extradata or b"")[12:16], "little")  # it always decodes at 48 kHz
            signal = resampled(signal, next((rate for rate in _OPUS_RATES if rate >= recorded > 0), 48000))
        short = -over / placed.signal.rate > (_ROUNDED_LENGTH if bits else CODEC_DELAY)
        warnings = placed.warnings + [CUT_SHORT] * (self._cut or short)
        holes = [hole for hole in placed.holes if hole[0] or is_lost]
        return Sound(signal, self._kind.name, subtype, bits, 0, warnings, holes, placed.forms)

    def _announced(self) -> float | None:
        """The time at which the stream should end."""
        ticks = self.stream.frames if self._kind.name == "AVI" else self.stream.duration  # AVI's header, not its index
        return ((self.stream.start_time or 0) + ticks) * self._tick if ticks else None

    def _add(self, frame: av.AudioFrame) -> None:
        """An Ogg page gives the time of its end, so after a hole a frame's time is known only on the next page."""
        if self._stale:
            self._waiting.append(frame)
        else:
            self.track.add(frame, None if frame.pts is None else frame.pts * self._tick + self._shift)

    def _release(self, end: float | None) -> None:
        before = sum(frame.samples / frame.rate for frame in self._waiting)
        for i, frame in enumerate(self._waiting):
            self.track.add(frame, None if i or end is None else end - before)
        self._waiting.clear()


def _decoded(decoder: av.AudioCodecContext, packet: "av.Packet[av.stream.Stream]", track: Track) -> list[av.AudioFrame]:
    try:
        return decoder.decode(packet)
    except av.FFmpegError:
        track.fail()
        return []


def _encoding(decoder: av.AudioCodecContext) -> tuple[str, int | None]:
    """Its name, and its bits unless it is lossy."""
    name, form = decoder.codec.canonical_name, decoder.format
    if not form or (decoder.codec.lossy and name != "wavpack"):
        return _SUBTYPES.get(name, name.upper()), None
    if form.name.startswith(("flt", "dbl")):
        return "FLOAT" if form.bits == 32 else "DOUBLE", form.bits
    bits = min(decoder.bits_per_raw_sample or form.bits, form.bits)
    return f"{'ALAC' if name == 'alac' else 'PCM'}_{bits}", bits
