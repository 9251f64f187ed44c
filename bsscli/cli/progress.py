"""Progress bars on standard error, when that is a terminal."""

import sys
from collections.abc import Hashable
from typing import TYPE_CHECKING, Self

from bsscli.cli import console
from bsscli.text import visible

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class Bars:
    """A bar for each key, from its first `show` until `drop`. All of them vanish at the end."""

    def __init__(self) -> None:
        self._display = _display() if sys.stderr.isatty() and not console.is_quiet() else None
        self._tasks: dict[Hashable, TaskID] = {}

    def show(self, key: Hashable, text: str, share: float) -> None:
        """A bar pulses while its `share` is 0."""
        if self._display:
            if key not in self._tasks:
                self._tasks[key] = self._display.add_task(visible(text), total=None)
            total = 1 if share else None
            self._display.update(self._tasks[key], description=visible(text), completed=share, total=total)

    def drop(self, key: Hashable) -> None:
        if self._display and key in self._tasks:
            self._display.remove_task(self._tasks.pop(key))

    def __enter__(self) -> Self:
        if self._display:
            self._display.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.stop()


def _display() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.BarColumn(24),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True, soft_wrap=True, color_system="auto" if console.coloured(sys.stderr) else None),
        refresh_per_second=4,
        speed_estimate_period=600,
        transient=True,
        redirect_stdout=False,
    )
