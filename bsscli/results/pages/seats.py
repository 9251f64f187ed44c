"""Who sat where: the array from above, with each source in its direction."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bsscli.analysis.directions import line_of
from bsscli.arrays import TINY
from bsscli.pipeline.report import Source

_ARRAY, _RING, _SEAT = 24, 86, 11  # radii, in a picture that reaches 100 from its middle
_RINGS = 3  # for sources that would hide each other; they stay clear of the array


def seating(array: Sequence[Sequence[float]], numbers: Sequence[int], sources: Sequence[Source]) -> dict[str, Any]:
    """Places in the picture as complex numbers, with Y up. A linear array's sources each have a mirror image."""
    positions = np.array(array, float)
    mics = (positions - positions.mean(axis=0)) @ [1, 1j, 0]
    line, taken, seats = line_of(positions), list[complex](), []
    for source in sources:
        azimuth, places = source.get("azimuth_degrees"), []
        if azimuth is not None:
            ways = np.exp(1j * np.radians([azimuth] if line is None else [azimuth, 2 * line - azimuth]))
            radii = [_RING - 2 * _SEAT * ring for ring in range(_RINGS)]
            radius = max(radii, key=lambda r: min([2 * _SEAT - 1, *(abs(r * ways[0] - seat) for seat in taken)]))
            places = (radius * ways).tolist()
        taken += places
        mirror = None if azimuth is None or line is None else (2 * line - azimuth) % 360
        seats.append({"file": source["file"], "azimuth": azimuth, "mirror": mirror, "places": places})
    return {
        "mics": list(zip(numbers, (mics * _ARRAY / (np.abs(mics).max() + TINY)).tolist(), strict=True)),
        "centimetres": 100 * np.abs(mics[:, None] - mics).max(),
        "line": line,
        "seats": seats,
        "ring": _RING,
        "radius": _SEAT,
    }
