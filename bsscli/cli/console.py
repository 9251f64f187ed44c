"""All that the commands print. Results go to standard output, the rest to standard error; text stays text."""

import io
import json
import logging
import os
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from bsscli.text import visible

_log = logging.getLogger("bsscli")


def _silence(ctx: click.Context, parameter: click.Parameter, value: bool) -> None:
    ctx.meta["quiet"] = value
    if value:
        _log.setLevel(logging.WARNING)


quiet_option = click.option(
    "-q", "--quiet", is_flag=True, expose_value=False, callback=_silence, help="Print only warnings, errors and JSON."
)


def is_quiet() -> bool:
    return bool(click.get_current_context().meta.get("quiet"))


def say(line: str = "") -> None:
    """A line of the result."""
    if not is_quiet():
        print(visible(line), flush=True)


def warn(message: str) -> None:
    _aside("warning", "yellow", message)


def error(message: str) -> None:
    _aside("error", "red", message)


def _aside(label: str, colour: str, message: str) -> None:
    label = click.style(f"{label}:", fg=colour) if coloured(sys.stderr) else f"{label}:"
    print(label, visible(message), file=sys.stderr)


def coloured(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of numbers are set right, floats with two decimals, None as a dash. Only a terminal wraps lines."""
    if is_quiet():
        return
    titles, cells = list(map(visible, header)), [[_cell(value) for value in row] for row in rows]
    columns = list(zip(titles, *cells, strict=True))
    right = [
        all(c.lstrip("+-").replace(".", "", 1).isdigit() for c in column[1:] if c not in "-") for column in columns
    ]
    widths = [max(map(_width, column)) for column in columns]
    if sys.stdout.isatty() and sum(widths) + 2 * (len(widths) - 1) > shutil.get_terminal_size().columns:
        _wrapped(titles, cells, right)
        return
    for row in [titles, *cells]:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(
            gap + cell if r else cell + gap for cell, gap, r in zip(row, gaps, right, strict=True)
        ).rstrip()
        print(click.style(line, bold=True) if row is titles and coloured(sys.stdout) else line)
    sys.stdout.flush()


def _width(text: str) -> int:
    """In a terminal's cells."""
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF") for c in text if unicodedata.category(c) not in ("Mn", "Cf")
    )


def _wrapped(titles: list[str], cells: list[list[str]], right: list[bool]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for title, numeric in zip(titles, right, strict=True):
        grid.add_column(Text(title), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        grid.add_row(*map(Text, row))
    screen = Console(color_system="auto" if coloured(sys.stdout) else None)
    with screen.capture() as captured:
        screen.print(grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else visible(str(value))


class _Notices(logging.Handler):
    """Shows each notice once, however many workers give it."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() in self._shown:
            return
        self._shown.add(record.getMessage())
        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            _aside("note", "cyan", record.getMessage())


@contextmanager
def session() -> Iterator[None]:
    """Show the package's notices, and escape the characters that the output's encoding lacks."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as a service or `2>&-` leaves it
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler, level = _Notices(), _log.level
    _log.addHandler(handler)
    _log.setLevel(logging.INFO)
    try:
        yield
    finally:
        _log.removeHandler(handler)
        _log.setLevel(level)
