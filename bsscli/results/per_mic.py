"""Each of the user's tracks or channels back under its name, on its own samples, without what does not belong to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bsscli.audio.read import open_audio
from bsscli.audio.recording import display_name, naming
from bsscli.audio.resample import resampled
from bsscli.dsp.signal import Picked, Signal, Window
from bsscli.errors import InputError
from bsscli.pipeline.bleed import Bleed, Less
from bsscli.pipeline.report import Report
from bsscli.pipeline.speakers import distinct
from bsscli.repair.parts import Assembled, Part
from bsscli.results.encoding import Encoding

_OVERHANG_SECONDS = 0.02  # a track may stand out of the recording by less, where tracks were lined up
_STEM_BYTES = 240


@dataclass(frozen=True)
class _Track:
    stem: str
    rows: list[int]  # among the recording's channels
    part: Part | None = None  # where it is a file of its own


def check_rereadable(recording: Assembled) -> None:
    for part in filter(None, (track.part for track in _tracks(recording))):
        if part.path == "-" or not Path(part.path).is_file():
            with naming(part.path):
                raise InputError("--per-mic reads each of the --tracks twice, which a pipe does not allow; give a file")


def write_microphones(
    recording: Assembled, bleed: Bleed, own: Signal, remainder: float, folder: Path, encoding: Encoding, report: Report
) -> dict[str, Signal]:
    """Write the files, and enter them in the report. Gives their sound on the recording's own time axis, by stem."""
    common = bleed.unwanted(own)
    unwanted, tracks = bleed.on_own_clocks(common), list(_tracks(recording))
    stems = distinct([track.stem for track in tracks], ["residual", "report.mixture"])
    entries = report["microphones"] = []
    for track, stem in zip(tracks, stems, strict=True):
        path, rest, start = folder / f"{stem}.wav", Picked(unwanted, track.rows), 0.0
        numbers = [recording.numbers[row] for row in track.rows]
        if part := track.part:
            first, last = _extent(part, recording)
            start = max(part.start / recording.rate + first / part.rate, 0)
            placed = Window(rest, part.start, part.start + round(part.length * recording.rate / part.rate))
            with naming(part.path), open_audio(part.path) as file:
                whole = Less(
                    Picked(file, [part.numbers.index(n) for n in numbers]), resampled(placed, part.rate), remainder
                )
                writer = _like(part, first, start, recording.rate, encoding).save(path, Window(whole, first, last))
        else:
            writer = encoding.save(path, Less(Picked(recording, track.rows), rest, remainder))
        name = writer.path.name
        entries.append({"file": name, "subtype": writer.subtype, "channels": numbers, "start_seconds": round(start, 6)})
        report["warnings"] += [f"{name}: {warning}" for warning in writer.warnings]
        for source in report["sources"]:
            if source["mic"] in numbers:
                source["file"], source["subtype"] = name, writer.subtype
    cleaned = Less(bleed.recording.recording, common, remainder)
    return {stem: Picked(cleaned, track.rows) for track, stem in zip(tracks, stems, strict=True)}


def _tracks(recording: Assembled) -> Iterator[_Track]:
    if len({frozenset(part.numbers) for part in recording.parts}) == 1:  # one file, or several that were joined
        for row, number in enumerate(recording.numbers):
            yield _Track(f"{_stem(recording.parts[0])}_{number}", [row])
        return
    for part in recording.parts:
        rows = [recording.numbers.index(number) for number in part.numbers if number in recording.numbers]
        if rows and range(*_extent(part, recording)):
            yield _Track(_stem(part), rows, part)


def _stem(part: Part) -> str:
    stem = Path(display_name(part.path)).stem
    while len(stem.encode(errors="surrogateescape")) > _STEM_BYTES:
        stem = stem[:-1]
    return stem


def _extent(part: Part, recording: Assembled) -> tuple[int, int]:
    """The file's samples that lie in the part that was separated."""
    first, last = (round((at - part.start) * part.rate / recording.rate) for at in (0, recording.length))
    slack = _OVERHANG_SECONDS * part.rate
    return first if first > slack else 0, last if last < part.length - slack else part.length


def _like(part: Part, first: int, start: float, rate: int, whole: Encoding) -> Encoding:
    """The file's own encoding. One without a stamp gets that of its place among the tracks."""
    flac = whole.flac or (Path(part.path).suffix.lower() == ".flac" and not whole.mp3)
    own = replace(whole, bits=part.bits, is_float=part.is_float, flac=flac, time_reference=part.time_reference)
    if part.time_reference or flac or whole.mp3:
        return own.later(first, part.rate)
    return own.later(round(((whole.time_reference or 0) / rate + start) * part.rate), part.rate)
