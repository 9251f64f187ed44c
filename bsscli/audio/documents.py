"""The files that go with audio: reading bsscli's JSON documents, and writing a file in one step."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bsscli.audio.recording import naming
from bsscli.errors import InputError, OutputError

FORMAT = 1  # of reports, summaries, scenes, baselines and the JSON of scores


@contextmanager
def document(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    """A JSON object to take fields from. A field that is missing or malformed becomes an error that names the file."""
    with naming(path):
        try:
            found = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        except OSError as error:
            raise InputError(f"cannot read the {kind}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}") from None
        try:
            if not isinstance(found, dict):
                raise TypeError("it is not a JSON object")
            if found.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
                raise InputError(f"its format is {found['format']!r}, and this version of bsscli reads {FORMAT}")
            yield found
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"not a {kind} of bsscli: it has no {error}") from None
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(f"not a {kind} of bsscli: {error}") from None


def read_text(path: Path, kind: str, most: int) -> str:
    """A file of at most so many bytes, as an editor or a spreadsheet saves it."""
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
        if len(data) > most:
            raise InputError(f"{kind} can have at most {most >> 20} MiB; give only this recording's lines")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"cannot read it as {kind}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"this is not text in UTF-8 or UTF-16; give {kind}, saved as one of those") from None


def number(value: Any) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError(f"{json.dumps(value)} stands where a number belongs")
    return float(value)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"{key!r} is given twice")
    return dict(pairs)


def seen_from(folder: Path, path: Path) -> str:
    """A relative path survives moving the project, and tells no reader of a document where its author lives."""
    target, home = path.parent.resolve() / path.name, folder.resolve()
    return (Path(os.path.relpath(target, home)) if target.anchor == home.anchor else target).as_posix()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path` in one step. A device or a pipe is written directly."""
    try:
        if path.exists() and not path.is_file():
            yield path
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".bsscli-{os.getpid()}{path.suffix}.partial")
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
