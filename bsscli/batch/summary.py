"""What became of each recording of a batch, in brief."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bsscli import __version__
from bsscli.batch.job import Done, Job
from bsscli.results.folder import files_of, staged, write_json
from bsscli.results.outdated import INDEX, SUMMARY
from bsscli.results.sharing import Scope

STATUSES = ("separated", "kept", "failed")


def entry(job: Job, done: Done) -> dict[str, Any]:
    """A recording's line in the summary. Its confidence is that of its least confident source."""
    sources = done.report.get("sources", [])
    return {
        "input": job.name,
        "folder": job.place.as_posix(),
        "status": done.status,
        "error": done.error,
        "method": done.report.get("method"),
        "sources": len(sources) or None,
        "confidence": min((source["confidence"] for source in sources), default=None),
        "si_sdr": done.report.get("scores", {}).get("si_sdr"),
        "warnings": done.report.get("warnings", []),
    }


def summarise(entries: Sequence[dict[str, Any]], seconds: float) -> dict[str, Any]:
    """Failures come first, then the least confident: the order in which they need attention."""
    return {
        "format": 1,
        "version": __version__,
        **{status: sum(line["status"] == status for line in entries) for status in STATUSES},
        "seconds": round(seconds, 3),
        "results": sorted(entries, key=lambda line: (not line["error"], line["confidence"] or 0, line["folder"])),
    }


def save(summary: dict[str, Any], whole: Job) -> Path | None:
    """Returns the file to open. A run without any result writes one only in place of an earlier run's."""
    if summary["failed"] == len(summary["results"]) and not files_of(whole.out / SUMMARY):
        return None
    with staged(whole.out, SUMMARY, overwrite=True) as folder:
        write_json(folder / SUMMARY, summary)
        if whole.request.html:
            from bsscli.results.pages.index import write_batch_index

            write_batch_index(folder / INDEX, Scope([*whole.paths, whole.out, whole.references]).document(summary))
    return whole.out / (INDEX if whole.request.html else SUMMARY)
