"""Files as phones, cameras and browsers write them."""

import io
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache

import av
import numpy as np
import soxr

from bsscli.audio.read import open_audio
from tests.recordings import encoded, room
from tests.shared import RATE

HIGH = 48_000


@cache
def take(rate=HIGH, channels=2, seconds=4):
    x = soxr.resample(room(channels)[:, : seconds * RATE].T, RATE, rate).T
    x = np.round(x * 2**15) / 2**15  # exact in 16 bits and more
    x.flags.writeable = False
    return x


@dataclass
class Stream:
    x: np.ndarray
    codec: str
    rate: int = HIGH
    start: float = 0  # seconds
    layout: str | None = None
    options: dict = field(default_factory=dict)
    language: str | None = None
    stamp: object = None  # from a packet's true time in seconds to its stamp, or to None if the packet is lost


class _Pipe:
    def __init__(self, file):
        self.write = file.write


def muxed(container, *streams, video=0, cover=False, piped=False, **options):
    """`video` is in seconds."""
    file, packets = io.BytesIO(), []
    with av.open(_Pipe(file) if piped else file, "w", container, container_options=options) as out:
        if video or cover:
            film = out.add_stream("mjpeg" if cover else "mpeg2video", 25, width=32, height=32)
            film.codec_context.pix_fmt = "yuvj420p" if cover else "yuv420p"
            film.disposition = av.stream.Disposition.attached_pic if cover else film.disposition
        added = []
        for s in streams:
            layout = s.layout or {1: "mono", 2: "stereo"}.get(len(s.x), f"{len(s.x)} channels")
            added.append(out.add_stream(s.codec, s.rate, {"strict": "-2"} | s.options, layout=layout))
            if s.codec in ("wavpack", "tta", "alac"):
                added[-1].codec_context.format = "s16" if s.codec == "tta" else "s16p"
            added[-1].codec_context.bit_rate = 384_000 if s.codec in ("ac3", "mp2") else 64_000 * len(s.x)
            added[-1].metadata.update({"language": s.language} if s.language else {})
        for i in range(25 * video or cover):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), i % 256, np.uint8))
            picture.pts = i
            packets += film.encode(picture)
        packets += film.encode() if video or cover else []
        for s, stream in zip(streams, added, strict=True):
            for packet in _packets(s, stream):
                if not s.stamp or (stamp := s.stamp(packet.pts * float(packet.time_base))) is not None:
                    if s.stamp:
                        packet.pts = packet.dts = round(stamp / float(packet.time_base))
                    packets.append(packet)
        out.mux(sorted(packets, key=lambda packet: packet.dts * float(packet.time_base)))
    return file.getvalue()


def _packets(s, stream):
    for at in range(0, s.x.shape[1], 1920):
        block = s.x[:, at : at + 1920].T.astype(np.float32).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(block, "flt", stream.codec_context.layout)
        frame.rate, frame.time_base, frame.pts = s.rate, Fraction(1, s.rate), at + round(s.start * s.rate)
        yield from stream.encode(frame)
    yield from stream.encode()


def _av(container, codec, **options):
    return lambda x: muxed(container, Stream(x, codec), **options)


def _sndfile(subtype, container, **options):
    return lambda x: encoded(x, subtype, container, HIGH, **options)


FORMATS = {
    **{name.lower(): _sndfile("PCM_16", name) for name in ("WAV", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC")},
    "adpcm": _sndfile("MS_ADPCM", "WAV"),
    "caf-alac": _sndfile("ALAC_16", "CAF"),
    "vorbis": _sndfile("VORBIS", "OGG"),
    "mp3-vbr": _sndfile("MPEG_LAYER_III", "MP3", bitrate_mode="VARIABLE", compression_level=0.2),
    "mp3": _av("mp3", "libmp3lame"),
    "mp3-piped": _av("mp3", "libmp3lame", piped=True),
    "mp2": _av("mp2", "mp2"),
    "adts": _av("adts", "aac"),
    "ac3": _av("ac3", "ac3"),
    "wav-piped": _av("wav", "pcm_s24le", piped=True),
    "flac-piped": _av("flac", "flac", piped=True),
    "opus": _av("ogg", "libopus", page_duration="300000"),
    "ogg-flac": _av("ogg", "flac", page_duration="300000"),
    "m4a": _av("ipod", "aac"),
    "m4a-alac": _av("ipod", "alac"),
    "mp4": _av("mp4", "aac", video=4),
    "mp4-opus": _av("mp4", "libopus"),
    "mp4-fragments": _av("mp4", "aac", movflags="delay_moov+default_base_moof", frag_duration="300000", piped=True),
    "mov": _av("mov", "pcm_s24le", video=4),
    "webm": _av("webm", "libopus", cluster_time_limit="300"),
    "webm-piped": _av("webm", "libopus", cluster_time_limit="300", live="1", piped=True),
    "mkv": _av("matroska", "flac", video=4),
    "ts": _av("mpegts", "aac", video=4),
    "mpg": _av("mpeg", "mp2", video=4),
    "avi": _av("avi", "pcm_s16le", video=4),
    "mxf": _av("mxf", "pcm_s24le", video=4),
    "flv": _av("flv", "aac"),
    "wma": _av("asf", "wmav2"),
    "wavpack": _av("wv", "wavpack"),
    "tta": _av("tta", "tta"),
}


@cache
def saved(name):
    return FORMATS[name](take())


def heard(folder, data):
    """The samples, the rate and the warnings as one text."""
    (folder / "take.bin").write_bytes(data)
    with open_audio(folder / "take.bin") as recording:
        return recording.read(0, recording.length), recording.rate, " | ".join(recording.warnings)
