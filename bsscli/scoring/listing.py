"""What the audio files of a folder are, by their names."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from bsscli.audio.read import is_audio

_MIXTURES = ("mixture", "mix")
_NO_SOURCES = (*_MIXTURES, "residual", "report.mixture")
_T = TypeVar("_T")


def until_changed(read: Callable[[Path], _T]) -> Callable[[Path], _T]:
    """`read`, with its answer remembered for as long as the file or folder stays the same."""
    remembered = lru_cache(64)(lambda path, *stamp: read(path))

    def ask(path: Path) -> _T:
        return remembered(path, (facts := path.stat()).st_ino, facts.st_ctime_ns) if path.exists() else read(path)

    return ask


def source_files(home: Path) -> list[Path]:
    """In the order of their numbers, if they have any."""
    if not home.is_dir():
        return [home] if home.exists() else []
    return [path for path in audio_in(home) if path.stem.lower() not in _NO_SOURCES]


def mixture_in(folder: Path) -> Path | None:
    return next((path for name in _MIXTURES for path in audio_in(folder) if path.stem.lower() == name), None)


def audio_in(folder: Path) -> list[Path]:
    """A WAV or FLAC file counts even if it is damaged, so that it is an error and not a source fewer. No pipe does."""
    return [
        path
        for path in sorted(folder.iterdir(), key=by_number)
        if not path.name.startswith(".")
        and (path.is_file() or not path.exists())
        and (path.suffix.lower() in (".wav", ".flac") or is_audio(path))
    ]


def by_number(path: Path) -> tuple[int, str]:
    return len(path.name) * path.stem[-1:].isdigit(), path.name


@until_changed
def by_stem(folder: Path) -> dict[str, Path]:
    """A data set's folder is asked about each of its thousands of files."""
    return {path.stem: path for path in audio_in(folder)} if folder.is_dir() else {}


def pairs_by_name(references: Sequence[str], estimates: Sequence[str]) -> dict[int, int]:
    """The estimate for each reference that has the same named stem, such as vocals."""
    theirs = _named(estimates)
    return {index: theirs[stem] for stem, index in _named(references).items() if stem in theirs}


def _named(files: Sequence[str]) -> dict[str, int]:
    """A stem is only numbered if it ends in a digit, or if no more than digits tell it from another."""
    stems = [Path(name).stem.casefold() for name in files]
    words = ["".join(c for c in stem if not c.isdigit()) for stem in stems]
    return {stem: k for k, stem in enumerate(stems) if not stem[-1:].isdigit() and words.count(words[k]) == 1}
