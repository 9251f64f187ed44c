"""Ctrl-C, SIGTERM and a closed terminal all unwind the stack, so that unfinished results are removed."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_received: list[int] = []


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.signal = number


@contextmanager
def raised() -> Iterator[None]:
    """Inside, the signals raise `Interrupted`, but for those that the caller ignores, as nohup does."""
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, _handle) for number in heeded}
    report = sys.unraisablehook  # would print a lost interrupt's traceback
    sys.unraisablehook = lambda lost: None if _received else report(lost)
    try:
        yield
    except Exception:
        check()  # compiled code wraps the interrupt in an error of its own
        raise
    finally:
        _received.clear()
        sys.unraisablehook = report
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def ignoring_ctrl_c() -> Iterator[None]:
    """A process started inside inherits this, and leaves Ctrl-C to its parent."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def check() -> None:
    """Raise an interrupt again that was lost: one raised in a callback from C never reaches the caller."""
    if _received:
        raise Interrupted(_received[0])


def _handle(number: int, frame: object) -> None:
    """Only Ctrl-C can break into the clearing up after an earlier signal."""
    _received.append(number)
    if len(_received) == 1 or number == signal.SIGINT:
        check()
