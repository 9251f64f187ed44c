"""The index of a batch of `separate`."""

from pathlib import Path
from typing import Any

from bsscli.results.pages.render import relative_url, render
from bsscli.results.pages.result import PAGE


def write_batch_index(path: Path, summary: dict[str, Any]) -> None:
    """In the summary's order: failures, then the least confident. Links start from the folder of `path`."""
    lines = [
        line | {"url": relative_url(path.parent / line["folder"] / PAGE, path.parent)} for line in summary["results"]
    ]
    render("batch.html", path, title="Separated recordings", summary=summary, lines=lines)
