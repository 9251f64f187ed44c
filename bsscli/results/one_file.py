"""A result as one audio file or stream, with a channel for each source."""

from contextlib import ExitStack
from dataclasses import replace
from typing import IO

from bsscli.audio.read import open_audio
from bsscli.audio.recording import Recording
from bsscli.audio.write import lacks
from bsscli.dsp.signal import Signal, pieces
from bsscli.errors import OutputError
from bsscli.pipeline.bleed import Less
from bsscli.pipeline.report import Report
from bsscli.pipeline.run import Progress
from bsscli.pipeline.settings import Settings
from bsscli.repair.views import Stacked
from bsscli.results.encoding import Encoding
from bsscli.results.write import drafted

_FULL_SCALE = 1 - 2**-15  # the largest sample of 16 bits


def write_one_file(
    recording: Recording, settings: Settings, stream: IO[bytes], name: str, encoding: Encoding, progress: Progress
) -> Report:
    """The format is the one asked for or none, since its name is not ours to change."""
    if compressed := encoding.flac or encoding.mp3:
        encoding = replace(encoding, bits=min(encoding.bits or 24, 24), is_float=False)
    width = recording.channels if settings.mic == "all" else 1
    _check(encoding, recording.rate, recording.channels if settings.per_mic else width * (settings.bounds or [1])[0])
    with drafted(recording, settings, None, None, progress) as drafts, ExitStack() as opened:
        outcome, report = drafts.outcome, drafts.outcome.report
        first, *others = (opened.enter_context(open_audio(track.path)) for track in drafts.tracks)
        whole: Signal = Stacked(first, others)
        if bleed := outcome.bleed:
            whole = Less(recording, bleed.on_own_clocks(bleed.unwanted(first)), settings.remainder)
        _check(encoding, whole.rate, whole.channels)
        peak = max(float(abs(piece).max()) for piece in pieces(whole)) if compressed else 0
        writer = encoding.save(stream, whole, _FULL_SCALE / max(peak, _FULL_SCALE))
    notes = [*writer.warnings, *[f"lowered by a factor of {peak:.3g}, or it would clip"] * (peak > 1)]
    report["warnings"] += [f"{name}: {note}" for note in notes]
    for k, source in enumerate(report["sources"]):
        source["channel"] = 1 + (recording.numbers.index(source["mic"]) if bleed else k * width)
        source["subtype"] = writer.subtype
    outcome.named([name] * len(report["sources"]))
    return report


def _check(encoding: Encoding, rate: int, channels: int) -> None:
    kind = "MP3" if encoding.mp3 else "FLAC" if encoding.flac else "WAV"
    if lack := lacks(kind, "PCM_24", rate, channels):
        raise OutputError(f"{kind} cannot hold {lack}; write WAV, or a folder")
