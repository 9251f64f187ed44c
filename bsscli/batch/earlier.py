"""Judging an earlier result: whether it answers this job, is whole, and may be replaced."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bsscli.audio.documents import seen_from
from bsscli.audio.read import open_audio
from bsscli.audio.rttm import Turn
from bsscli.batch.job import STDIN, Job, Request
from bsscli.errors import OutputError
from bsscli.pipeline.settings import Settings
from bsscli.results import edits

_MALFORMED = (LookupError, TypeError, ValueError)  # a report can be edited into anything; InputError is among these


def fingerprint(job: Job, references: Sequence[Path], turns: Sequence[Turn] | None) -> dict[str, Any]:
    """All that a result depends on. Inputs count by content, so copying or touching them changes nothing."""
    given = {} if turns is None else {"turns_sha256": hashlib.sha256(json.dumps(turns).encode()).hexdigest()}
    return (
        _options(job.request)
        | given
        | {
            "input_sha256": [None if path == STDIN else edits.digest(path) for path in job.paths],
            "references_sha256": [edits.digest(path) for path in references],
        }
    )


def _options(request: Request) -> dict[str, Any]:
    options = asdict(request)
    facts = options.pop("settings") | options
    del facts["turns"]
    if isinstance(index := facts["mic"], int):
        facts["mic"] = request.channels[index] if request.channels else index + 1
    as_stored: dict[str, Any] = json.loads(json.dumps(facts))
    return as_stored


def input_names(job: Job) -> list[str]:
    """For the report."""
    return ["stdin" if path == STDIN else seen_from(job.folder, path) for path in job.paths]


def is_current(folder: Path, report: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """An option that is newer than the report was at its default."""
    try:
        if _options(Request(Settings())) | report["request"] != wanted or None in wanted["input_sha256"]:
            return False
        if edits.HASHES in report:
            return "error" not in report and not edits.changed(folder, report)
        return _seems_whole(folder, report)
    except _MALFORMED:
        return False


def _seems_whole(folder: Path, report: dict[str, Any]) -> bool:
    """Without hashes: the report has its entries, no file is empty, and each track is as long as it was."""
    for track in [*report["sources"], *filter(None, [report.get("residual")])]:
        if track["file"] not in report["files"] or not (folder / track["file"]).is_file():
            return False
        with open_audio(folder / track["file"]) as recording:
            if recording.warnings or recording.length != report["input"]["samples"]:
                return False
    return (
        report.keys() >= {"method", "domain", "warnings"}
        and all(source.keys() >= {"mic", "level_db"} and source["confidence"] >= 0 for source in report["sources"])
        and all(edits.digest(folder / name) and (folder / name).stat().st_size for name in report["files"])
    )


def check_same_recording(job: Job, report: dict[str, Any], wanted: dict[str, Any]) -> None:
    """A file may have changed or moved, and a recording of several may have gained or lost some. More is another."""
    try:
        then = dict(zip(report["input"]["files"], report["request"]["input_sha256"], strict=True))
    except _MALFORMED:
        return  # it was changed, so the whole result will be set aside
    now = dict(zip(input_names(job), wanted["input_sha256"], strict=True))
    if (gone := _not_among(then, now)) and _not_among(now, then):
        other = gone[0] if gone[0] == "stdin" else os.path.relpath(job.folder.resolve() / str(gone[0]))
        raise OutputError(
            f"{job.name}: {job.folder} holds the result of {other}, which is another recording; "
            "use another -o, or --overwrite to replace it"
        )


def _not_among(files: dict[str, str | None], others: dict[str, str | None]) -> list[str]:
    contents = set(others.values()) - {None}
    return [name for name, content in files.items() if name not in others and content not in contents]
