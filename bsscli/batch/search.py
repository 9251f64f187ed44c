"""From the inputs that the user named to jobs, with every conflict refused before any work."""

import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bsscli.audio.read import is_audio
from bsscli.batch.job import REPORT, STDIN, Job
from bsscli.errors import InputError, OutputError
from bsscli.results.edits import ASIDE
from bsscli.results.folder import files_of, identity, real_path
from bsscli.results.outdated import EVALUATION, INDEX, SUMMARY

# A file with one of these suffixes was meant as a recording: if it cannot be read, that is a failure to report.
_RECORDING = re.compile(
    r"\.(wave?|bwf|w64|rf64|flac|aif[fc]?|caf|ogg|opus|mp3|m4a|aac|wma|mka|amr|wv|mp4|mov|mkv|webm|avi|mxf|mts|3gp)",
    re.I,
)
_RESERVED = (SUMMARY, INDEX, EVALUATION, REPORT)  # no result's folder may take the place of one of these files


def is_folder(path: Path) -> bool:
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises where access is denied)


def is_batch(whole: Job) -> bool:
    one_recording = whole.request.tracks or whole.request.join
    return not one_recording and (len(whole.paths) > 1 or is_folder(whole.paths[0]))


def split(whole: Job) -> list[Job]:
    """One job for each recording in `whole.paths`. Their folders mirror the inputs' tree under `whole.out`."""
    references = whole.references and Path(os.path.realpath(whole.references))
    barred = {real_path(whole.out), *filter(None, [references])}
    found = [(file, _free(name)) for path in whole.paths for file, name in _named(path, barred, references)]
    if is_batch(whole):
        jobs = [replace(whole, paths=(path,), place=name, among_others=len(found) > 1) for path, name in found]
    else:
        jobs = [replace(whole, paths=tuple(path for path, _ in found), place=Path(found[0][1].name))]
    if whole.one_file:
        return jobs
    _refuse_shared_folders(jobs)
    if whole.existing == "refuse":
        _refuse_earlier_results(jobs)
    return _with_needs(jobs) if jobs[1:] and whole.existing != "refuse" else jobs


def _named(path: Path, barred: set[Path], references: Path | None) -> list[tuple[Path, Path]]:
    """The recordings at `path`, each with the name of its result's folder."""
    if not is_folder(path):
        return [(path, Path("stdin" if path == STDIN else _stem(path)))]
    found = list(_search(path, barred | {path.resolve()}, references))
    if not found:
        raise InputError(f"{path}: there is no recording in this folder; earlier results are passed over")
    return [(file, file.parent.relative_to(path) / _stem(file)) for file in found]


def _stem(path: Path) -> str:
    return path.stem if path.stem.strip(".") else path.name  # "...wav" must not lead out of the folder


def _free(place: Path) -> Path:
    return Path(*(part + "_" * (part.casefold() in _RESERVED) for part in place.parts))


def _search(folder: Path, barred: set[Path], references: Path | None) -> Iterator[Path]:
    """Recordings under `folder`, but for hidden ones, the `barred` folders, results and true sources."""
    try:
        entries = sorted(folder.iterdir(), key=_natural)
    except OSError:
        yield folder  # its job fails, and says why
        return
    passed = _no_recordings(folder, entries, references)
    for path in entries:
        if path.name.startswith(".") or path in passed:
            continue
        if is_folder(path):
            if path.resolve() not in barred:  # which also ends a circle of links
                yield from _search(path, barred | {path.resolve()}, references)
        elif os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (it might never be written to)
            if _RECORDING.fullmatch(path.suffix):
                logging.getLogger("bsscli").warning("%s is a pipe or a device; to read it, name it as an input", path)
        elif _RECORDING.fullmatch(path.suffix) or is_audio(path):
            yield path


def _no_recordings(folder: Path, entries: list[Path], references: Path | None) -> set[Path]:
    """A result's files go with their folders, such as segments/, and with what was set aside."""
    names = [Path(name).parts[0] for name in files_of(folder / REPORT)]
    names += ["references", "responses"] if folder / "scene.json" in entries else []
    names += [path.name for path in entries if ASIDE.fullmatch(path.name)] if names else []
    if references and folder.resolve().is_relative_to(references):
        from bsscli.scoring.layout import references_in

        with suppress(OSError):
            names += [path.name for path in references_in(folder)]
    return {folder / name for name in names}


def _natural(path: Path) -> list[int | str]:
    """Sorts take2 before take10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path.name))]


def _refuse_shared_folders(jobs: Sequence[Job]) -> None:
    ignores_case = sys.platform in ("darwin", "win32")
    owners: dict[str, Job] = {}
    for job in jobs:
        place = os.path.realpath(job.folder)
        owner = owners.setdefault(place.casefold() if ignores_case else place, job)
        if owner is not job:
            raise InputError(
                f"{owner.name} and {job.name} would both be written to {job.folder}; "
                "rename one, or separate them with different -o"
            )


def _with_needs(jobs: list[Job]) -> list[Job]:
    """Tell each job which files of its earlier result are inputs or references of any, so that it replaces none."""
    read = {identity(path) for job in jobs for path in job.paths}
    for job in jobs:
        with suppress(InputError, OSError):  # the job will say so
            read.update(map(identity, truth.files if (truth := job.truth()) else []))
    read.discard(None)
    earlier = ([job.folder / name for name in files_of(job.folder / REPORT)] for job in jobs)
    needs = (tuple(path for path in files if identity(path) in read) for files in earlier)
    return [replace(job, needed=needed) for job, needed in zip(jobs, needs, strict=True)]


def _refuse_earlier_results(jobs: Sequence[Job]) -> None:
    if taken := [job.folder for job in jobs if files_of(job.folder / REPORT)]:
        where = f"{taken[0]} and {len(taken) - 1} more" if taken[1:] else taken[0]
        raise OutputError(f"a result already exists in {where}; use --overwrite to replace, or --resume to keep")
