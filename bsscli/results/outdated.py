"""Summaries and pages of scores go when a result that they describe is written anew."""

import html
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from bsscli.results.folder import files_of
from bsscli.scoring.listing import until_changed

SUMMARY = "summary.json"
INDEX = "index.html"
EVALUATION = "evaluation.html"
_SIGNATURE = "<footer>Written by bsscli "


def retire(folder: Path) -> None:
    """Remove all that describes the result in `folder`, there and in the folders above."""
    folder = Path(os.path.realpath(folder))
    remove_page(folder / EVALUATION)
    for above in folder.parents:
        place = folder.relative_to(above)
        names = {place.as_posix(), *[place.parent.as_posix()] * (place.name == "mixture")}  # as `evaluate` calls it
        with suppress(OSError):  # such as another user's
            if names & _described(above / EVALUATION):
                remove_page(above / EVALUATION)
        with suppress(OSError):
            if place.as_posix() in _described(above / SUMMARY):
                for name in files_of(above / SUMMARY):
                    (above / name).unlink(missing_ok=True)


def remove_page(page: Path) -> None:
    """With the audio that only it plays, if it is a page of `evaluate`."""
    if _SIGNATURE in _text(page):
        for path in page.parent.iterdir():
            if re.fullmatch(rf"\.{re.escape(page.stem)}\.[0-9]+\.mp3", path.name):
                path.unlink(missing_ok=True)
        page.unlink(missing_ok=True)


@until_changed
def _described(path: Path) -> set[str]:
    """The places of the results that a summary or an index lists. Every job of a batch asks, and the first reads."""
    text = _text(path)
    if path.name == EVALUATION:
        linked = re.findall(f'href="([^"]*)/{EVALUATION}"', text)
        unscored = re.findall('<td class="name">([^<]*)</td>', text)
        return {os.fsdecode(unquote_to_bytes(url)) for url in linked} | set(map(html.unescape, unscored))
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return {line["folder"] for line in json.loads(text)["results"]}
    return set()


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            return path.read_text("utf-8", "replace")
    return ""
