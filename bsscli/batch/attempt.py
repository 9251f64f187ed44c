"""Doing a job. It runs the same here, in a worker or on a cluster."""

import hashlib
import json
import traceback
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bsscli.batch.job import REPORT, STDIN, Done, Job, failed
from bsscli.errors import BsscliError
from bsscli.results import interrupts
from bsscli.results.folder import read_record, recover, staged, write_json

if TYPE_CHECKING:
    from bsscli.pipeline.report import Report


def attempt(job: Job, progress: Callable[[str, float], None] = lambda stage, share: None) -> Done:
    """Do a job. Only an interrupt escapes, so that one bad file does not stop the rest."""
    try:
        return _do(job, progress)
    except BsscliError as error:
        return failed(str(error), error.exit_status)
    except OSError as error:
        return failed(f"{error.filename or job.name}: {error.strerror}")
    except MemoryError:
        return failed(f"{job.name}: there is not enough memory to separate it")
    except Exception as error:
        interrupts.check()
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return failed(f"{job.name}: a fault in bsscli: {error!r} at {frame.filename}:{frame.lineno}")


def _do(job: Job, progress: Callable[[str, float], None]) -> Done:
    references = _reference_files(job)
    request = _fingerprint(job, references)
    recover(job.folder, REPORT)
    earlier = read_record(job.folder / REPORT) or {}
    current = earlier.get("request") == request and None not in request["input_sha256"]
    # Under "refuse" there was no result when the run began, so a current one is that of a worker since lost.
    if current and job.existing != "overwrite" and all((job.folder / name).is_file() for name in earlier["files"]):
        return Done("kept", earlier)

    with staged(job.folder, REPORT, overwrite=job.existing != "refuse", inputs=[*job.paths, *references]) as folder:
        write_json(folder / REPORT, {**_produce(job, folder, progress), "request": request})
    return Done("separated", read_record(job.folder / REPORT) or {})


def _produce(job: Job, folder: Path, progress: Callable[[str, float], None]) -> "Report":
    """Write the result's files into `folder`, and return its report."""
    from bsscli.audio.documents import seen_from
    from bsscli.audio.recording import naming
    from bsscli.repair.assemble import open_input
    from bsscli.results.write import write_tracks

    request = job.request
    paths = [str(path) for path in job.paths]
    with (
        naming(paths[0]),
        open_input(
            paths,
            tracks=request.tracks,
            join=request.join,
            channels=request.channels,
            start=request.start,
            duration=request.duration,
        ) as recording,
    ):
        report = write_tracks(recording, request.settings, folder, request.flac, progress)
        files = ["stdin" if path == STDIN else seen_from(job.folder, path) for path in job.paths]
        report["input"] = {"files": files, "start_seconds": request.start} | recording.facts | report["input"]
        if job.references:
            from bsscli.scoring.results import add_scores

            progress("scoring", 1)
            add_scores(report, folder, recording, job.references, job.place)
        if request.html:
            from bsscli.results.pages.result import write_result_page

            progress("drawing", 1)
            write_result_page(folder, report, recording, Path(job.name).name)
    return report


def _fingerprint(job: Job, references: list[Path]) -> dict[str, Any]:
    """All that a result depends on. Inputs count by content, so copying or touching them changes nothing."""
    options = asdict(job.request)
    facts = options.pop("settings") | options
    if isinstance(index := facts["mic"], int):
        facts["mic"] = job.request.channels[index] if job.request.channels else index + 1
    facts["input_sha256"] = [_digest(path) for path in job.paths]
    facts["references_sha256"] = [_digest(path) for path in references]
    as_stored: dict[str, Any] = json.loads(json.dumps(facts))
    return as_stored


def _reference_files(job: Job) -> list[Path]:
    if not job.references:
        return []
    from bsscli.scoring.results import reference_files

    return reference_files(job.references, job.place)


def _digest(path: Path) -> str | None:
    """None for a pipe, which can be read only once, and for a file whose fault the reader will name."""
    try:
        if path == STDIN or not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
