"""`bsscli evaluate`."""

import logging
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bsscli.cli import console, parameters
from bsscli.cli.progress import Bars
from bsscli.errors import OutputError, UsageError

if TYPE_CHECKING:
    from bsscli.scoring.layout import Case
    from bsscli.scoring.results import Result

GATE_MISSED = 3
_TITLES = {"sdr": "SDR", "isr": "ISR", "sir": "SIR", "sar": "SAR", "si_sdr": "SI-SDR"}
_TITLES |= {f"{name}_improvement": f"{_TITLES[name]}i" for name in ("sdr", "sir", "si_sdr")}
_TITLES |= {"pcc": "PCC", "nmse": "NMSE", "der": "DER"}
_SECONDS = click.FloatRange(0.001, 1e6)
_EXAMPLES = """\b
Examples:
  bsscli evaluate scene separated/mixture
  bsscli evaluate scene separated/mixture --min sdr=10 --html
  bsscli evaluate scenes/ separated/ --write-baseline baseline.json
  bsscli evaluate scenes/ separated/ --baseline baseline.json --junit junit.xml
"""


def _figures(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[tuple[str, float]]:
    """MEASURE=NUMBER, as often as given. A tolerance cannot be negative, and needs no measure."""
    tolerance, figures = param.name == "tolerances", []
    for text in given:
        name, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and (value >= 0 if tolerance else name.strip())):
            form = "dB that are not negative, such as 0.5 or sir=2" if tolerance else "MEASURE=NUMBER, such as sdr=10"
            raise click.BadParameter(f"give {form}, not {text!r}.")
        figures.append((name.strip().lower().replace("-", "_"), value))
    return figures


_LIMIT: dict[str, Any] = {"metavar": "MEASURE=X", "multiple": True, "callback": _figures}
_FILE: dict[str, Any] = {"metavar": "FILE", "type": parameters.PATH}


