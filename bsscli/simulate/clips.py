"""The clean clips from which scenes are drawn."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bsscli.audio.read import is_audio
from bsscli.errors import InputError
from bsscli.simulate.chance import Rng

_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aif", ".aiff")  # any other file is looked into


@dataclass(frozen=True)
class Clips:
    talkers: list[list[Any]]  # the clips of each: paths, or whatever `room` takes as a source

    @classmethod
    def of(cls, given: "Clips | str | os.PathLike[str] | Sequence[Any]") -> "Clips":
        """Each item of a list is a talker, and so is each file or subfolder of a folder."""
        if isinstance(given, Clips):
            return given
        if not isinstance(given, str | os.PathLike):
            return cls([[clip] for clip in given])
        folder = Path(given)
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        found = [(path, clips) for path in _entries(folder) if (clips := list(_search(path, {folder.resolve()})))]
        if not found:
            raise InputError(f"{folder}: there is no clip in this folder; scenes and results are passed over")
        if len(found) == 1 and found[0][0].is_dir():
            return cls.of(found[0][0])
        return cls([clips for _, clips in found])

    def __len__(self) -> int:
        return len(self.talkers)

    def shuffled(self, rng: Rng, most: int) -> list[Any]:
        """A clip each of different talkers. Asking for more leaves the first ones as they were."""
        order, parts = rng.permutation(len(self))[:most], rng.random(most)
        return [self.talkers[k][int(part * len(self.talkers[k]))] for k, part in zip(order, parts, strict=False)]


def _entries(folder: Path) -> list[Path]:
    """In an order that is the same on every system."""
    entries = sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=lambda path: path.name)
    return entries * (not {"scene.json", "report.json"} & {path.name for path in entries})


def _search(path: Path, above: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        if path.suffix.lower() in _SUFFIXES or (path.is_file() and is_audio(path)):
            yield path
    elif path.resolve() not in above:  # which ends a circle of links
        for entry in _entries(path):
            yield from _search(entry, above | {path.resolve()})
