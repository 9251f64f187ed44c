"""The page of a result of `separate`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePath

from bsscli.audio.read import open_audio
from bsscli.audio.rttm import TURNS
from bsscli.dsp.signal import Signal
from bsscli.pipeline.report import Report
from bsscli.results.outdated import INDEX
from bsscli.results.pages import verdict
from bsscli.results.pages.render import clock
from bsscli.results.pages.seats import seating
from bsscli.results.pages.timeline import Lane, outermost, write_timeline

PAGE = "report.html"
# A result can outlive its batch's index, or join one later. Its link is hidden but for this file, beside the index.
INDEX_STYLE = ".index.css"


def write_result_page(folder: Path, report: Report, recording: Signal, title: str, place: PurePath) -> None:
    """Into the folder that holds the report's files, which will lie at `place` below any index."""
    numbers, sources = report["input"]["channels"], report["sources"]
    mics = [numbers.index(source["mic"]) for source in sources]
    heard = outermost(mics)
    where = f"mic {' and '.join(str(numbers[row]) for row in heard)}"
    lanes = [Lane("mixture", recording, heard, None, "mixture", [where])]
    with ExitStack() as stack:
        for source, mic in zip(sources, mics, strict=True):
            path, scores = folder / source["file"], source.get("scores", {})
            facts = [f"mic {source['mic']}", f"{source['level_db']:.0f} dBFS"]
            facts += ["speech" if source["kind"] == "speech" else "not speech"]
            facts += [f"vs {scores['reference']}"] if scores else []
            signal = stack.enter_context(open_audio(path))
            lane = Lane(path.name, signal, [mic], path, "source", facts, scores)
            lanes.append(replace(lane, confidence=source["confidence"], doubt=source["doubt"]))
        if "residual" in report:
            path = folder / report["residual"]["file"]
            signal = stack.enter_context(open_audio(path))
            lanes.append(Lane(path.name, signal, heard, path, "mixture", [where, "what no source explains"]))
        facts = [
            f"{verdict.counted(len(sources), 'source')} from {verdict.counted(len(numbers), 'channel')}",
            clock(recording.length / recording.rate),
            f"{recording.rate / 1000:g} kHz",
            f"{report['method']}, {report['domain']} domain",
        ]
        said, up = verdict.of_result(report), "../" * len(place.parts)
        doubts = {f"{source['file']}: {source['doubt']}" for source in sources}  # which stand beside their tracks
        array, azimuths = report["input"].get("array"), [source.get("azimuth_degrees") for source in sources]
        write_timeline(
            folder / PAGE,
            lanes,
            "report.mixture.mp3",
            folder / TURNS,
            title=title,
            facts=facts,
            index={"url": up + INDEX, "style": up + INDEX_STYLE},
            verdict=said,
            seating=array and seating(array, numbers, azimuths),
            warnings=[warning for warning in report["warnings"] if warning not in doubts],
            why=report["why"],
        )
