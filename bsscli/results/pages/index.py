"""The index of a batch of `separate`."""

from pathlib import Path
from typing import Any

from bsscli.audio.documents import write_text
from bsscli.pipeline.confidence import FULL_CONFIDENCE_DB
from bsscli.results.pages import verdict
from bsscli.results.pages.render import relative_url, render
from bsscli.results.pages.result import INDEX_STYLE, PAGE


def write_batch_index(path: Path, summary: dict[str, Any]) -> None:
    """In the summary's order: failures, then the least confident. Links start from the folder of `path`."""
    lines, weakest = [], []
    for line in summary["results"]:
        lines.append(line | {"url": relative_url(path.parent / line["folder"] / PAGE, path.parent)})
        figure = None if line["confidence"] is None else line["confidence"] * FULL_CONFIDENCE_DB
        if figure is not None and line["si_sdr"] is not None:
            figure = min(figure, line["si_sdr"])  # no weakest track is better than the mean that was measured
        weakest.append((line["input"], figure, bool(line["error"])))
    said = verdict.of_index(weakest, measured=False)
    render("batch.html", path, title="Separated recordings", summary=summary, lines=lines, verdict=said)
    write_text(path.with_name(INDEX_STYLE), "nav[hidden] { display: block; }\n")
