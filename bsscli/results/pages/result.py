"""The page of a result of `separate`."""

from contextlib import ExitStack
from pathlib import Path

from bsscli.audio.read import open_audio
from bsscli.dsp.signal import Signal
from bsscli.pipeline.report import Report
from bsscli.results.pages.render import clock
from bsscli.results.pages.timeline import Lane, outermost, write_timeline

PAGE = "report.html"


def write_result_page(folder: Path, report: Report, recording: Signal, title: str) -> None:
    """Into the folder that holds the report's files."""
    numbers, sources = report["input"]["channels"], report["sources"]
    mics = [numbers.index(source["mic"]) for source in sources]
    heard = outermost(mics)
    where = f"mic {' and '.join(str(numbers[row]) for row in heard)}"
    lanes = [Lane("mixture", recording, heard, None, "mixture", [where])]
    with ExitStack() as stack:
        for source, mic in zip(sources, mics, strict=True):
            path, scores = folder / source["file"], source.get("scores", {})
            facts = [f"mic {source['mic']}", f"{source['level_db']:.0f} dB"]
            facts += [f"vs {scores['reference']}"] if scores else []
            signal = stack.enter_context(open_audio(path))
            lanes.append(Lane(path.name, signal, [mic], path, "source", facts, scores, source["confidence"]))
        if "residual" in report:
            path = folder / report["residual"]["file"]
            signal = stack.enter_context(open_audio(path))
            lanes.append(Lane(path.name, signal, heard, path, "mixture", [where, "what no source explains"]))
        facts = [
            f"{len(sources)} source{'s' * (len(sources) > 1)} from {len(numbers)} channels",
            clock(recording.length / recording.rate),
            f"{recording.rate / 1000:g} kHz",
            f"{report['method']}, {report['domain']} domain",
        ]
        notes = {"warnings": report["warnings"], "why": report["why"], "misses": [], "rows": []}
        write_timeline(folder / PAGE, lanes, "report.mixture.mp3", title=title, facts=facts, **notes)
