"""Quality gates: fixed limits, and a baseline of earlier scores. Whatever cannot be measured is a miss."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bsscli.audio.documents import FORMAT, document, number, write_text
from bsscli.errors import InputError, UsageError, suggestion
from bsscli.scoring.metrics.scorer import MEASURES
from bsscli.scoring.results import Result, Settings

OF_RECORDINGS = {  # the measures that belong to no one source, and what each needs
    "mixing_error": "a mixing matrix in both scene.json and report.json",
    "der": "a turns.rttm on both sides, and speech in the references'",
}
KNOWN = [*MEASURES, *OF_RECORDINGS]
TOLERANCE_DB = 0.5
TOLERANCE_DER = 0.01
_LOWER_IS_BETTER = ("nmse", *OF_RECORDINGS)
_SHARES = ("pcc", "der")  # the other measures are in dB
_IN_BASELINE = ("sdr", "sir", "sar", "isr", "si_sdr")  # the others follow from these
_Figures = dict[str, dict[str | None, dict[str, float]]]  # by recording, reference (None for the whole) and measure


@dataclass(frozen=True)
class Miss:
    recording: str | None  # a result's name; None concerns them all
    source: str | None  # the reference; None concerns the whole recording
    measure: str | None
    message: str
    value: float | None = None
    limit: float | None = None


@dataclass(frozen=True)
class Gates:
    least: Sequence[tuple[str, float]] = ()
    most: Sequence[tuple[str, float]] = ()
    baseline: _Figures | None = None
    tolerances: Mapping[str, float] = field(default_factory=dict)  # by measure; "" stands for the others in dB

    def __post_init__(self) -> None:
        for name, _ in self.least:
            if name in _LOWER_IS_BETTER:
                raise UsageError(f"a lower {name} is better; use --max")
        for name, _ in self.most:
            if name in KNOWN and name not in _LOWER_IS_BETTER:
                raise UsageError(f"a higher {name} is better; use --min")
        for name, limit in (*self.most, *self.tolerances.items()):
            if name == "der" and limit >= 1:
                raise UsageError(f"der is a share of the speech; for {limit:g}%, give der={limit / 100:g}")

    def __bool__(self) -> bool:
        return bool(self.least or self.most or self.baseline)

    def misses(self, results: Sequence[Result]) -> list[Miss]:
        stored = [name for sources in (self.baseline or {}).values() for row in sources.values() for name in row]
        named = dict.fromkeys([*dict(self.least), *dict(self.most), *filter(None, self.tolerances), *stored])
        unknown = [name for name in named if name not in KNOWN]
        misses = [
            Miss(None, None, name, f"there is no measure {name!r}; {suggestion(name, KNOWN)}") for name in unknown
        ]
        for result in results if self else []:
            misses += self._of(result)
        for name in sorted((self.baseline or {}).keys() - {result["name"] for result in results}):
            misses.append(Miss(name, None, None, f"{name}: it is in the baseline, but not among the references"))
        return misses

    def _of(self, result: Result) -> Iterator[Miss]:
        if result["error"]:
            yield Miss(result["name"], None, None, result["error"])
            return
        rows = {None: result} | {row["reference"]: row for row in result["sources"]}
        stored = (self.baseline or {}).get(result["name"], {})
        for source in dict.fromkeys([*rows, *stored]):
            where = result["estimates"] if source is None else f"{result['estimates']}: reference {source}"
            for measure, message, *figures in self._faults(source, rows.get(source), stored.get(source)):
                yield Miss(result["name"], source, measure, f"{where}: {message}", *figures)

    def _faults(self, source: str | None, row: Result | None, stored: dict[str, float] | None) -> Iterator[Any]:
        """Each is a measure and a message, and then a value and its limit if there are any."""
        if row is None:
            yield None, "it is in the baseline, but not among the references"
            return
        if source and not row["estimate"]:
            yield None, "it has no estimate"
            return
        if source and self.baseline and stored is None:
            yield None, "it is not in the baseline; renew that with --write-baseline"
        for measure, limit, basis in self._limits(source, stored or {}):
            value, lower_is_better = row.get(measure), measure in _LOWER_IS_BETTER
            if value is None:
                yield measure, f"{measure} cannot be measured: it needs {_needs(measure)}", None, limit
            elif value > limit if lower_is_better else value < limit:
                which = f" for {row['estimate']}" if source else ""
                side = "above" if lower_is_better else "below"
                yield (
                    measure,
                    f"{measure} is {value:.{decimals(measure)}f}{which}, {side} {basis}",
                    value,
                    limit,
                )

    def _limits(self, source: str | None, stored: dict[str, float]) -> Iterator[tuple[str, float, str]]:
        for measure, limit in (*self.least, *self.most):
            if measure in KNOWN and (measure in OF_RECORDINGS) == (source is None):
                yield measure, limit, f"the limit of {limit:g}"
        for measure, earlier in stored.items():
            if measure in KNOWN:
                usual = TOLERANCE_DER if measure == "der" else self.tolerances.get("", TOLERANCE_DB)
                slack = self.tolerances.get(measure, usual)
                limit = earlier + slack if measure in _LOWER_IS_BETTER else earlier - slack
                yield measure, limit, f"the baseline's {earlier:.{decimals(measure)}f} by more than {slack:g}"


def decimals(measure: str) -> int:
    return 4 if measure in _SHARES else 2


def _needs(measure: str) -> str:
    if measure in OF_RECORDINGS:
        return OF_RECORDINGS[measure]
    more = " and the mixture" if measure.endswith("_improvement") else " and images" if measure == "isr" else ""
    return f"a reference that is not silent{more}"


def read_baseline(path: Path, settings: Settings) -> _Figures:
    with document(path, "baseline") as found:
        if (taps := number(found["filter_length"])) != settings.filter_length:
            raise InputError(f"its scores are for a filter of {taps:g} taps; give that as --filter-length")
        if (collar := number(found.get("collar", settings.collar))) != settings.collar:
            raise InputError(f"its der is for a collar of {collar:g} s; give that as --collar")
        figures: _Figures = {}
        for name, entry in found["recordings"].items():
            rows = entry["sources"] | {None: {key: value for key, value in entry.items() if key != "sources"}}
            figures[name] = {source: {m: number(v) for m, v in row.items()} for source, row in rows.items()}
        if any("pcc" in row for rows in figures.values() for row in rows.values()):
            raise InputError("tolerances are in dB, so a baseline cannot hold pcc; si_sdr says the same")
        if not any(row for rows in figures.values() for row in rows.values()):
            raise InputError("the baseline holds no scores; write it with --write-baseline")
    return figures


def write_baseline(path: Path, results: Sequence[Result], settings: Settings) -> None:
    """Figures are rounded towards the worse, so that the same scores pass at any tolerance."""

    def figures(row: Result, names: Iterable[str], sign: int) -> dict[str, float]:
        steps = {name: 10 ** decimals(name) for name in names if row.get(name) is not None}
        return {name: sign * (sign * row[name] * step // 1) / step for name, step in steps.items()}

    recordings = {
        result["name"]: figures(result, OF_RECORDINGS, -1)
        | {"sources": {row["reference"]: figures(row, _IN_BASELINE, 1) for row in result["sources"]}}
        for result in results
    }
    collar = {"collar": settings.collar} if any("der" in entry for entry in recordings.values()) else {}
    baseline = {"format": FORMAT, "filter_length": settings.filter_length, **collar, "recordings": recordings}
    write_text(path, json.dumps(baseline, indent=2) + "\n")
