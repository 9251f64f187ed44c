"""Where each of the user's files lies in a recording, and the time stamps that say so."""

from dataclasses import dataclass

from bsscli.audio.recording import PathLike, Recording

_DAY = 86_400


@dataclass(frozen=True)
class Part:
    """One file, with its own rate, length and encoding."""

    path: PathLike
    rate: int
    length: int
    bits: int | None
    is_float: bool
    time_reference: int | None
    start: int  # the recording's sample at which the file begins; negative if the recording begins later
    numbers: tuple[int, ...]  # for each of the file's channels, its number in the recording, picked or not

    @classmethod
    def of(cls, file: Recording, start: int, numbers: tuple[int, ...]) -> "Part":
        return cls(file.path, file.rate, file.length, file.bits, file.is_float, file.time_reference, start, numbers)


@dataclass(frozen=True)
class Assembled(Recording):
    """A recording that knows its files."""

    parts: tuple[Part, ...] = ()
    in_sync: bool = False  # the user vouches for the channels' timing, so no clock is corrected


def stamped_gap(first: Recording, second: Recording, near: float) -> float | None:
    """Seconds from one start to the other by the BWF stamps. They restart at midnight, so the day is that `near`est."""
    if first.time_reference is None or second.time_reference is None:
        return None
    gap = second.time_reference / second.rate - first.time_reference / first.rate
    return gap - _DAY * round((gap - near) / _DAY)


def moved_stamp(stamp: int, samples: int, rate: int) -> int:
    """A stamp so much later. It restarts at midnight, unless it is already one that counts on past that."""
    return stamp + samples if stamp >= _DAY * rate <= stamp + samples else (stamp + samples) % (_DAY * rate)
