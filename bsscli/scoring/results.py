"""A case's scores as JSON values: one *result*, with a row for each reference."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bsscli import limits
from bsscli.arrays import Array
from bsscli.audio.documents import document
from bsscli.audio.read import naming
from bsscli.audio.rttm import TURNS, Turn, read_turns
from bsscli.dsp.signal import Signal
from bsscli.errors import InputError
from bsscli.pipeline.report import Report
from bsscli.scoring.inputs import Opened, Separation, mixing_matrix, opened, unseparated
from bsscli.scoring.layout import Case, Truth
from bsscli.scoring.metrics.der import TurnErrors, der, turn_errors
from bsscli.scoring.metrics.measures import mixing_error, ratio_db
from bsscli.scoring.metrics.scorer import MEASURES, Options, Scores, score

Result = dict[str, Any]
COLLAR = 0.25  # seconds, as in NIST's evaluations


@dataclass(frozen=True)
class Settings:
    """`Options` as the command line has them: times in seconds, and the microphone from 1."""

    engine: str = "bsscli"
    filter_length: int = 512
    window: float | None = None
    hop: float | None = None
    mic: int | None = None
    collar: float = COLLAR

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


def overall(cases: Sequence[Case], results: Sequence[Result], settings: Settings) -> dict[str, float | None]:
    """The mean of a tree. Estimates or turns that only some recordings lack count as left out, and so never help."""
    rows = [row for result in results for row in result["sources"]]
    turns = [result["turns"] for result in results if "turns" in result]
    for case, result in zip(cases, results, strict=True):
        with suppress(InputError):  # the references are at fault, and the result says so
            if turns and "turns" not in result and case.truth.turns:
                true = _turns(case.truth.turns, case)
                turns.append(turn_errors(true, [], settings.collar, (0, max((turn.end for turn in true), default=0))))
            if rows and result["error"]:
                with unseparated(case.truth, settings.mic) as files:
                    rows += _scores(case, files, settings)["sources"]
    return mean(rows) | ({"der": der(turns)} if turns else {})


def add_scores(report: Report, folder: Path, recording: Signal, truth: Truth, name: str) -> None:
    """Score the sources just written to `folder`, into their report. `name` is the result's in a tree."""
    case, separation = Case(name, truth, folder), Separation.of(report)
    with opened(case, None, separation, recording) as files:
        result = _scores(case, files, Settings())
    rows = {row["estimate"]: row for row in result["sources"]}
    for source, estimate in zip(report["sources"], separation.estimates, strict=True):
        if row := rows.get(estimate.name):
            source["scores"] = {name: value for name, value in row.items() if name not in ("estimate", "mic")}
    report["scores"] = result["mean"] | {name: result[name] for name in ("mixing_error", "der") if name in result}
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
    result: Result = {
        "rate": files.rate,
        "samples": files.comparison.length,
        "sources": rows,
        "mean": mean(rows),
        "mixing_error": _mixing_error(case.truth.scene, files.separation),
        "warnings": scores.warnings,
    }
    if case.truth.turns and (case.estimates / TURNS).is_file():
        try:
            result["turns"] = _turn_errors(case.truth.turns, case, files, settings.collar)
            result["der"] = der([result["turns"]])
        except InputError as error:  # which need not cost the scores of the audio
            result["warnings"].append(f"the turns are not scored: {error}")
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


def _turns(path: Path, case: Case) -> list[Turn]:
    """A file with several recordings calls this one after its folder, or its mixture."""
    home = case.truth.home.resolve()
    names = [home.parent.name if home.name == "references" else home.name, case.name]
    return read_turns(path, [*names, case.truth.mixture.stem] if case.truth.mixture else names)


def _turn_errors(true: Path, case: Case, files: Opened, collar: float) -> TurnErrors:
    """Over the part that was separated, from whose start a result counts its times."""
    first = files.separation.start if files.separation else 0
    found = [Turn(name, first + start, first + end) for name, start, end in _turns(case.estimates / TURNS, case)]
    return turn_errors(_turns(true, case), found, collar, (first, first + files.comparison.length / files.rate))


def _mixing_error(scene: Path | None, separation: Separation | None) -> float | None:
    if not (scene and separation and separation.mixing is not None):
        return None
    with document(scene, "scene") as description:
        if (true := mixing_matrix(description)) is None:
            return None
        rows = [channel - 1 for channel in separation.channels if channel <= len(true)]
        return _figure(mixing_error(true[rows], separation.mixing))
