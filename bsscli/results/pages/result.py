"""The page of a result of `separate`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from bsscli.audio.read import open_audio
from bsscli.audio.resample import resampled
from bsscli.audio.rttm import TURNS
from bsscli.dsp.signal import Signal, Window
from bsscli.pipeline.report import Report
from bsscli.results.outdated import INDEX
from bsscli.results.pages import verdict
from bsscli.results.pages.seats import seating
from bsscli.results.pages.timeline import Lane, outermost, write_timeline
from bsscli.text import clock

PAGE = "report.html"
# A result can outlive its batch's index, or join one later. Its link is hidden but for this file, beside the index.
INDEX_STYLE = ".index.css"


def write_result_page(folder: Path, report: Report, recording: Signal, title: str, place: PurePath) -> None:
    """Into the folder that holds the report's files, which will lie at `place` below any index."""
    numbers, sources = report["input"]["channels"], report["sources"]
    heard = outermost([numbers.index(source["mic"]) for source in sources])
    where = f"mic {' and '.join(str(numbers[row]) for row in heard)}"
    lanes = [Lane("mixture", recording, heard, None, "mixture", [where])]
    facts = [
        f"{verdict.counted(len(sources), 'source')} from {verdict.counted(len(numbers), 'channel')}",
        clock(recording.length / recording.rate),
        f"{recording.rate / 1000:g} kHz",
        f"{report['method']}, {report['domain']} domain",
    ]
    doubts = {f"{source['file']}: {source['doubt']}" for source in sources}  # which stand beside their tracks
    array, up = report["input"].get("array"), "../" * len(place.parts)
    with ExitStack() as stack:
        for entry in report.get("microphones") or sources:
            path = folder / entry["file"]
            lanes.append(_lane(path, resampled(stack.enter_context(open_audio(path)), recording.rate), entry, report))
        if "residual" in report:
            path = folder / report["residual"]["file"]
            signal = stack.enter_context(open_audio(path))
            lanes.append(Lane(path.name, signal, heard, path, "mixture", [where, "what no source explains"]))
        write_timeline(
            folder / PAGE,
            lanes,
            lambda n: f".report.{n}.mp3" if n else "report.mixture.mp3",
            folder / TURNS,
            title=title,
            facts=facts,
            index={"url": up + INDEX, "style": up + INDEX_STYLE},
            verdict=verdict.of_result(report),
            seating=array and seating(array, numbers, sources),
            warnings=[warning for warning in report["warnings"] if warning not in doubts],
            why=report["why"],
        )


def _lane(path: Path, signal: Signal, entry: Mapping[str, Any], report: Report) -> Lane:
    """`entry` is a source or a microphone. A microphone's file can start late, and hold any number of sources."""
    lane = Lane(path.name, signal, [0], path, "source", ["no source of its own"])
    if late := round(entry.get("start_seconds", 0) * signal.rate):
        lane = replace(lane, signal=Window(signal, -late, signal.length), path=None)
    if not (own := [source for source in report["sources"] if source["file"] == path.name]):
        return lane
    weakest = min(own, key=lambda source: source["confidence"])
    scores = weakest.get("scores", {})
    facts = [f"mic {weakest['mic']}", f"{max(source['level_db'] for source in own):.0f} dBFS"]
    facts += [f"{len(own)} sources" if own[1:] else "speech" if weakest["kind"] == "speech" else "not speech"]
    return replace(
        lane,
        channels=[entry.get("channels", report["input"]["channels"]).index(weakest["mic"])],
        facts=facts + ([f"vs {scores['reference']}"] if scores else []),
        scores=scores,
        confidence=weakest["confidence"],
        doubt=" ".join(dict.fromkeys(source["doubt"] for source in own if source["doubt"])),
    )
