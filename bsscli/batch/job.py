"""A job is one recording and the folder for its result."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bsscli.pipeline.settings import Settings

if TYPE_CHECKING:
    from bsscli.scoring.layout import Truth

REPORT = "report.json"
STDIN = Path("-")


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


@dataclass(frozen=True)
class Job:
    paths: tuple[Path, ...]
    out: Path
    request: Request
    references: Path | None = None
    existing: Literal["refuse", "resume", "overwrite"] = "refuse"  # what to do about an earlier result
    place: Path = Path()  # of the result under `out`, and of its references in a mirrored tree
    needed: tuple[Path, ...] = ()  # files of the earlier result that other jobs read

    @property
    def folder(self) -> Path:
        return self.out / self.place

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
        references = self.references and self.references.absolute()
        paths, needed = (tuple(path.absolute() for path in group) for group in (self.paths, self.needed))
        return replace(self, paths=paths, out=self.out.absolute(), references=references, needed=needed)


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
