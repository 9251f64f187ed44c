"""The places of a whole recording, from those of its clips. A seat is a place that is known again from clip to clip."""

from dataclasses import dataclass

import numpy as np

from bsscli.analysis.places import Place, link_odds
from bsscli.analysis.points import FRAME_SECONDS
from bsscli.analysis.survey import Heard
from bsscli.analysis.voices import CELL
from bsscli.arrays import Array

_MOST_SEATS = 48  # beyond these, a place joins the seat that it is most like


@dataclass
class Seat:
    place: Place
    stays: list[tuple[int, Heard]]  # the first frame of a clip, and how it was heard there

    def counts(self, start: int, stop: int) -> Array:
        """Its points in each of these frames."""
        counts = np.zeros(stop - start, np.float32)
        for first, heard in self.stays:
            if (a := max(first, start)) < (b := min(first + len(heard.counts), stop)):
                counts[a - start : b - start] = np.maximum(
                    counts[a - start : b - start], heard.counts[a - first : b - first]
                )
        return counts

    def voices_around(self, seconds: Array) -> tuple[Array, Array]:
        """Its voice before and after each of these times, (time, entry)."""
        times = np.concatenate([first + CELL * (np.arange(len(heard.voices)) + 0.5) for first, heard in self.stays])
        cells = np.vstack([heard.voices for _, heard in self.stays])[np.argsort(times)]
        sums = np.cumsum(np.pad(cells, [(1, 0), (0, 0)]), axis=0, dtype=float)
        before = sums[np.searchsorted(np.sort(times) * FRAME_SECONDS, seconds)]
        return before + 1e-9, sums[-1] - before + 1e-9

    @property
    def powers(self) -> Array:
        return np.asarray(sum(heard.powers for _, heard in self.stays))

    @property
    def log_odds(self) -> float:
        """That it is a source of its own, in its best clip. Clips repeat each other's errors, so they do not add."""
        odds = np.clip([heard.odds for _, heard in self.stays], 1e-4, 1 - 1e-4)
        return float(np.log(odds / (1 - odds)).max())

    @property
    def speech(self) -> float:
        sizes = [heard.counts.sum(dtype=float) + 1e-3 for _, heard in self.stays]
        return float(np.average([heard.speech for _, heard in self.stays], weights=sizes))


def seat_all(
    seats: list[Seat], start: int, places: list[Place], heard: list[Heard], links: Array | None = None
) -> None:
    """Give each place of a clip that begins at the frame `start` its seat, which may be a new one."""
    if links is None and seats and places:
        links = link_odds(places, [seat.place for seat in seats])
    for index, (place, one) in enumerate(zip(places, heard, strict=True)):
        if links is not None and links.size and (links[index].max() > 0.5 or len(seats) >= _MOST_SEATS):
            seat = seats[int(links[index].argmax())]
            seat.place += place
            seat.stays.append((start, one))
        else:
            seats.append(Seat(place, [(start, one)]))
