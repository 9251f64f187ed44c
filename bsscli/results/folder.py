"""An output folder that appears whole or not at all, and never costs a file that bsscli did not write.

A result is a folder's *record* (report.json or scene.json) and the files that the record lists under "files".
It is built in a hidden work folder. A new folder then appears by one rename. In an existing one the old files
move out, record first, and the new ones move in, record last. Until that last step the moves can be undone,
which happens at once after an error, and at the next run after a kill. After it the old files are deleted, but
for those that somebody may have edited.
"""

import errno
import filecmp
import hashlib
import json
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bsscli.errors import OutputError
from bsscli.results import edits, interrupts


@contextmanager
def staged(
    folder: Path, record: str, *, overwrite: bool = False, inputs: Iterable[Path] = (), notes: list[str] | None = None
) -> Iterator[Path]:
    """An empty folder to fill, with the JSON object `record` among its files. On success they move to `folder`.

    An earlier result is an error unless `overwrite`, and always if one of the `inputs` is a part of it.
    With `notes`, the record gets its files' hashes, and a note tells of earlier files that are set aside for theirs.
    """
    try:
        with _work_folder(real_path(folder), record, notes) as work:
            wrecked = overwrite and notes is not None and _is_cut_short(folder / record)
            old = [] if wrecked else _replaceable(folder, record, overwrite, inputs)
            (work / "new").mkdir()
            yield work / "new"
            names = _list_in_record(work / "new", record, hashed=notes is not None)
            if wrecked and notes is not None:  # its list of files is lost, so all that is in the way counts as its own
                _refuse_inputs(folder, names, inputs)
                notes += _set_aside(names, folder, folder, f"the earlier {Path(record).stem} was damaged")
            moving = [name for name in names if name in old or _is_vacant(folder / name, work / "new" / name)]
            interrupts.check()
            _publish(work, real_path(folder), old, moving)
    except OSError as error:
        raise OutputError(f"cannot write {folder}: {error.strerror or error}") from error


def recover(folder: Path, record: str, notes: list[str]) -> None:
    """Put back the result that a killed run was replacing, and remove its work. `staged` does so by itself."""
    with suppress(OSError, OutputError):
        if _work_place(real_path(folder), record).exists():
            with _work_folder(real_path(folder), record, notes):
                pass


def real_path(output: Path) -> Path:
    """Where an output's links lead."""
    try:
        output.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise OutputError(f"{output} leads into a loop of links; mend them, or write elsewhere") from None
    return Path(os.path.realpath(output))


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="ascii")


def read_record(path: Path) -> dict[str, Any] | None:
    """The record at `path`, or None if there is none that bsscli wrote."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        record: dict[str, Any] = json.loads(path.read_bytes() if path.is_file() else "")  # a pipe would block
        inside = all(not Path(name).anchor and ".." not in Path(name).parts for name in record["files"])
        if inside and "format" in record and record["files"][-1] == path.name:
            return record
    return None


def files_of(path: Path) -> list[str]:
    """The files of the result whose record is at `path`, the record last."""
    record = read_record(path)
    return record["files"] if record else []


def identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file; None if there is none."""
    try:
        return (facts := path.stat()).st_dev, facts.st_ino
    except OSError:
        return None


def _list_in_record(new: Path, record: str, hashed: bool) -> list[str]:
    found = {path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file()}
    names = [*sorted(found - {record}), record]
    entries = {"format": 1} | json.loads((new / record).read_bytes()) | {"files": names}
    write_json(new / record, entries | {edits.HASHES: edits.hashes(new, entries)} if hashed else entries)
    return names


def _replaceable(folder: Path, record: str, overwrite: bool, inputs: Iterable[Path]) -> list[str]:
    """The files of the earlier result, once it is sure that they may go."""
    old = [name for name in files_of(folder / record) if (folder / name).is_file()]
    if old and not overwrite:
        raise OutputError(f"{folder} already holds a result; use --overwrite to replace it, or another -o")
    _refuse_inputs(folder, old, inputs)
    if not old and os.path.lexists(folder / record):
        raise _in_the_way(folder / record)
    return old


def _refuse_inputs(folder: Path, names: list[str], inputs: Iterable[Path]) -> None:
    parts = {identity(folder / name) for name in names} - {None}
    for path in inputs:
        if identity(path) in parts:
            raise OutputError(f"{path} is an input and would be replaced; use another -o")


