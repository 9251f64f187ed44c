"""Where jobs run. An executor takes jobs and a progress callback, and yields each job with its end as that comes."""

import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection, wait
from typing import Any

from bsscli.batch.attempt import attempt
from bsscli.batch.job import STDIN, Done, Job, Progress, Results, failed
from bsscli.kernels.threads import usable_cores
from bsscli.results import interrupts

Executor = Callable[[Sequence[Job], Progress], Results]
_log = logging.getLogger("bsscli")


def choose(workers: int, scheduler: str | None) -> Executor:
    if scheduler is None:
        return partial(on_this_machine, workers)
    from bsscli.batch.cluster import on_cluster

    return partial(on_cluster, scheduler)


def on_this_machine(workers: int, jobs: Sequence[Job], progress: Progress) -> Results:
    """One worker is this process. More are processes that divide the cores, so never more than there are cores."""
    workers = min(workers, len(jobs), usable_cores())
    if workers > 1 and not any(STDIN in job.paths for job in jobs):
        yield from _in_processes(workers, jobs, progress)
    else:
        yield from ((job, attempt(job, partial(progress, job))) for job in jobs)


def _in_processes(count: int, jobs: Sequence[Job], progress: Progress) -> Results:
    """A worker that dies costs only the job it held; a ProcessPoolExecutor would lose every other too."""
    waiting = deque(jobs)
    workers = [_Worker((usable_cores() + index) // count) for index in range(count)]
    try:
        for worker in workers:
            worker.give(waiting.popleft())
        while busy := {worker.pipe: worker for worker in workers if worker.busy}:
            worker = busy[wait(list(busy))[0]]  # type: ignore[index]
            job, message = worker.job, worker.receive()
            if isinstance(message, logging.LogRecord):
                _log.log(message.levelno, "%s", message.getMessage())
            elif isinstance(message, Done):
                worker.busy = False
                if waiting:
                    worker.give(waiting.popleft())
                yield job, message
            else:
                progress(job, *message)
    finally:
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.join()


class _Worker:
    """A process that does one job at a time. It is spawned, not forked: the progress bar's thread may hold a lock."""

    job: Job
    pipe: "Connection[Any, Any]"

    def __init__(self, threads: int) -> None:
        self.threads, self.busy = threads, False
        self.process: Any = None

    def give(self, job: Job) -> None:
        if not (self.process and self.process.is_alive()):
            context = get_context("spawn")
            self.pipe, theirs = context.Pipe()
            with theirs, interrupts.ignoring_ctrl_c():
                process = context.Process(target=_serve, args=(theirs, self.threads))
                process.start()
                self.process = process
        self.job, self.busy = job, True
        with suppress(OSError):  # `receive` reports its death
            self.pipe.send(job)

    def receive(self) -> Done | logging.LogRecord | tuple[str, float]:
        try:
            return self.pipe.recv()  # type: ignore[no-any-return]
        except (EOFError, OSError):
            self.process.join()
            return failed(
                f"{self.job.name}: its worker died with status {self.process.exitcode}, perhaps for lack of memory; "
                "run again with --resume and a smaller -j"
            )

    def stop(self) -> None:
        if self.process:
            if self.busy:
                self.process.terminate()  # it removes its unfinished result first
            self.pipe.close()

    def join(self) -> None:
        if self.process:
            self.process.join()


def _serve(pipe: "Connection[Any, Any]", threads: int) -> None:
    """A worker's life. It ends when the pipe closes."""
    os.environ["OMP_NUM_THREADS"] = str(threads)  # read by usable_cores, and by BLAS as it loads
    relay = logging.Handler()
    relay.emit = pipe.send  # type: ignore[method-assign, assignment]
    _log.addHandler(relay)
    _log.setLevel(logging.INFO)
    with suppress(EOFError, OSError, KeyboardInterrupt), interrupts.raised():
        threading.Thread(target=_end_with_parent, daemon=True).start()
        while True:
            pipe.send(attempt(pipe.recv(), lambda *state: pipe.send(state)))


def _end_with_parent() -> None:
    """After a kill, an orphan would go on holding its result's lock against the next run."""
    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
