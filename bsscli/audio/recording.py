"""A signal with what its file says about it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from bsscli.arrays import Array
from bsscli.dsp.signal import View
from bsscli.errors import BsscliError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Recording(View):
    """A `Signal` whose full scale is 1, and a context manager that closes its files."""

    path: PathLike  # of the first file; "-" is standard input
    format: str
    subtype: str  # libsndfile's name for the encoding, such as PCM_24
    bits: int | None  # None for a lossy encoding
    is_float: bool
    time_reference: int | None  # BWF: samples from midnight to the first sample
    numbers: list[int]  # the channels as the user counts them, from 1
    warnings: list[str]
    close: Callable[[], None]

    @property
    def facts(self) -> dict[str, Any]:
        """For a report."""
        return {"format": self.format, "subtype": self.subtype, "time_reference": self.time_reference}

    def read(self, start: int, stop: int) -> Array:
        return self.signal.read(start, stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def display_name(path: PathLike) -> str:
    return "stdin" if path == "-" else os.fspath(path)


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put a file's name before the message of an error raised inside, unless a `naming` further in has done so."""
    try:
        yield
    except BsscliError as error:
        if "filename" not in vars(error):
            vars(error)["filename"] = name = display_name(path)
            error.args = (f"{name}: {error}",)
        raise
