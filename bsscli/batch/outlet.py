"""Where a result goes that is one file: in place of nothing that the user still needs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from bsscli.audio.documents import replacing
from bsscli.batch.job import STDIN, STDOUT, Job
from bsscli.errors import OutputError
from bsscli.results.folder import identity, real_path


@contextmanager
def outlet(job: Job) -> Iterator[IO[bytes]]:
    """A file appears whole or not at all."""
    if job.out == STDOUT:
        yield sys.stdout.buffer
        return
    _check(job)
    with replacing(job.out) as draft, draft.open("wb") as stream:
        yield stream
        _check(job)  # another run may have been quicker


def _check(job: Job) -> None:
    if not real_path(job.out).is_file():
        return
    if (own := identity(job.out)) in map(identity, job.inputs) or (STDIN in job.paths and own == _stdin()):
        raise OutputError(f"{job.out} is an input and would be replaced; use another -o")
    if job.existing != "overwrite":
        raise OutputError(f"{job.out} already exists; use --overwrite to replace it, or another -o")


def _stdin() -> tuple[int, int] | None:
    try:
        return (facts := os.fstat(0)).st_dev, facts.st_ino
    except OSError:
        return None
