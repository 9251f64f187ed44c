"""Doing a job. It runs the same here, in a worker or on a cluster."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bsscli.batch.job import REPORT, STDOUT, Done, Job, failed
from bsscli.errors import BsscliError
from bsscli.results import interrupts, outdated
from bsscli.results.folder import read_record, recover, staged, write_json

if TYPE_CHECKING:
    from bsscli.audio.rttm import Turn
    from bsscli.pipeline.report import Report
    from bsscli.repair.parts import Assembled
    from bsscli.scoring.layout import Truth


def attempt(job: Job, progress: Callable[[str, float], None] = lambda stage, share: None) -> Done:
    """Do a job. Only an interrupt escapes, so that one bad file does not stop the rest."""
    notes: list[str] = []
    try:
        done = _one_file(job, progress) if job.one_file else _do(job, progress, notes)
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
    from bsscli.batch import earlier, given

    truth, turns = job.truth(), given.turns_of(job)
    references = truth.files if truth else []
    request = earlier.fingerprint(job, references, turns)
    recover(job.folder, REPORT, notes)
    if job.existing != "overwrite" and (report := read_record(job.folder / REPORT)):
        # Under "refuse" there was no result when the run began, so a current one is that of a worker since lost.
        if earlier.is_current(job.folder, report, request):
            return Done("kept" if job.existing == "resume" else "separated", report)
        earlier.check_same_recording(job, report, request)

    inputs = [*job.inputs, *references]
    with staged(job.folder, REPORT, overwrite=job.existing != "refuse", inputs=inputs, notes=notes) as folder:
        write_json(folder / REPORT, _produce(job, truth, turns, folder, progress) | {"request": request})
        outdated.retire(job.folder)
    report = read_record(job.folder / REPORT) or {}
    return Done("separated", report, report.get("error"), int("error" in report))


def _produce(
    job: Job,
    truth: "Truth | None",
    turns: "Sequence[Turn] | None",
    folder: Path,
    progress: Callable[[str, float], None],
) -> dict[str, Any]:
    """Write the result's files into `folder`, and return its report."""
    from bsscli.batch import given
    from bsscli.results.encoding import Encoding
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

    with given.opened(job, turns) as (recording, settings):
        encoding = Encoding.of(recording, request.flac, request.mp3)
        report = write_tracks(recording, settings, folder, encoding, request.segments, progress)
        _add_input(report, job, recording)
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


def _one_file(job: Job, progress: Callable[[str, float], None]) -> Done:
    from bsscli.batch import given
    from bsscli.batch.outlet import outlet
    from bsscli.results.encoding import Encoding
    from bsscli.results.one_file import write_one_file

    name = "stdout" if job.out == STDOUT else job.out.name
    with outlet(job) as stream, given.opened(job, given.turns_of(job)) as (recording, settings):
        encoding = Encoding.of(recording, job.request.flac, job.request.mp3)
        report = write_one_file(recording, settings, stream, name, encoding, progress)
        _add_input(report, job, recording)
    return Done("separated", {**report})


def _add_input(report: "Report", job: Job, recording: "Assembled") -> None:
    from bsscli.batch.earlier import input_names

    facts = {"files": input_names(job), "start_seconds": job.request.start}
    report["input"] = facts | recording.facts | report["input"]
