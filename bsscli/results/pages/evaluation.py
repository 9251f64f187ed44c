"""The pages of `evaluate`: each estimate above its reference, and an index for a tree."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bsscli.results.pages.render import clock, relative_url, render
from bsscli.results.pages.timeline import Lane, outermost, write_timeline
from bsscli.scoring.inputs import opened
from bsscli.scoring.layout import ALONE, Case
from bsscli.scoring.metrics.comparison import Comparison
from bsscli.scoring.results import Result

PAGE = "evaluation.html"


def write_evaluation_pages(root: Path, cases: Sequence[Case], whole: dict[str, Any]) -> Path:
    """`whole` is the JSON of all the scores. Returns the page to open."""
    lines = []
    for case, result in zip(cases, whole["results"], strict=True):
        misses = [miss["message"] for miss in whole["misses"] if miss["recording"] in (case.name, None)]
        page = case.estimates / PAGE if case.estimates.is_dir() else case.estimates.with_suffix(f".{PAGE}")
        if not result["error"]:
            _write_page(page, case, result, misses, whole["settings"]["mic"])
        if case.name == ALONE:
            return page
        errors = [result["error"]] if result["error"] else misses
        worst = min((row["si_sdr"] for row in result["sources"] if row["si_sdr"] is not None), default=None)
        url = None if result["error"] else relative_url(page, root)
        lines.append(result | {"url": url, "errors": errors, "sources": len(result["sources"]), "worst": worst})
    lines.sort(key=lambda line: (not line["errors"], line["worst"] or 0))
    strays = [miss["message"] for miss in whole["misses"] if miss["recording"] not in {None, *(c.name for c in cases)}]
    render("tree.html", root / PAGE, title=root.resolve().name, lines=lines, mean=whole["mean"], misses=strays)
    return root / PAGE


def _write_page(page: Path, case: Case, result: Result, misses: list[str], mic: int | None) -> None:
    with opened(case, mic) as files:
        facts = [f"{len(result['sources'])} references", clock(result["samples"] / result["rate"])]
        facts.append(f"{result['rate'] / 1000:g} kHz")
        if result["mixing_error"] is not None:
            facts.append(f"mixing-matrix error {result['mixing_error']:.1f} dB")
        write_timeline(
            page,
            _lanes(files.comparison, result),
            f".{page.stem}.{{}}.mp3",  # hidden, so that no later run takes it for a source
            title=str(case.estimates) if case.name == ALONE else case.name,
            facts=facts,
            warnings=result["warnings"],
            misses=misses,
            why=[],
            rows=result["sources"],
            mean=result["mean"],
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
        lanes.append(
            Lane(estimate.name, estimate.signal, outermost(mic), estimate.path, "source", facts, row, None, curve)
        )
        if reference:
            lanes.append(Lane(reference.name, reference.signal, outermost(mic), reference.path, "reference"))
    return lanes
