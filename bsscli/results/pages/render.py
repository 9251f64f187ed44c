"""Filling the templates. Every value is escaped, so users' text stays text."""

import base64
import os
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2

from bsscli import __version__
from bsscli.audio.documents import write_text
from bsscli.pipeline.confidence import FULL_CONFIDENCE_DB
from bsscli.results.pages import verdict
from bsscli.text import clock, visible


def render(template: str, path: Path, **values: object) -> None:
    write_text(path, _environment().get_template(template).render(version=__version__, **values))


def relative_url(path: Path, folder: Path) -> str:
    """`path` for a page in `folder`. Quoting also keeps a name with a colon from being read as a scheme."""
    target, home = path.parent.resolve() / path.name, folder.resolve()
    if target.anchor != home.anchor:
        return target.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(target, home)).as_posix()))


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bsscli.results.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clock": clock, "grade": verdict.grade}
    environment.globals |= {"full_db": FULL_CONFIDENCE_DB, "fair_db": verdict.FAIR_DB, "high_db": verdict.HIGH_DB}
    return environment
