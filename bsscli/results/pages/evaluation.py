"""The pages of `evaluate`: each estimate above its reference, and an index for a tree."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bsscli.audio.rttm import TURNS
from bsscli.results.outdated import EVALUATION, remove_page
from bsscli.results.pages import verdict
from bsscli.results.pages.render import relative_url, render
from bsscli.results.pages.timeline import Lane, outermost, write_timeline
from bsscli.results.sharing import Scope
from bsscli.scoring.inputs import opened
from bsscli.scoring.layout import ALONE, Case
from bsscli.scoring.metrics.comparison import Comparison
from bsscli.scoring.results import Result
from bsscli.text import clock


def write_evaluation_pages(root: Path, cases: Sequence[Case], whole: dict[str, Any], scope: Scope) -> Path | None:
    """`whole` is the JSON of all the scores. Returns the page to open, unless nothing could be scored."""
    whole, lines = scope.document(whole), []
    for case, result in zip(cases, whole["results"], strict=True):
        misses = [miss["message"] for miss in whole["misses"] if miss["recording"] in (case.name, None)]
        remove_page(page := _page(case))
        if not result["error"]:
            listed = case.name != ALONE and scope.may_link(root / EVALUATION, page.parent)
            index = {"url": relative_url(root / EVALUATION, page.parent), "style": None} if listed else None
            _write_page(page, case, result, whole["settings"]["mic"], scope, misses, index=index)
        if case.name == ALONE:
            return None if result["error"] else page
        errors = [result["error"]] if result["error"] else misses
        worst = min((row["si_sdr"] for row in result["sources"] if row["si_sdr"] is not None), default=None)
        url = None if result["error"] else relative_url(page, root)
        lines.append(result | {"url": url, "errors": errors, "worst": worst})
    if all(line["error"] for line in lines):
        remove_page(root / EVALUATION)
        return None
    lines.sort(key=lambda line: (not line["errors"], line["worst"] or 0))
    strays = [miss["message"] for miss in whole["misses"] if miss["recording"] not in {None, *(c.name for c in cases)}]
    title = scope.text(str(root.resolve()))
    weakest = [
        (line["name"], line["worst"], bool(line["errors"] or verdict.lacking(line["sources"]))) for line in lines
    ]
    said = verdict.of_index(weakest, measured=True, fault="A gate was missed" if strays else "")
    render("tree.html", root / EVALUATION, title=title, lines=lines, mean=whole["mean"], misses=strays, verdict=said)
    return root / EVALUATION


def _page(case: Case) -> Path:
    home = case.estimates
    if home.is_dir():
        return home / EVALUATION
    return home.with_name(f"{home.stem if home.is_file() else home.name}.{EVALUATION}")


def _write_page(
    page: Path, case: Case, result: Result, mic: int | None, scope: Scope, misses: list[str], **values: object
) -> None:
    with opened(case, mic) as files:
        facts = [verdict.counted(len(result["sources"]), "reference"), clock(result["samples"] / result["rate"])]
        facts.append(f"{result['rate'] / 1000:g} kHz")
        if result["mixing_error"] is not None:
            facts.append(f"mixing-matrix error {result['mixing_error']:.1f} dB")
        if result.get("der") is not None:
            facts.append(f"DER {result['der']:.1%}")
        lanes = [
            lane if lane.path and scope.may_link(lane.path, page.parent) else replace(lane, path=None)
            for lane in _lanes(files.comparison, result)
        ]
        write_timeline(
            page,
            lanes,
            lambda n: f".{page.stem}.{n}.mp3",  # hidden, so that no later run takes it for a source
            case.estimates / TURNS,
            title=result["estimates"] if case.name == ALONE else case.name,
            facts=facts,
            warnings=result["warnings"],
            misses=misses,
            verdict=verdict.of_scores(result["sources"], len(misses)),
            rows=result["sources"],
            mean=result["mean"],
            **values,
        )


def _lanes(comparison: Comparison, result: Result) -> list[Lane]:
    rows = {row["estimate"]: (row, track) for row, track in zip(result["sources"], comparison.references, strict=True)}
    lanes, windows = [], result.get("windows", {"starts": [], "seconds": 0})
    moments = [start + windows["seconds"] / 2 for start in windows["starts"]]
    if mixture := comparison.mixture:
        heard = outermost([channel for mic in comparison.mics for channel in mic])
        lanes.append(Lane(mixture.name, mixture.signal, heard, mixture.path, "mixture"))
    for estimate, mic in zip(comparison.estimates, comparison.mics, strict=True):
        row, reference = rows.get(estimate.name, (Result(), None))
        facts = [f"mic {row['mic']}"] if row.get("mic") else [] if row else ["left over"]
        curve = list(zip(moments, row["windows"]["sdr"], strict=True)) if "windows" in row else []
        lanes.append(Lane(estimate.name, estimate.signal, outermost(mic), estimate.path, "source", facts, row, curve))
        if reference:
            lanes.append(Lane(reference.name, reference.signal, outermost(mic), reference.path, "reference"))
    return lanes
