"""Telling the files that bsscli wrote from those that were changed since, by the hashes in their record."""

import hashlib
import json
import os
import re
from itertools import count
from pathlib import Path
from typing import Any

HASHES = "sha256"
ASIDE = re.compile(r"earlier_[0-9]+")  # the folders, in a result's, that hold what could not be thrown away


def digest(path: Path) -> str | None:
    """None for a pipe, which can be read only once, and for a file that cannot be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def hashes(folder: Path, record: dict[str, Any]) -> dict[str, str | None]:
    """Of each of the record's files. Its own is that of its other entries."""
    *others, own = record["files"]
    return {name: digest(folder / name) for name in others} | {own: _of_entries(record)}


def changed(folder: Path, record: dict[str, Any]) -> list[str]:
    """The files that cannot be shown to be as they were written: all, if the record itself is one of them."""
    stored = record[HASHES] if isinstance(record.get(HASHES), dict) else {}
    if stored.get(record["files"][-1]) != _of_entries(record):
        return list(record["files"])
    return [name for name, found in hashes(folder, record).items() if not found or found != stored.get(name)]


def _of_entries(record: dict[str, Any]) -> str:
    entries = {key: value for key, value in record.items() if key != HASHES}
    return hashlib.sha256(json.dumps(entries, sort_keys=True).encode()).hexdigest()


def aside_in(folder: Path) -> Path:
    return next(place for number in count(1) if not os.path.lexists(place := folder / f"earlier_{number}"))
