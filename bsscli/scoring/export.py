"""Results in the forms that other programs read: JSON, CSV and JUnit XML."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from bsscli import __version__
from bsscli.audio.documents import FORMAT
from bsscli.scoring.gates import OF_RECORDINGS, Miss
from bsscli.scoring.metrics.scorer import MEASURES
from bsscli.scoring.results import Result, Settings
from bsscli.text import visible

_COLUMNS = ["recording", "reference", "estimate", "mic", "window_start", *MEASURES, "mixing_error", "delay", "error"]
_COLUMNS += ["der"]  # new columns go last, so that the others keep their places


def as_json(
    results: Sequence[Result], mean: dict[str, float | None], misses: Sequence[Miss], settings: Settings
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": __version__,
        "settings": asdict(settings),
        "passed": not misses and not any(result["error"] for result in results),
        "misses": [asdict(miss) for miss in misses],
        "mean": mean,
        "results": list(results),
    }


def as_csv(results: Sequence[Result]) -> str:
    """A line for each reference, followed by one for each of its windows."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    writer.writerows([_inert(line.get(name)) for name in _COLUMNS] for result in results for line in _lines(result))
    return text.getvalue()


def _lines(result: Result) -> Iterator[dict[str, Any]]:
    whole = {"recording": result["name"], "error": result["error"]} | {name: result.get(name) for name in OF_RECORDINGS}
    for row in result["sources"] or [{}]:
        yield whole | row
        for index, start in enumerate(result["windows"]["starts"] if "windows" in row else []):
            names = {name: row[name] for name in ("reference", "estimate", "mic")}
            figures = {name: values[index] for name, values in row["windows"].items()}
            yield {"recording": result["name"], "window_start": start} | names | figures


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula, unless an apostrophe precedes it."""
    if not isinstance(value, str):
        return value
    text = visible(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_junit(results: Sequence[Result], misses: Sequence[Miss]) -> str:
    """A suite for each recording, a test for each reference, and one more for what concerns the whole."""
    suites: dict[str | None, dict[str | None, list[Miss]]] = defaultdict(lambda: defaultdict(list))
    notes: dict[tuple[str | None, str | None], str] = {}
    errors = {result["name"]: result["error"] for result in results}
    for result in results:
        suites[result["name"]][None] = []
        notes[result["name"], None] = "; ".join(result["warnings"])
        for row in result["sources"]:
            suites[result["name"]][row["reference"]] = []
            figures = (f"{name}={row[name]:.2f}" for name in MEASURES if row.get(name) is not None)
            notes[result["name"], row["reference"]] = " ".join(figures)
    for miss in misses:
        suites[miss.recording][miss.source].append(miss)

    root = ElementTree.Element("testsuites", name="bsscli evaluate")
    for recording, tests in suites.items():
        title = visible("bsscli" if recording in (None, ".") else f"bsscli.{recording}")
        suite = ElementTree.SubElement(root, "testsuite", name=title)
        for source, own in tests.items():
            name = visible(source or ("recording" if recording else "gates"))
            test = ElementTree.SubElement(suite, "testcase", classname=title, name=name)
            if error := errors.get(recording):
                ElementTree.SubElement(test, "error", message=visible(error))
            elif lines := [visible(miss.message) for miss in own]:
                ElementTree.SubElement(test, "failure", message=lines[0]).text = "\n".join(lines)
            ElementTree.SubElement(test, "system-out").text = visible(notes.get((recording, source), ""))
    for element in (root, *root):
        for attribute, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]
