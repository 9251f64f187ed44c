"""A job is one recording and the folder for its result."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from bsscli.pipeline.settings import Settings

REPORT = "report.json"
STDIN = Path("-")


@dataclass(frozen=True)
class Request:
    """The options that shape a result. A result made with others is stale."""

    settings: Settings
    tracks: bool = False
    join: bool = False
    channels: tuple[int, ...] | None = None
    start: float = 0
    duration: float | None = None
    flac: bool = False
    html: bool = False


@dataclass(frozen=True)
class Job:
    paths: tuple[Path, ...]
    out: Path
    request: Request
    references: Path | None = None
    existing: Literal["refuse", "resume", "overwrite"] = "refuse"  # what to do about an earlier result
    place: Path = Path()  # of the result under `out`, and of its references in a mirrored tree

    @property
    def folder(self) -> Path:
        return self.out / self.place

    @property
    def name(self) -> str:
        return "stdin" if self.paths[0] == STDIN else str(self.paths[0])

    def absolute(self) -> "Job":
        """The job for a worker whose working directory is another."""
        references = self.references and self.references.absolute()
        paths = tuple(path.absolute() for path in self.paths)
        return replace(self, paths=paths, out=self.out.absolute(), references=references)


@dataclass(frozen=True)
class Done:
    status: Literal["separated", "kept", "failed"]
    report: dict[str, Any]  # empty after a failure
    error: str | None = None
    exit_status: int = 0


def failed(error: str, exit_status: int = 1) -> Done:
    return Done("failed", {}, error, exit_status)


Progress = Callable[[Job, str, float], None]  # a job, what it is doing, and the share of it that is done
Results = Generator[tuple[Job, Done], None, None]
