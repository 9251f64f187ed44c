"""A case's scores as JSON values: one *result*, with a row for each reference."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from bsscli import limits
from bsscli.arrays import Array
from bsscli.audio.documents import document
from bsscli.audio.read import naming
from bsscli.dsp.signal import Signal
from bsscli.errors import InputError
from bsscli.pipeline.report import Report
from bsscli.scoring.inputs import Opened, Separation, mixing_matrix, opened
from bsscli.scoring.layout import Case, truth_for
from bsscli.scoring.metrics.measures import mixing_error, ratio_db
from bsscli.scoring.metrics.scorer import MEASURES, Options, Scores, score

Result = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """`Options` as the command line has them: times in seconds, and the microphone from 1."""

    engine: str = "bsscli"
    filter_length: int = 512
    window: float | None = None
    hop: float | None = None
    mic: int | None = None

    def __post_init__(self) -> None:
        self.at(limits.MAX_RATE)  # checks them before any file is opened

    def at(self, rate: int) -> Options:
        window, hop = (None if time is None else round(time * rate) for time in (self.window, self.hop))
        return Options(window, hop, self.filter_length, self.engine)


def evaluate_case(case: Case, settings: Settings) -> Result:
    """A case that cannot be scored gives a result with an error and no rows, so that it does not stop a tree."""
    result = {"name": case.name, "references": str(case.truth.home), "estimates": str(case.estimates), "error": None}
    try:
        with opened(case, settings.mic) as files:
            return result | _scores(case, files, settings)
    except InputError as error:
        return result | {"error": str(error), "sources": [], "mean": {}, "warnings": []}


def reference_files(references: Path, place: PurePath) -> list[Path]:
    """What the scores of the result at `place` depend on."""
    return truth_for(references, place).files


def add_scores(report: Report, folder: Path, recording: Signal, references: Path, place: PurePath) -> None:
    """Score the sources just written to `folder`, into their report. `place` is the result's in a tree."""
    case = Case(place.as_posix(), truth_for(references, place), folder)
    with opened(case, None, Separation.of(report), recording) as files:
        result = _scores(case, files, Settings())
    rows = {row["estimate"]: row for row in result["sources"]}
    for source in report["sources"]:
        if row := rows.get(source["file"]):
            source["scores"] = {name: value for name, value in row.items() if name not in ("estimate", "mic")}
    report["scores"] = result["mean"] | {"mixing_error": result["mixing_error"]}
    report["warnings"] += result["warnings"]


def mean(rows: Iterable[dict[str, Any]]) -> dict[str, float | None]:
    """Of the rows that have a figure. NMSE is averaged before taking dB, as Wang and Ohtsuki's eq. 29 has it."""
    rows = list(rows)
    columns = {name: np.array([row[name] for row in rows if row.get(name) is not None]) for name in MEASURES}
    return {
        name: _figure(ratio_db(np.mean(10 ** (values / 10)), 1) if name == "nmse" else values.mean())
        for name, values in columns.items()
        if len(values)
    }


def _scores(case: Case, files: Opened, settings: Settings) -> Result:
    with naming(case.truth.home):
        scores = score(files.comparison, settings.at(files.rate))
    rows = [_row(files, scores, k) for k in range(len(scores.pairing))]
    result = {
        "rate": files.rate,
        "samples": files.comparison.length,
        "sources": rows,
        "mean": mean(rows),
        "mixing_error": _mixing_error(case.truth.scene, files.separation),
        "warnings": scores.warnings,
    }
    if windows := scores.windows:
        result["windows"] = {"seconds": windows.length / files.rate, "starts": (windows.starts / files.rate).tolist()}
    return result


def _row(files: Opened, scores: Scores, k: int) -> dict[str, Any]:
    estimate = int(scores.pairing[k])
    row: dict[str, Any] = {
        "reference": files.comparison.references[k].name,
        "estimate": files.comparison.estimates[estimate].name if estimate >= 0 else None,
        "mic": files.number(estimate) if estimate >= 0 else None,
        **{name: _figure(values[k]) for name, values in scores.by_name().items()},
        "delay": int(scores.delay[k]),
    }
    if scores.windows:
        row["windows"] = {name: list(map(_figure, values[k])) for name, values in scores.windows.by_name().items()}
    return row


def _figure(value: Array | float) -> float | None:
    return None if np.isnan(value) else round(float(value), 6)


def _mixing_error(scene: Path | None, separation: Separation | None) -> float | None:
    if not (scene and separation and separation.mixing is not None):
        return None
    with document(scene, "scene") as description:
        if (true := mixing_matrix(description)) is None:
            return None
        rows = [channel - 1 for channel in separation.channels if channel <= len(true)]
        return _figure(mixing_error(true[rows], separation.mixing))
