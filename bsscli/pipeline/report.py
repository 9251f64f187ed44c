"""What report.json holds. The keys that need not be there are those that only a result on disk has, or an option."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any, NotRequired, TypedDict

import numpy as np

import bsscli
from bsscli import limits
from bsscli.analysis.directions import Directions, line_of
from bsscli.analysis.recording import Analysis
from bsscli.analysis.turns import Span
from bsscli.arrays import decibels, unit
from bsscli.audio.documents import FORMAT
from bsscli.audio.rttm import Turn
from bsscli.pipeline import speakers
from bsscli.pipeline.bleed import Bleed
from bsscli.pipeline.confidence import Judge, Verdict
from bsscli.pipeline.microphones import Microphones
from bsscli.pipeline.settings import Settings
from bsscli.pipeline.tracks import Tracks
from bsscli.recipes.auto import Choice
from bsscli.repair.recording import Repaired

_NO_BLEED = (
    "no microphone was found to hold another's source, so only steady noise was lowered; "
    "unless each source has a microphone close to it, leave out --per-mic"
)
_LEARNED = "The learned post-filter ran where speech was in doubt; --set learned=false turns it off."
_MISSED = "a source may be on no track; try -k {}, and --residual keeps what no track holds"


class Source(Verdict):
    file: str
    mic: int
    level_db: float
    active_seconds: float
    speaker: NotRequired[str | None]
    azimuth_degrees: NotRequired[float | None]
    channel: NotRequired[int]
    subtype: NotRequired[str]
    scores: NotRequired[dict[str, Any]]


class Report(TypedDict):
    format: int
    version: str
    input: dict[str, Any]
    method: str
    domain: str
    options: dict[str, Any]
    mic: int | str
    seed: int
    dereverb: bool
    learned: bool
    why: list[str]
    warnings: list[str]
    mixing_matrix: NotRequired[list[list[float]]]
    sources: list[Source]
    timing: dict[str, float]
    residual: NotRequired[dict[str, str]]
    microphones: NotRequired[list[dict[str, Any]]]
    scores: NotRequired[dict[str, float | None]]


@dataclass(frozen=True)
class Outcome:
    report: Report
    order: list[int]  # source k of the report is row order[k] of the blocks; only the last block settles it
    spans: list[list[Span]]  # of each source of the report
    doubts: list[list[str]]  # of each too: warnings, which lack the name of its file
    bleed: Bleed | None

    def named(self, files: Sequence[str]) -> list[Turn]:
        """Put the sources' files in the report, and each doubt among its warnings. Gives the turns, by those names."""
        spans: dict[str, list[Span]] = {}
        for source, file, own, doubts in zip(self.report["sources"], files, self.spans, self.doubts, strict=True):
            source["file"], place = file, f", channel {source['channel']}" if "channel" in source else ""
            self.report["warnings"] += [f"{file}{place}: {doubt}" for doubt in doubts]
            spans.setdefault(PurePath(file).stem, []).extend(own)
        turns = [Turn(stem, *span) for stem, own in spans.items() for span in speakers.united(own)]
        return sorted(turns, key=lambda turn: (turn.start, turn.speaker))


def outcome(
    settings: Settings,
    recording: Repaired,
    analysis: Analysis,
    choice: Choice,
    tracks: Tracks,
    mics: Microphones,
    judge: Judge,
    seconds: float,
) -> Outcome:
    numbers, duration, verdicts = recording.numbers, recording.length / recording.rate, judge.verdicts()
    order = np.lexsort((-judge.energies, np.take(numbers, mics.references))).tolist()
    levels = decibels(judge.energies / recording.length) + 20 * np.log10(recording.gain)
    spans = judge.levels.spans()
    roomless = ["There is no room in this mix, so nothing was dereverberated."] * (
        settings.dereverb and choice.instantaneous
    )
    report = Report(
        format=FORMAT,
        version=bsscli.__version__,
        input={"rate": recording.rate, "channels": numbers, "samples": recording.length, "seconds": duration}
        | recording.facts,
        method=choice.method.name,
        domain=choice.domain,
        options=asdict(choice.options) | choice.notes.options,
        mic=settings.mic if isinstance(settings.mic, str) else numbers[settings.mic],
        seed=settings.seed,
        dereverb=bool(settings.dereverb),
        learned=choice.learned,
        why=[*choice.why, *choice.notes.why, *[_LEARNED] * choice.learned, *roomless],
        warnings=[*recording.warnings, *choice.warnings, *choice.notes.warnings, *tracks.warnings],
        sources=[
            {
                "file": f"source_{number}.wav",
                "mic": numbers[mics.references[k]],
                "level_db": round(float(levels[k]), 2),
                "active_seconds": round(sum((end - start for start, end in spans[k]), 0.0), 3),
                "confidence": verdicts[k]["confidence"],
                "error_db": verdicts[k]["error_db"],
                "kind": verdicts[k]["kind"],
                "doubt": verdicts[k]["doubt"],
            }
            for number, k in enumerate(order, 1)
        ],
        timing={"seconds": round(seconds, 3), "times_real_time": round(duration / seconds, 1)},
    )
    if choice.mixing is not None:
        report["mixing_matrix"] = unit(recording.expansion @ choice.mixing)[:, order].tolist()
    doubts = [[source["doubt"]] if source["doubt"] else [] for source in report["sources"]]
    result = Outcome(report, order, [spans[k] for k in order], doubts, mics.bleed)
    if judge.missed and (tracks.rows >= 0).all() and len(order) < limits.MAX_SOURCES:
        report["warnings"].append(_MISSED.format(len(order) + 1))
    if settings.turns:
        _add_speakers(result, settings.turns)
    if settings.array and mics.directions:
        report["input"]["array"] = [list(position) for position in settings.array]
        _add_directions(result, mics.directions)
    if mics.bleed and not mics.bleed.couplings.any() and len(order) > 1:
        report["warnings"].append(_NO_BLEED)
    return result


def _add_speakers(result: Outcome, turns: Sequence[Turn]) -> None:
    names, sure = speakers.matched(result.spans, turns)
    for k, (source, stem) in enumerate(zip(result.report["sources"], speakers.stems(names), strict=True)):
        source["speaker"], source["file"] = names[k], f"{stem}.wav"
        if names[k] is not None and not sure[k]:
            result.doubts[k].append(f"It may not be {names[k]}, whose given turns do not single it out; listen to it.")


def _add_directions(result: Outcome, directions: Directions) -> None:
    azimuths, warnings = directions.azimuths(), result.report["warnings"]
    for source, k in zip(result.report["sources"], result.order, strict=True):
        source["azimuth_degrees"] = azimuths[k]
    if (line := line_of(directions.positions)) is not None:
        warnings.append(
            f"a linear array cannot tell front from back: azimuths are given from {line % 360:g} to {line + 180:g} "
            "degrees, and each source may be at its mirror image across the array's line"
        )
    if lost := azimuths.count(None):
        warnings.append(
            f"no one direction fits {lost} of {len(azimuths)} sources; unless they move, are overhead or sound from "
            "all round, check the array's positions and their order"
        )
