"""The layout of WSJ0-2mix and LibriMix: s1/, s2/, ... and mix*/, each with a file for every utterance."""

import re
from dataclasses import dataclass
from pathlib import Path

from bsscli.audio.read import open_audio
from bsscli.errors import InputError
from bsscli.scoring.listing import by_number, by_stem, until_changed


@dataclass(frozen=True)
class DataSet:
    folder: Path
    sources: list[Path]  # folders, as the mixtures are
    mixtures: list[Path]

    @classmethod
    def at(cls, folder: Path) -> "DataSet":
        """Whatever of the layout is there. For estimates, that is enough."""
        inside, first = _parts_in(folder), by_stem(folder / "s1").keys()
        mixtures = [path for path in inside if path.name.startswith("mix") and not first.isdisjoint(by_stem(path))]
        return cls(folder, [path for path in inside if path.name.startswith("s")], mixtures)

    @classmethod
    def of_references(cls, folder: Path) -> "DataSet | None":
        """None also for a tree whose recordings happen to be called s1, s2, ..."""
        first = by_stem(folder / "s1")
        if not first or "mixture" in first or "source_1" in first:
            return None
        found = cls.at(folder)
        return found if found.mixtures or _are_parts_of_one(found.files(next(iter(first)))) else None

    @property
    def utterances(self) -> list[str]:
        return list(dict.fromkeys(stem for folder in self.sources for stem in by_stem(folder)))

    def files(self, utterance: str, mix: str = "") -> tuple[Path, ...]:
        """Its sources. The mixtures of LibriMix's and WHAM's mix_single/ hold only the first."""
        folders = self.sources[:1] if mix == "mix_single" else self.sources
        return tuple(path for folder in folders if (path := by_stem(folder).get(utterance)))


@until_changed
def _parts_in(folder: Path) -> list[Path]:
    inside = sorted(folder.iterdir(), key=by_number) if folder.is_dir() else []
    return [path for path in inside if re.fullmatch(r"s[0-9]+|mix.*", path.name) and path.is_dir()]


def _are_parts_of_one(files: tuple[Path, ...]) -> bool:
    """The sources of an utterance are equally long, and those of different recordings seldom are."""
    lengths = set()
    try:
        for path in files:
            with open_audio(path) as recording:
                lengths.add(recording.length)
    except InputError:
        return True  # its scoring will name the fault
    return len(files) > 1 and len(lengths) == 1
