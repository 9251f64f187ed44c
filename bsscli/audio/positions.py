"""Where an array's microphones are: from a text file, or from a caller."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bsscli.audio.documents import read_text
from bsscli.audio.recording import naming
from bsscli.errors import InputError, UsageError

Positions = tuple[tuple[float, ...], ...]  # X, Y and Z in metres for each channel
MAX_METRES = 2  # across; wider, a talker in the same room has no one direction
_MAX_BYTES = 1 << 20


def as_positions(given: ArrayLike) -> Positions:
    try:
        points = np.asarray(given, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 3 or len(points) < 2 or not np.isfinite(points).all():
        raise UsageError("an array needs the numbers X, Y and Z for each of two or more channels")
    if (width := max(map(float, points.max(axis=0) / 2 - points.min(axis=0) / 2)) * 2) > MAX_METRES:
        raise UsageError(f"the array is {width:g} m wide, and can be {MAX_METRES} m at most; give positions in metres")
    return tuple(map(tuple, points.tolist()))


def read_positions(path: Path) -> Positions:
    """A line for each channel. Spaces, commas or semicolons part its numbers; # begins a comment."""
    with naming(path):
        rows: list[tuple[float, ...]] = []
        for number, line in enumerate(read_text(path, "a list of positions", _MAX_BYTES).splitlines(), 1):
            text = line.partition("#")[0].replace(";", " ").replace('"', " ").replace("−", "-")
            words = text.replace(",", " ").split()
            if len(words) != 3 and len(text.split()) == 3 and "." not in text:  # decimal commas
                words = text.replace(",", ".").split()
            if not words or (not rows and "".join(words).lower() == "xyz"):
                continue
            try:
                x, y, z = map(float, words)
            except ValueError:
                raise InputError(f"line {number} is not X Y Z in metres, such as: 0.03 -0.03 0") from None
            rows.append((x, y, z))
        return as_positions(rows)
