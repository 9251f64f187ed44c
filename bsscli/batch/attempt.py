"""Doing a job. It runs the same here, in a worker or on a cluster."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bsscli.batch.job import REPORT, Done, Job, failed
from bsscli.errors import BsscliError
from bsscli.results import interrupts, outdated
from bsscli.results.folder import read_record, recover, staged, write_json

if TYPE_CHECKING:
    from bsscli.scoring.layout import Truth


def attempt(job: Job, progress: Callable[[str, float], None] = lambda stage, share: None) -> Done:
    """Do a job. Only an interrupt escapes, so that one bad file does not stop the rest."""
    notes: list[str] = []
    try:
        done = _do(job, progress, notes)
    except Exception as error:
        done = failed(_cause(error, job), error.exit_status if isinstance(error, BsscliError) else 1)
    return done._replace(notes=notes)


def _cause(error: Exception, job: Job) -> str:
    interrupts.check()
    if isinstance(error, BsscliError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or job.name}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"{job.name}: there is not enough memory for it"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{job.name}: a fault in bsscli: {error!r} at {'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}"


def _do(job: Job, progress: Callable[[str, float], None], notes: list[str]) -> Done:
    from bsscli.batch import earlier

    truth = job.truth()
    references = truth.files if truth else []
    request = earlier.fingerprint(job, references)
    recover(job.folder, REPORT, notes)
    if job.existing != "overwrite" and (report := read_record(job.folder / REPORT)):
        # Under "refuse" there was no result when the run began, so a current one is that of a worker since lost.
        if earlier.is_current(job.folder, report, request):
            return Done("kept" if job.existing == "resume" else "separated", report)
        earlier.check_same_recording(job, report, request)

    inputs = [*job.paths, *references, *job.needed]
    with staged(job.folder, REPORT, overwrite=job.existing != "refuse", inputs=inputs, notes=notes) as folder:
        write_json(folder / REPORT, _produce(job, truth, folder, progress) | {"request": request})
        outdated.retire(job.folder)
    report = read_record(job.folder / REPORT) or {}
    return Done("separated", report, report.get("error"), int("error" in report))


def _produce(job: Job, truth: "Truth | None", folder: Path, progress: Callable[[str, float], None]) -> dict[str, Any]:
    """Write the result's files into `folder`, and return its report."""
    from bsscli.audio.recording import naming
    from bsscli.batch.earlier import input_names
    from bsscli.repair.assemble import open_input
    from bsscli.results.write import write_tracks

    request, lacks = job.request, dict[str, str]()

    @contextmanager
    def extra(stage: str, what: str) -> Iterator[None]:
        """A step whose failure must not cost the separation."""
        progress(stage, 1)
        try:
            yield
        except Exception as error:
            lacks.setdefault("error", f"{_cause(error, job)} (the tracks are written, but without {what})")

    paths = [str(path) for path in job.paths]
    with (
        naming(paths[0]),
        open_input(
            paths,
            tracks=request.tracks,
            align=request.align,
            join=request.join,
            channels=request.channels,
            start=request.start,
            duration=request.duration,
        ) as recording,
    ):
        report = write_tracks(recording, request.settings, folder, request.flac, progress)
        facts = {"files": input_names(job), "start_seconds": request.start}
        report["input"] = facts | recording.facts | report["input"]
        if truth:
            from bsscli.scoring.results import add_scores

            with extra("scoring", "scores"):
                add_scores(report, folder, recording, truth, job.place.as_posix())
        if request.html:
            from bsscli.results.pages.result import write_result_page
            from bsscli.results.sharing import Scope

            with extra("drawing", "a page"):
                shown = Scope([*job.paths, job.references]).document(report)
                write_result_page(folder, shown, recording, Path(job.name).name, job.place)
    return {**report, **lacks}
