"""A job is one recording and the folder for its result."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bsscli.audio.positions import Positions
from bsscli.pipeline.settings import Settings

if TYPE_CHECKING:
    from bsscli.scoring.layout import Truth

REPORT = "report.json"
STDIN = STDOUT = Path("-")


@dataclass(frozen=True)
class Request:
    """The options that shape a result. A result made with others is stale; a new option's default must change none."""

    settings: Settings
    tracks: bool = False
    join: bool = False
    channels: tuple[int, ...] | None = None
    start: float = 0
    duration: float | None = None
    flac: bool = False
    html: bool = False
    align: bool = True
    mp3: bool = False
    segments: bool = False
    array: Positions | None = None  # as given, which may be for more channels than are picked


@dataclass(frozen=True)
class Job:
    paths: tuple[Path, ...]
    out: Path
    request: Request
    references: Path | None = None
    existing: Literal["refuse", "resume", "overwrite"] = "refuse"  # what to do about an earlier result
    place: Path = Path()  # of the result under `out`, and of its references in a mirrored tree
    needed: tuple[Path, ...] = ()  # files of the earlier result that other jobs read
    turns: Path | None = None
    array: Path | None = None  # the file that the request's array came from
    one_file: bool = False  # `out` is an audio file or standard output
    among_others: bool = False  # in a batch

    @property
    def folder(self) -> Path:
        return self.out.parent if self.one_file else self.out / self.place

    @property
    def inputs(self) -> list[Path]:
        """What must not be replaced, but for the references."""
        return [*self.paths, *self.needed, *filter(None, [self.turns, self.array])]

    @property
    def name(self) -> str:
        return "stdin" if self.paths[0] == STDIN else str(self.paths[0])

    def truth(self) -> "Truth | None":
        if not self.references:
            return None
        from bsscli.scoring.layout import truth_for

        return truth_for(self.references, self.place, self.paths[0].absolute().parent.name)

    def absolute(self) -> "Job":
        """The job for a worker whose working directory is another."""
        references, turns, array = (path and path.absolute() for path in (self.references, self.turns, self.array))
        paths, needed = (tuple(path.absolute() for path in group) for group in (self.paths, self.needed))
        return replace(
            self, paths=paths, out=self.out.absolute(), references=references, needed=needed, turns=turns, array=array
        )


class Done(NamedTuple):
    status: Literal["separated", "kept", "failed"]
    report: dict[str, Any]  # empty after a failure
    error: str | None = None  # also of a result that lacks its scores or its page
    exit_status: int = 0
    notes: Sequence[str] = ()  # of files that were set aside


def failed(error: str, exit_status: int = 1) -> Done:
    return Done("failed", {}, error, exit_status)


Progress = Callable[[Job, str, float], None]  # a job, what it is doing, and the share of it that is done
Results = Generator[tuple[Job, Done], None, None]
