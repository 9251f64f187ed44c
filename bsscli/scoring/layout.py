"""Which files are references, estimates and mixtures, and which folders belong together."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from bsscli.audio.documents import document
from bsscli.audio.rttm import TURNS
from bsscli.errors import InputError
from bsscli.scoring.datasets import DataSet
from bsscli.scoring.listing import by_stem, mixture_in, source_files

ALONE = "."  # the name of a recording that is no part of a tree
_log = logging.getLogger("bsscli")


@dataclass(frozen=True)
class Truth:
    """What is known of one recording."""

    home: Path  # a folder with a file for each source, or a file with a channel for each
    mixture: Path | None = None
    scene: Path | None = None
    turns: Path | None = None
    spread: tuple[Path, ...] = ()  # in a data set, the sources; `home` then only names the utterance

    @property
    def files(self) -> list[Path]:
        return [*(self.spread or source_files(self.home)), *filter(None, [self.mixture, self.scene, self.turns])]


@dataclass(frozen=True)
class Case:
    name: str  # its place in the tree
    truth: Truth
    estimates: Path  # as `Truth.home` is; it may be missing
    spread: tuple[Path, ...] = ()

    @property
    def report(self) -> Path:
        return self.estimates / "report.json"


def find_cases(references: Path, estimates: Path, mixture: Path | None = None) -> list[Case]:
    """One case for each set of references in the tree, with the estimates that are in the same place of the other."""
    cases: list[Case] = []
    for place, found in _truths(references, PurePath(), set()):
        if isinstance(found, DataSet):
            cases += _cases_of(found, place, estimates, mixture)
        elif mixture and place.parts:
            raise InputError(f"{references} is a tree, whose mixtures lie with their references; leave out --mixture")
        else:
            cases.append(_case(place, replace(found, mixture=mixture or found.mixture), estimates))
    if not cases:
        raise _none_in(references)
    return cases


def truth_for(references: Path, place: PurePath, mix: str) -> Truth:
    """The references of the result at `place` in a tree, whose recording lies in a folder called `mix`."""
    for folder in (references / place, *[references / place.parent] * (place.name == "mixture")):
        if not DataSet.of_references(folder) and (truth := _truth_in(folder)):
            return truth
    for above in place.parents[:2]:
        if (data := DataSet.of_references(references / above)) and (files := data.files(place.name, mix)):
            return Truth(data.folder / place.name, spread=files)
    if truth := _truth_in(references):
        return truth
    raise _none_in(references / place if references.exists() else references)


def references_in(folder: Path) -> list[Path]:
    """Of a folder among the references, the entries that are true sources and no recordings."""
    if (data := DataSet.of_references(folder)) and data.mixtures:
        return [*data.sources, folder / "noise"]
    return [*source_files(folder), folder / "references"] if mixture_in(folder) else []


def _truth_in(place: Path) -> Truth | None:
    home = place / "references" if (place / "references").is_dir() else place
    if not source_files(home):
        return None
    if not home.is_dir():
        return Truth(home)
    folders = [home, home.parent] if home.name == "references" else [home]
    mixture = next(filter(None, map(mixture_in, folders)), None)
    turns = next((folder / TURNS for folder in folders if (folder / TURNS).is_file()), None)
    scene = folders[-1] / "scene.json"
    return Truth(home, mixture, scene if scene.is_file() else None, turns)


def _truths(root: Path, place: PurePath, above: set[Path]) -> Iterator[tuple[PurePath, Truth | DataSet]]:
    folder = root / place
    if found := DataSet.of_references(folder) or _truth_in(folder):
        yield place, found
    elif folder.is_dir() and folder.resolve() not in above:  # which ends a circle of links
        for path in sorted(folder.iterdir()):
            if path.is_dir() and not path.name.startswith("."):
                yield from _truths(root, place / path.name, above | {folder.resolve()})


def _case(place: PurePath, truth: Truth, root: Path) -> Case:
    """Any layout of estimates serves any layout of references."""
    home = root / place
    if (home / "mixture").is_dir() and not source_files(home):  # a scene's result is named after its mixture
        home /= "mixture"
    if home.is_dir() or not place.parts:
        return Case(place.as_posix(), truth, home)
    spread = DataSet.at(home.parent).files(home.name)
    return Case(place.as_posix(), truth, home if spread else by_stem(home.parent).get(home.name, home), spread)


def _cases_of(data: DataSet, place: PurePath, root: Path, mixture: Path | None) -> list[Case]:
    if not data.mixtures:
        _log.info("%s is read as a data set: s1, s2, ... are the sources, and each file is an utterance", data.folder)
    if not place.parts and (root / "report.json").is_file() and data.files(name := root.resolve().name):
        return [_with_truth(Case(ALONE, Truth(data.folder / name), root), data, mixture)]
    if mixture and not mixture.is_dir():
        raise InputError(f"{data.folder} is a data set, so --mixture must be the folder of its mixtures")
    # `separate` on the whole set puts the results under the mixtures' folders.
    mirrored = [place / mix.name for mix in data.mixtures if _holds_folders(root / place / mix.name)]
    places = [top / name for top in mirrored or [place] for name in data.utterances]
    cases = [_with_truth(_case(own, Truth(data.folder / own.name), root), data, mixture) for own in places]
    if data.mixtures[1:] and not any(case.truth.mixture for case in cases):
        names = ", ".join(mix.name for mix in data.mixtures)
        _log.warning("%s holds %s; give the folder that was separated as --mixture", data.folder, names)
    return cases


def _holds_folders(folder: Path) -> bool:
    return folder.is_dir() and any(path.is_dir() for path in folder.iterdir())


def _with_truth(case: Case, data: DataSet, mix: Path | None) -> Case:
    """Of several folders of mixtures, it is the one that the estimates came from."""
    clues = {case.estimates.parent.name}
    if data.mixtures[1:] and case.report.is_file():
        with suppress(InputError), document(case.report, "report") as report:
            clues.add(PurePath(report["input"]["files"][0]).parent.name)
    likely = [folder for folder in data.mixtures if folder.name in clues] or data.mixtures
    mix, name = mix or (likely[0] if len(likely) == 1 else None), case.truth.home.name
    mixture, spread = (by_stem(mix).get(name), data.files(name, mix.name)) if mix else (None, data.files(name))
    return replace(case, truth=replace(case.truth, mixture=mixture, spread=spread))


def _none_in(place: Path) -> InputError:
    cause = "it holds no references" if place.exists() else "no such file or folder"
    return InputError(f"{place}: {cause}; give a folder with one audio file for each true source")