def _is_cut_short(record: Path) -> bool:
    """Whether it is the start of a record and no more, or nothing, as after a power cut or a broken copy."""
    if not record.is_file() or read_record(record):
        return False
    start, text = b'{\n  "format": 1,\n  "version"', record.read_bytes().rstrip(b"\0").replace(b"\r", b"")
    return start.startswith(text[: len(start)])


def _is_vacant(place: Path, new: Path) -> bool:
    """False where the very same bytes lie already, as they do when only a result's record was deleted."""
    if not os.path.lexists(place):
        return True
    if place.is_file() and filecmp.cmp(place, new, shallow=False):
        return False
    raise _in_the_way(place)


def _in_the_way(path: Path) -> OutputError:
    return OutputError(f"{path} is in the way and is no part of a result; move it, or use another -o")


def _publish(work: Path, folder: Path, old: list[str], new: list[str]) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # a result nested in this one may have made the folder just now
            (work / "new").rename(folder)
            return
    for name in new if old else []:  # a power cut must not take both results
        with (work / "new" / name).open("r+b") as file:
            os.fsync(file.fileno())
    _move([name for name in old[::-1] if (folder / name).exists()], folder, work / "old")
    _move(new, work / "new", folder)
    for emptied in {(folder / name).parent for name in old} - {folder}:
        with suppress(OSError):
            emptied.rmdir()


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(target / name)


def _clear(work: Path, folder: Path, record: str, notes: list[str] | None) -> None:
    """Undo an unfinished `_publish`, or save the edits that a finished one displaced, and empty the work folder.

    It is safe to repeat from any point.
    """
    new, old = work / "new", work / "old"
    if names := files_of(new / record):
        _move([name for name in names if not (new / name).exists() and (folder / name).exists()], folder, new)
        _move([name for name in files_of(old / record) if (old / name).exists()], old, folder)
        (new / record).unlink()
    elif notes is not None and (earlier := read_record(old / record)):
        names = edits.changed(old, earlier)  # the record moves last, if at all, and so tells what is left to save
        why = f"the earlier {Path(record).stem} was edited" if record in names else "edited or damaged"
        why = why if edits.HASHES in earlier else "the earlier result has no hashes to show that it is unedited"
        notes += _set_aside(names, old, folder, why)
    for part in (new, old):
        if part.exists():
            shutil.rmtree(part)


def _set_aside(names: list[str], source: Path, folder: Path, why: str) -> list[str]:
    """Move those that hold anything into a new folder within `folder`, remove the empty ones, and give a note."""
    present = [name for name in names if os.path.lexists(source / name)]
    saved = [name for name in present if (source / name).lstat().st_size]
    _move(saved, source, aside := edits.aside_in(folder))
    for name in set(present) - set(saved):
        (source / name).unlink()
    some = ", ".join(saved[:3]) + f" and {len(saved) - 3} more" * bool(saved[3:])
    return [f"{why}: {some} moved aside into {aside.name}/"] if saved else []


@contextmanager
def _work_folder(folder: Path, record: str, notes: list[str] | None) -> Iterator[Path]:
    """A locked, empty folder on the same file system as `folder`."""
    work = _work_place(folder, record)
    if not work.parent.is_dir():
        raise OutputError(f"{work.parent} is a file, where a folder is needed; use another -o")
    work.mkdir(exist_ok=True)
    if work.parent.stat().st_mode & stat.S_ISVTX and work.lstat().st_uid != os.geteuid():  # as in /tmp
        raise OutputError(f"{work} belongs to another user; use another -o")
    with (work / "lock").open("w") as lock:
        if not _acquire(lock.fileno()):
            raise OutputError(f"another run is writing {folder}; wait for it, or use another -o")
        try:
            _clear(work, folder, record, notes)
            yield work
        finally:
            _clear(work, folder, record, notes)
            shutil.rmtree(work, ignore_errors=True)
    with suppress(OSError):  # NFS and Windows keep a file for as long as it is open
        work.rmdir()


def _work_place(folder: Path, record: str) -> Path:
    """Where a killed run left its work, or else in the nearest folder that exists, so that a failure leaves none."""
    homes = [home for home in (folder, *folder.parents) if os.path.lexists(home)]
    places = [home / f".bsscli-{_digest(folder.relative_to(home) / record)}.partial" for home in homes]
    return next((place for place in places if os.path.lexists(place)), places[0])


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def _acquire(descriptor: int) -> bool:
    """Lock a file until it is closed or the process dies. Where the system has no locks, go on without."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
    return True