@click.command("evaluate", epilog=_EXAMPLES, short_help="Score separated sources against the true ones.")
@click.argument("references", type=parameters.PATH)
@click.argument("estimates", type=parameters.PATH)
@click.option("--mixture", **_FILE, help="For the improvements. Default: mixture.* or mix*/ with the references.")
@click.option("--mic", type=click.IntRange(1), metavar="N", help="Compare at this channel, not the report's.")
@click.option("--window", type=_SECONDS, callback=parameters.seconds, metavar="S", help="Also score every S seconds.")
@click.option(
    "--hop", type=_SECONDS, callback=parameters.seconds, metavar="S", help="Between windows. Default: one window."
)
@click.option("--filter-length", metavar="N", default=512, help="Taps of distortion that SDR forgives. Default: 512.")
@click.option(
    "--engine",
    metavar="bsscli|mir_eval",
    default="bsscli",
    shell_complete=parameters.completing(["bsscli", "mir_eval"]),
    help="Who computes BSS Eval.",
)
@click.option(
    "--collar",
    metavar="S",
    type=click.FloatRange(0, 60),
    default=0.25,
    callback=parameters.seconds,
    help="Seconds that DER forgives on each side of a turn's ends. Default: 0.25.",
)
@click.option("--min", "least", **_LIMIT, help="Exit with 3 if any source scores less.")
@click.option("--max", "most", **_LIMIT, help="The same for nmse, mixing_error and der, where lower is better.")
@click.option("--baseline", **_FILE, help="Exit with 3 if any score is worse than in this file.")
@click.option(
    "--tolerance",
    "tolerances",
    metavar="[MEASURE=]DB",
    multiple=True,
    callback=_figures,
    help="How much worse than the baseline may pass. Default: 0.5, and 0.01 for der.",
)
@click.option("--write-baseline", **_FILE, help="Store the scores as a baseline.")
@click.option("--csv", **_FILE, help="Also write the scores as CSV.")
@click.option("--junit", **_FILE, help="Also write the verdicts as JUnit XML.")
@click.option("--html", is_flag=True, help="Also write evaluation.html, with players, among the estimates.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
@console.quiet_option
def command(
    references: Path, estimates: Path, baseline: Path | None, write_baseline: Path | None, **given: Any
) -> None:
    """Score ESTIMATES against REFERENCES, under the best pairing.

    Each is a folder with one audio file for each source, a file with one channel for each, a tree of such
    folders, or a data set with s1/, s2/ and mix*/. Scenes from `mix` and `room` and results of `separate` work as
    they stand.
    """
    from bsscli.audio.documents import write_text
    from bsscli.results.sharing import Scope
    from bsscli.scoring import export, gates
    from bsscli.scoring.layout import ALONE, find_cases
    from bsscli.scoring.results import Settings, evaluate_case, overall

    if given["tolerances"] and not baseline:
        raise UsageError("--tolerance is for --baseline; give both")
    settings = Settings(*(given[name] for name in ("engine", "filter_length", "window", "hop", "mic", "collar")))
    stored = gates.read_baseline(baseline, settings) if baseline else None
    judge = gates.Gates(given["least"], given["most"], stored, dict(given["tolerances"]))
    cases = find_cases(references, estimates, given["mixture"])
    _protect(cases, baseline, [given["csv"], given["junit"]], write_baseline)

    results: list[Result] = []
    with Bars() as bars:
        for case in cases:
            bars.show("all", f"scoring {case.estimates}", len(results) / len(cases))
            results.append(evaluate_case(case, settings))
    misses = judge.misses(results)
    whole = export.as_json(results, overall(cases, results, settings), misses, settings)
    if given["as_json"]:
        console.print_json(whole)
    elif cases[0].name == ALONE:
        _show_result(results[0])
    else:
        _show_tree(results, whole["mean"])
    _complain(whole)

    scope = Scope([references, estimates, given["mixture"]])
    if given["csv"]:
        write_text(given["csv"], export.as_csv(scope.document(results)))
    if given["junit"]:
        shown = [replace(miss, message=scope.text(miss.message)) for miss in misses]
        write_text(given["junit"], export.as_junit(scope.document(results), shown))
    if given["html"]:
        from bsscli.results.pages.evaluation import write_evaluation_pages

        if page := write_evaluation_pages(estimates, cases, whole, scope):
            logging.getLogger("bsscli").info("the page is %s", page)
    if write_baseline:
        if not whole["passed"] or any(not row["estimate"] for result in results for row in result["sources"]):
            console.error(f"{write_baseline} is not written, because a gate was missed or an estimate is missing")
            click.get_current_context().exit(GATE_MISSED if misses else 1)
        gates.write_baseline(write_baseline, results, settings)
    if judge and not misses and not given["as_json"]:
        console.say("All gates passed.")
    click.get_current_context().exit(GATE_MISSED if misses else 0 if whole["passed"] else 1)


def _protect(cases: list["Case"], baseline: Path | None, tables: list[Path | None], new: Path | None) -> None:
    """No output may replace audio, a report, a scene, turns or another output; only a new baseline replaces the old."""
    from bsscli.audio.read import is_audio
    from bsscli.audio.rttm import TURNS
    from bsscli.results.folder import real_path

    records = ((case.report, case.estimates / TURNS, case.truth.scene, case.truth.turns) for case in cases)
    taken = {Path(os.path.realpath(path)) for own in records for path in own if path}
    for path in [new, *tables]:
        if path and (real_path(path) in taken or is_audio(path)):
            raise OutputError(f"{path} is an input or another output, and would be replaced; choose another name")
        taken |= {real_path(earlier) for earlier in (path, baseline) if earlier}


def _complain(whole: dict[str, Any]) -> None:
    for result in whole["results"]:
        for warning in result["warnings"]:
            console.warn(f"{result['estimates']}: {warning}")
    errors = [result["error"] for result in whole["results"]] + [miss["message"] for miss in whole["misses"]]
    for message in dict.fromkeys(filter(None, errors)):
        console.error(message)


def _table(header: list[str], rows: list[tuple[list[object], dict[str, Any]]]) -> None:
    """Rows of labels and figures; only the measures that some row has."""
    from bsscli.scoring.gates import decimals

    names = [name for name in _TITLES if any(name in figures for _, figures in rows)]

    def cell(name: str, value: float | None) -> object:
        return value if value is None else f"{value:.{decimals(name)}f}"

    console.table(
        [*header, *(_TITLES[name] for name in names)],
        ([*labels, *(cell(name, figures.get(name)) for name in names)] for labels, figures in rows),
    )


def _show_result(result: "Result") -> None:
    if result["error"]:
        return
    header = ["reference", "estimate", "mic"]
    rows = [([row[name] for name in header], row) for row in result["sources"]]
    _table(header, [*rows, (["mean", "", ""], result["mean"])])
    if result["mixing_error"] is not None:
        console.say(f"Mixing-matrix error: {result['mixing_error']:.2f} dB")
    if result.get("der") is not None:
        parts = "{missed:.1f} s missed, {false_alarm:.1f} s false and {confused:.1f} s confused, of {speech:.1f} s"
        console.say(f"DER: {result['der']:.4f} ({parts.format_map(result['turns'])})")
    if windows := result.get("windows"):
        console.say()
        console.say(f"SDR in windows of {windows['seconds']:g} s:")
        columns = [row["windows"]["sdr"] for row in result["sources"]]
        console.table(["start", *(labels[0] for labels, _ in rows)], zip(windows["starts"], *columns, strict=True))


def _show_tree(results: list["Result"], mean: dict[str, float]) -> None:
    counts = [sum(row["sdr"] is not None for row in result["sources"]) for result in results]
    figures = [result["mean"] | ({"der": result["der"]} if "der" in result else {}) for result in results]
    rows = [([result["name"], count], own) for result, count, own in zip(results, counts, figures, strict=True)]
    _table(["recording", "sources"], [*rows, (["mean", sum(counts)], mean)])
    scored = sum(not result["error"] for result in results)
    rest = "; the others count in the mean as not separated" * (0 < scored < len(results))
    console.say(f"{scored} of {len(results)} recordings scored{rest}")
