"""What people pass on, such as a page, names no folder above the paths that they gave: not their home folder."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_START = r"""(?<![^\s'"(])"""  # of a path within a message
_WITH_PATHS = ("input", "references", "estimates", "error", "message", "warnings")


class Scope:
    """The files and folders that a run was given."""

    def __init__(self, given: Iterable[Path | None]) -> None:
        paths = [path for path in given if path]
        self._roots = {Path(os.path.realpath(path)) for path in paths}
        spellings = {*paths, *(path.absolute() for path in paths), *self._roots}
        home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises where there is none)
        above = {path.parent for path in spellings if path != home} - {Path()}
        prefixes = sorted((re.escape(str(path).rstrip(os.sep) + os.sep) for path in above), key=len, reverse=True)
        self._above = re.compile(rf"{_START}(?:{'|'.join(prefixes) or '(?!)'})(?=\S)")
        self._home = re.compile(rf"{_START}{re.escape(str(home))}(?![\w.-])")

    def text(self, text: str) -> str:
        return self._home.sub("~", self._above.sub("", text))

    def document(self, value: Any, key: str = "") -> Any:
        """A copy of a report, a summary or the JSON of scores."""
        if isinstance(value, dict):
            return {name: self.document(entry, name) for name, entry in value.items()}
        if isinstance(value, list):
            return [self.document(entry, key) for entry in value]
        return self.text(value) if isinstance(value, str) and key in _WITH_PATHS else value

    def may_link(self, path: Path, folder: Path) -> bool:
        """Whether the way from `folder` to the file at `path` passes through no folder outside the run."""
        target, start = path.parent.resolve(), folder.resolve()
        passed = [step for step in (target, *target.parents) if not start.is_relative_to(step)]
        return all(any(step.is_relative_to(root) for root in self._roots) for step in passed)
