"""A scene on disk: its audio, and the scene.json from which it can be made again."""

import logging
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bsscli.audio.documents import FORMAT, document, seen_from
from bsscli.audio.read import naming, open_audio
from bsscli.audio.rttm import TURNS, as_rttm
from bsscli.audio.write import save
from bsscli.errors import InputError, suggestion
from bsscli.simulate.scene import Scene

_log = logging.getLogger("bsscli")
RECORD = "scene.json"
PATHS = ("sources", "responses", "noise")  # the settings that are lists of files
_REMARKS = ("format", "version", "command", "measured", "files", "sha256")  # they do not shape a scene


@contextmanager
def opened(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The settings with a recording in place of each path."""
    with ExitStack() as stack:

        def recording(path: Any) -> Any:
            if not isinstance(path, str | os.PathLike):
                return path
            with naming(path):
                found = stack.enter_context(open_audio(path))
            for warning in found.warnings:
                _log.warning("%s: %s", path, warning)
            return found

        yield settings | {key: list(map(recording, settings[key])) for key in PATHS if settings.get(key) is not None}


def write_truth(scene: Scene, folder: Path) -> None:
    """The turns, and the audio as 32-bit float, one source at a time."""
    (folder / TURNS).write_text(as_rttm(scene.turns, "mixture"), encoding="ascii", newline="")
    save(folder / "mixture.wav", scene.mixture, scene.rate)
    parts = {"references": scene.reference}
    if scene.description["command"] == "room":
        parts["responses"] = lambda source: scene.responses[source]
    for name, part in parts.items():
        (folder / name).mkdir()
        for k in range(len(scene.sources)):
            save(folder / name / f"source_{k + 1}.wav", part(k), scene.rate)


def describe(scene: Scene, paths: dict[str, list[Path]], folder: Path, version: str) -> dict[str, Any]:
    """scene.json for `folder`. Paths are relative to it, so that a project can move as a whole."""
    named = {key: [seen_from(folder, path) for path in group] for key, group in paths.items()}
    return {"format": FORMAT, "version": version, "command": scene.description["command"]} | named | scene.description


def read_settings(path: Path, command: str, known: Collection[str]) -> dict[str, Any]:
    """The arguments of `command` that a scene.json holds. The command itself checks their values."""
    with document(path, "scene") as found:
        if "sources" not in found:
            raise InputError('not a scene: it has no "sources"')
        if found.get("command", command) != command:
            raise InputError(f"its command is {found['command']!r}, not {command!r}")
        names = {"mixing_matrix" if name == "matrix" else name: name for name in known}
        for key in sorted(found.keys() - names.keys() - set(_REMARKS)):
            raise InputError(f"there is no setting {key!r}; {suggestion(key, list(names))}")
        settings = {name: found[key] for key, name in names.items() if found.get(key) is not None}
        for key in settings.keys() & PATHS:
            if not isinstance(settings[key], list) or not all(
                isinstance(n, str) and "\0" not in n for n in settings[key]
            ):
                raise InputError(f'"{key}" must be a list of file names')
            settings[key] = [path.parent / name for name in settings[key]]
        return settings
