"""`bsscli separate`."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bsscli.cli import console, parameters, separate_options
from bsscli.cli.progress import Bars

if TYPE_CHECKING:
    from bsscli.batch.executors import Executor
    from bsscli.batch.job import Done, Job

_ROWS = 20  # of a batch's table; the summary's file has them all
_COLUMNS = {
    "channel": "channel",
    "speaker": "speaker",
    "kind": "kind",
    "active_seconds": "active s",
    "mic": "mic",
    "azimuth_degrees": "azimuth",
    "level_db": "level dB",
    "confidence": "confidence",
}
_SCORES = {"sdr": "SDR", "sir": "SIR", "sar": "SAR", "si_sdr": "SI-SDR"}
LOW_CONFIDENCE = 3  # the exit status, as for a gate of `evaluate`
_EXAMPLES = """\b
Examples:
  bsscli separate take.wav
  bsscli separate meeting.wav -k 4 --segments --html
  bsscli separate --tracks host.wav guest.wav --per-mic
  bsscli separate noisy.wav -k 1 -o clean.wav
  bsscli separate recordings/ -o out -j 4 --resume
"""


@click.command(
    "separate",
    cls=separate_options.Grouped,
    epilog=_EXAMPLES,
    short_help="Separate recordings into one file per source.",
)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=parameters.PATH)
@separate_options.declared
def command(as_json: bool, min_confidence: float, **given: Any) -> None:
    """Separate each INPUT into OUT/NAME/source_1.wav, source_2.wav, ..., turns.rttm and report.json.

    An INPUT is a recording of two or more channels, a folder of them, or - for standard input.
    """
    from bsscli.batch import executors, search

    whole = separate_options.whole_job(given | {"json": as_json})
    executor, jobs = executors.choose(given["jobs"], given["scheduler"]), search.split(whole)
    if search.is_batch(whole):
        statuses = _batch(executor, jobs, whole, as_json, min_confidence)
    else:
        statuses = {_single(executor, jobs[0], as_json, min_confidence)}
    click.get_current_context().exit(max(statuses - {0, LOW_CONFIDENCE} or statuses))  # a failure matters more


def _single(executor: "Executor", job: "Job", as_json: bool, least: float) -> int:
    with Bars() as bars:
        bars.show(job.folder, f"reading {job.name}", 0)
        [(_, done)] = executor([job], lambda job, stage, share: bars.show(job.folder, f"{stage} {job.name}", share))
    status = _complain(job, done, least)
    if done.report and as_json:
        console.print_json(done.report)
    elif done.report and not (job.one_file and str(job.out) == "-"):
        _show_result(job, done)
    return status


def _batch(executor: "Executor", jobs: list["Job"], whole: "Job", as_json: bool, least: float) -> set[int]:
    from bsscli.batch import summary

    began: dict[Path, float] = {}

    def show_long(job: "Job", stage: str, share: float) -> None:
        if time.perf_counter() - began.setdefault(job.folder, time.perf_counter()) > 1:  # else it would only flicker
            bars.show(job.folder, f"{stage} {job.name}", share)

    started, entries, statuses = time.perf_counter(), [], set()
    with Bars() as bars:
        bars.show("all", f"0 of {len(jobs)} recordings", 0)
        with closing(executor(jobs, show_long)) as results:
            for job, done in results:
                entries.append(summary.entry(job, done))
                bars.drop(job.folder)
                bars.show("all", f"{len(entries)} of {len(jobs)} recordings", len(entries) / len(jobs))
                statuses.add(_complain(job, done, least))
    totals = summary.summarise(entries, time.perf_counter() - started)
    if as_json:
        console.print_json(totals)
    else:
        _show_summary(totals)
    if (saved := summary.save(totals, whole)) and not as_json:
        console.say(f"The full list is in {saved}")
    return statuses


def _complain(job: "Job", done: "Done", least: float) -> int:
    """Gives the exit status."""
    if done.error:
        console.error(done.error)
    for warning in done.report["warnings"] if done.status == "separated" else []:
        console.warn(f"{job.name}: {warning}")
    for note in done.notes:
        console.warn(f"{job.folder}: {note}")
    low = [source for source in done.report.get("sources", []) if source["confidence"] < least]
    for source in low:
        place = source["file"] + (f", channel {source['channel']}," if "channel" in source else "")
        console.error(f"{job.name}: {place} has a confidence of {source['confidence']:.2f}, below {least:g}")
    return done.exit_status or LOW_CONFIDENCE * bool(low)


def _show_result(job: "Job", done: "Done") -> None:
    report, sources = done.report, done.report["sources"]
    how = f"{report['method']}, {report['domain']} domain"
    when = "kept from an earlier run" if done.status == "kept" else f"{report['timing']['seconds']:.1f} s"
    console.say(f"{job.name}: {len(sources)} source{'s' * (len(sources) > 1)} ({how}, {when})")
    scores = _SCORES if "scores" in report else {}
    columns = {name: title for name, title in _COLUMNS.items() if name in sources[0]}
    rows = [
        [job.folder / source["file"], *map(source.get, columns), *map(source.get("scores", {}).get, scores)]
        for source in sources
    ]
    unused = [entry for entry in report.get("microphones", []) if all(entry["file"] != s["file"] for s in sources)]
    rows += [[job.folder / entry["file"], *[None] * (len(rows[0]) - 1)] for entry in unused]
    console.table(["file", *columns.values(), *scores.values()], rows)
    if "report.html" in report.get("files", []):
        console.say(f"To listen, open {job.folder / 'report.html'}")


def _show_summary(totals: dict[str, Any]) -> None:
    results = totals["results"]
    columns = {"input": "input", "status": "status", "sources": "sources", "confidence": "lowest confidence"}
    if any(line["si_sdr"] is not None for line in results):
        columns["si_sdr"] = "mean SI-SDR"
    console.table(list(columns.values()), ([line[name] for name in columns] for line in results[:_ROWS]))
    if results[_ROWS:]:
        console.say(f"... and {len(results) - _ROWS} more, none less confident")
    console.say("{separated} separated, {kept} kept, {failed} failed in {seconds:.1f} s".format_map(totals))
