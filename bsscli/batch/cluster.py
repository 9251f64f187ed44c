"""The executor for Dask distributed. The workers read and write the files themselves, on a shared file system."""

import ctypes
import logging
import platform
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

from bsscli.batch.attempt import attempt
from bsscli.batch.job import STDIN, Done, Job, Progress, Results, failed
from bsscli.errors import BsscliError, UsageError
from bsscli.extras import missing_extra
from bsscli.kernels.threads import at_most

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def on_cluster(address: str, jobs: Sequence[Job], progress: Progress) -> Results:
    """Dask gives a lost worker's job to another. It reports no progress within a job."""
    if any(STDIN in job.paths for job in jobs):
        raise UsageError("a cluster cannot read standard input; save it to a file that the workers can reach")
    with _connect(address) as client:
        try:
            if not client.nthreads():
                logging.getLogger("bsscli").warning("the scheduler at %s has no workers yet; waiting for one", address)
            yield from _gathered(client, jobs)
        except Exception as error:
            if client.status == "running" and not isinstance(error, (CancelledError, OSError)):
                raise
            raise BsscliError(f"lost the scheduler at {address}; run again with --resume") from None


def _gathered(client: Any, jobs: Sequence[Job]) -> Results:
    from distributed import as_completed

    futures = client.map(_attempt, [job.absolute() for job in jobs], pure=False)
    waiting = dict(zip(futures, jobs, strict=True))
    for future in as_completed(futures, loop=client.loop):
        job = waiting.pop(future)
        if future.status == "error":  # such as a job that has killed several workers
            yield job, failed(f"{job.name}: the cluster gave it up: {future.exception()}")
        else:
            yield job, future.result()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.comm.addressing import resolve_address
    except ImportError:
        raise missing_extra("cluster", "--scheduler") from None
    for name in ("distributed", "distributed.client", "tornado.application"):  # Dask gives each a level of its own
        logging.getLogger(name).setLevel(logging.CRITICAL)  # their tracebacks only repeat the errors given here
    try:
        resolve_address(address)  # given a malformed one, the client hangs at exit, or starts a cluster
        return Client(address, set_as_default=False)
    except ValueError:
        raise UsageError(f"{address!r} is not a scheduler's address, such as tcp://HOST:8786") from None
    except OSError:
        raise BsscliError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from None


def _attempt(job: Job) -> Done:
    _keep_freed_memory()
    with at_most(1):  # Dask runs as many jobs as a worker has threads
        return attempt(job)


def _keep_freed_memory() -> None:
    """Dask's nanny makes glibc return every freed array to the system, and page faults then double a job's time.

    These are the thresholds that glibc, left alone, would grow to; see mallopt(3).
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
