"""What report.json holds. The keys that need not be there are those that only a result on disk has, or an option."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any, NotRequired, TypedDict

import numpy as np

import bsscli
from bsscli.analysis.recording import Analysis
from bsscli.analysis.turns import Span
from bsscli.arrays import decibels, unit
from bsscli.audio.documents import FORMAT
from bsscli.audio.rttm import Turn
from bsscli.pipeline.confidence import Judge, Verdict
from bsscli.pipeline.microphones import Microphones
from bsscli.pipeline.settings import Settings
from bsscli.recipes.auto import Choice
from bsscli.repair.recording import Repaired


class Source(Verdict):
    file: str
    mic: int
    level_db: float
    active_seconds: float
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
    why: list[str]
    warnings: list[str]
    mixing_matrix: NotRequired[list[list[float]]]
    sources: list[Source]
    timing: dict[str, float]
    residual: NotRequired[dict[str, str]]
    scores: NotRequired[dict[str, float | None]]


@dataclass(frozen=True)
class Outcome:
    report: Report
    order: list[int]  # source k of the report is row order[k] of the blocks; only the last block settles it
    spans: list[list[Span]]  # of each source of the report

    def named(self, files: Sequence[str]) -> list[Turn]:
        """Put the sources' files in the report, and each doubt among its warnings. Gives the turns, by those names."""
        for source, file in zip(self.report["sources"], files, strict=True):
            source["file"] = file
            if source["doubt"]:
                self.report["warnings"].append(f"{file}: {source['doubt']}")
        turns = [Turn(PurePath(file).stem, *span) for file, own in zip(files, self.spans, strict=True) for span in own]
        return sorted(turns, key=lambda turn: (turn.start, turn.speaker))


def outcome(
    settings: Settings,
    recording: Repaired,
    analysis: Analysis,
    choice: Choice,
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
        why=[*choice.why, *choice.notes.why, *roomless, *analysis.why],
        warnings=[*recording.warnings, *choice.warnings],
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
    return Outcome(report, order, [spans[k] for k in order])
