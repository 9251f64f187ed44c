"""A page's first lines: whether to trust the result, which track is weakest, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bsscli.pipeline.confidence import FULL_CONFIDENCE_DB

FAIR_DB, HIGH_DB = 9, 15  # of SI-SDR: below the first, faults are plain to hear, and above the second faint
_EMPTY_DB = 30  # below the loudest track; without turns, such a track is a leftover or an unused microphone
_HARM_DB = 1  # below the mixture's score, from where a track counts as made worse
_SIGNS = {  # of a report's error_db
    "shared": "Most of that seems to be noise, or overlap that could not be divided cleanly.",
    "bands": "Most of that seems to be frequencies that belong to another source.",
    "leak": "Most of that seems to be other sound that leaks into it.",
    "split": "It rises and falls with another track, so one source may be split in two. Try a lower -k.",
}

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Verdict:
    grade: str  # "low", "fair" or "high"
    headline: str
    lines: list[str]


@dataclass(frozen=True)
class _Track:
    name: str
    si_sdr: float
    measured: bool  # against a reference, and not estimated
    cause: str
    doubted: bool  # whatever its figure

    @property
    def grade(self) -> str:
        return grade(min(self.si_sdr, FAIR_DB) if self.doubted else self.si_sdr)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def grade(si_sdr: float) -> str:
    return "low" if si_sdr < FAIR_DB else "fair" if si_sdr < HIGH_DB else "high"


def of_result(report: Row) -> Verdict:
    sources, tracks, notes = report["sources"], [], []
    loudest = max(source["level_db"] for source in sources)
    for source in sources:
        name, doubt = source["file"], source["doubt"]
        if source.get("scores", {}).get("si_sdr") is not None:
            tracks.append(_scored(name, source["scores"], doubt))
        elif not source["active_seconds"] and source["level_db"] < loudest - _EMPTY_DB:
            notes.append(f"{name} holds next to nothing, and is left out of this verdict.")
        else:
            signs = source["error_db"]
            cause = doubt or _SIGNS.get(max(signs, key=signs.get, default=""), "")
            tracks.append(_Track(name, source["confidence"] * FULL_CONFIDENCE_DB, False, cause, bool(doubt)))
    # A reference without a track shows in the report only by its part in the mean.
    scored = list({track.name: track.si_sdr for track in tracks if track.measured}.values())
    fewer = scored and abs(sum(scored) / len(scored) - report["scores"]["si_sdr"]) > 1e-3
    return _judged(tracks, notes, "A true source has no track." if fewer else "")


def of_scores(rows: Sequence[Row], misses: int) -> Verdict:
    """`rows` has one for each reference."""
    tracks = [_scored(row["estimate"], row) for row in rows if row["estimate"] and row["si_sdr"] is not None]
    faults = [f"No track holds {name}." for name in lacking(rows)]
    return _judged(tracks, [], " ".join(faults + [f"It missed {counted(misses, 'gate')}."] * bool(misses)))


def lacking(rows: Sequence[Row]) -> list[str]:
    """The references that sound, and have no estimate."""
    return [row["reference"] for row in rows if not row["estimate"] and row["si_sdr"] is not None]


def of_index(lines: Sequence[tuple[str, float | None, bool]], measured: bool, fault: str = "") -> Verdict:
    """From each recording's name, the SI-SDR of its weakest track, and whether it failed."""
    failed = sum(failure for *_, failure in lines)
    grades = [grade(figure) for _, figure, failure in lines if figure is not None and not failure]
    kinds = {"failed": failed, "with a poor track": grades.count("low"), "with audible faults": grades.count("fair")}
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items() if count)
    whole = counted(len(lines), "recording")
    headline = f"Of {whole}: {counts}" if counts else f"Every track of {whole} {'is' if measured else 'seems'} clean"
    known = [(figure, name) for name, figure, _ in lines if figure is not None]
    said = [f"The weakest track is in {name}: {_plain(figure, measured)}." for figure, name in sorted(known)[:1]]
    worst = "low" if fault or failed or "low" in grades else "fair" if "fair" in grades else "high"
    return Verdict(worst, fault or headline, said)


def _scored(name: str, row: Row, doubt: str | None = None) -> _Track:
    def share(measure: str) -> float:
        return float(10 ** (-row[measure] / 10))

    changed = share("isr") if "isr" in row else share("si_sdr") - share("sdr")
    causes = {
        "Most of that is other sources that leak into it.": share("sir"),
        "Most of that is noise, or artefacts of the separation.": share("sar"),
        "Most of that is a change of tone, echo or timing from its reference.": changed,
    }
    loss = -(row.get("si_sdr_improvement") or 0)
    harm = f"It is {loss:.0f} dB worse than the recording itself." if loss > _HARM_DB else None
    cause = " ".join(filter(None, [max(causes, key=causes.__getitem__), harm, doubt]))
    return _Track(name, row["si_sdr"], True, cause, bool(harm))


def _judged(tracks: Sequence[_Track], notes: list[str], fault: str) -> Verdict:
    """A `fault` is of the whole, and outweighs the tracks' figures."""
    if not tracks:
        return Verdict("low", "There is no track to judge", [fault or "The references are silent."])
    weakest = min(tracks, key=lambda track: (track.grade == "high", track.si_sdr))
    files = {track.name for track in tracks}  # of which one can hold several sources
    poor = len({track.name for track in tracks if track.grade == "low"})
    verb = "is" if all(track.measured for track in tracks) else "seems"
    if fault or poor == len(files):
        headline = "Do not trust this result"
    elif poor:
        headline = f"Do not trust {poor} of the {len(files)} tracks"
    elif weakest.grade == "fair":
        headline = f"This result {verb} usable, with faults that you may hear"
    else:
        headline = f"This result {verb} clean"
    which = "weakest" if len(files) > 1 else "only"
    first = f"The {which} track is {weakest.name}: {_plain(weakest.si_sdr, weakest.measured)}. {weakest.cause}".strip()
    return Verdict("low" if fault else weakest.grade, headline, [*filter(None, [fault]), first, *notes])


def _plain(si_sdr: float, measured: bool) -> str:
    if round(si_sdr) > 0:
        at_least = "at least " * (not measured and si_sdr >= FULL_CONFIDENCE_DB)
        level = f"{at_least}{si_sdr:.0f} dB quieter than its source"
    else:
        level = "as loud as its source, or louder"
    return f"its faults are {level}" if measured else f"by an estimate, its faults are {level}"
