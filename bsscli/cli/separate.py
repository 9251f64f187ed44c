"""`bsscli separate`."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bsscli.cli import console, parameters
from bsscli.cli.progress import Bars
from bsscli.errors import UsageError
from bsscli.methods import registry
from bsscli.recipes import catalogue

if TYPE_CHECKING:
    from bsscli.batch.executors import Executor
    from bsscli.batch.job import Done, Job, Request

_ROWS = 20  # of a batch's table; the summary's file has them all
_SCORES = {"sdr": "SDR", "sir": "SIR", "sar": "SAR", "si_sdr": "SI-SDR"}
_EXAMPLES = """\b
Examples:
  bsscli separate take.wav
  bsscli separate meeting.wav -k 4 --html
  bsscli separate --tracks host.wav guest.wav
  bsscli separate recordings/ -o out -j 4 --resume
"""


@click.command("separate", epilog=_EXAMPLES, short_help="Separate recordings into one file per source.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=parameters.PATH)
@click.option(
    "-o",
    "--output",
    "out",
    metavar="OUT",
    type=parameters.PATH,
    default="separated",
    show_default=True,
    help="The folder for results.",
)
@click.option(
    "-k",
    "--sources",
    metavar="N|MIN-MAX|auto",
    default="auto",
    callback=parameters.sources,
    help="How many; auto counts them.",
)
@click.option(
    "-m",
    "--method",
    metavar="METHOD",
    default="auto",
    shell_complete=parameters.completing(catalogue.METHODS),
    help="See `bsscli methods`; auto picks one.",
)
@click.option(
    "--domain",
    metavar="auto|time|stft|convolutive",
    default="auto",
    shell_complete=parameters.completing(["auto", *registry.DOMAINS]),
    help="time and stft for panned mixes, convolutive for rooms.",
)
@click.option(
    "--mic",
    type=parameters.NumberOr("best", "all"),
    default="best",
    help="The channel at which sources are heard; best gives each its own.",
)
@click.option("--fft-size", type=int, metavar="N", help="STFT window in samples.")
@click.option("--hop", type=int, metavar="N", help="STFT step in samples.")
@click.option(
    "--set",
    "options",
    metavar="NAME=VALUE",
    multiple=True,
    callback=parameters.assignments,
    help="An option of the method; see `bsscli methods METHOD`.",
)
@click.option("--seed", type=int, metavar="N", default=0, help="For methods that start at random.")
@click.option("--channels", metavar="1,2,4", callback=parameters.channels, help="Use only these channels.")
@click.option("--start", metavar="S", default=0.0, callback=parameters.seconds, help="Skip the first S seconds.")
@click.option("--duration", metavar="S", type=float, callback=parameters.seconds, help="Use only S seconds.")
@click.option("--tracks", is_flag=True, help="The inputs are one recording, a file for each microphone.")
@click.option("--no-align", is_flag=True, help="The --tracks are in sync as they stand.")
@click.option("--join", is_flag=True, help="The inputs are one recording, split in time.")
@click.option("--references", metavar="DIR", type=parameters.PATH, help="Score the result against the true sources.")
@click.option("--dereverb", is_flag=True, help="Remove the room's reverberation.")
@click.option("--residual", is_flag=True, help="Also write what no source explains.")
@click.option("--flac", is_flag=True, help="Write FLAC where it can hold the result.")
@click.option("--html", is_flag=True, help="Also write a page with players and spectrograms.")
@click.option("--json", "as_json", is_flag=True, help="Print the report, or a batch's summary, as JSON.")
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", default=1, help="Recordings at a time.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
@click.option("--resume", is_flag=True, help="Keep results that are current; redo the rest.")
@click.option("--overwrite", is_flag=True, help="Replace earlier results.")
@console.quiet_option
def command(inputs: tuple[Path, ...], out: Path, as_json: bool, **given: Any) -> None:
    """Separate each INPUT into OUT/NAME/source_1.wav, source_2.wav, ... and report.json.

    An INPUT is a recording of two or more channels, a folder of them, or - for standard input.
    """
    from bsscli.batch import executors, search
    from bsscli.batch.job import Job

    if given["resume"] and given["overwrite"]:
        raise UsageError("--resume keeps current results and --overwrite replaces them; give only one")
    if given["scheduler"] is not None and given["jobs"] > 1:
        raise UsageError("-j is for this machine, and a cluster uses all its workers; give only -j or --scheduler")
    if given["no_align"] and not given["tracks"]:
        raise UsageError("--no-align is for --tracks; give both")
    existing: Any = "resume" if given["resume"] else "overwrite" if given["overwrite"] else "refuse"
    whole = Job(inputs, out, _request(**given), given["references"], existing)
    executor, jobs = executors.choose(given["jobs"], given["scheduler"]), search.split(whole)
    status = _batch(executor, jobs, whole, as_json) if search.is_batch(whole) else _single(executor, jobs[0], as_json)
    click.get_current_context().exit(status)


def _request(mic: int | str, channels: tuple[int, ...] | None, options: dict[str, object], **given: Any) -> "Request":
    from bsscli.batch.job import Request
    from bsscli.pipeline.settings import Settings

    if isinstance(mic, int):
        if channels and mic not in channels:
            raise UsageError(f"--mic {mic} is not among --channels {','.join(map(str, channels))}")
        mic = channels.index(mic) if channels else mic - 1
    options = options | {name: given[name] for name in ("fft_size", "hop") if given[name] is not None}
    settings = Settings(
        mic=mic,
        options=options,
        **{name: given[name] for name in ("method", "sources", "domain", "seed", "dereverb", "residual")},
    )
    rest = {name: given[name] for name in ("tracks", "join", "start", "duration", "flac", "html")}
    return Request(settings, channels=channels, align=not given["no_align"], **rest)


def _single(executor: "Executor", job: "Job", as_json: bool) -> int:
    with Bars() as bars:
        bars.show(job.folder, f"reading {job.name}", 0)
        [(_, done)] = executor([job], lambda job, stage, share: bars.show(job.folder, f"{stage} {job.name}", share))
    _complain(job, done)
    if done.report and as_json:
        console.print_json(done.report)
    elif done.report:
        _show_result(job, done)
    return done.exit_status


def _batch(executor: "Executor", jobs: list["Job"], whole: "Job", as_json: bool) -> int:
    from bsscli.batch import summary

    began: dict[Path, float] = {}

    def show_long(job: "Job", stage: str, share: float) -> None:
        if time.perf_counter() - began.setdefault(job.folder, time.perf_counter()) > 1:  # else it would only flicker
            bars.show(job.folder, f"{stage} {job.name}", share)

    started, entries, status = time.perf_counter(), [], 0
    with Bars() as bars:
        bars.show("all", f"0 of {len(jobs)} recordings", 0)
        with closing(executor(jobs, show_long)) as results:
            for job, done in results:
                entries.append(summary.entry(job, done))
                status = max(status, done.exit_status)
                bars.drop(job.folder)
                bars.show("all", f"{len(entries)} of {len(jobs)} recordings", len(entries) / len(jobs))
                _complain(job, done)
    totals = summary.summarise(entries, time.perf_counter() - started)
    if as_json:
        console.print_json(totals)
    else:
        _show_summary(totals)
    if (saved := summary.save(totals, whole)) and not as_json:
        console.say(f"The full list is in {saved}")
    return status


def _complain(job: "Job", done: "Done") -> None:
    if done.error:
        console.error(done.error)
    for warning in done.report["warnings"] if done.status == "separated" else []:
        console.warn(f"{job.name}: {warning}")
    for note in done.notes:
        console.warn(f"{job.folder}: {note}")


def _show_result(job: "Job", done: "Done") -> None:
    report, sources = done.report, done.report["sources"]
    how = f"{report['method']}, {report['domain']} domain"
    when = "kept from an earlier run" if done.status == "kept" else f"{report['timing']['seconds']:.1f} s"
    console.say(f"{job.name}: {len(sources)} source{'s' * (len(sources) > 1)} ({how}, {when})")
    scores = _SCORES if "scores" in report else {}
    console.table(
        ["file", "kind", "active s", "mic", "level dB", "confidence", *scores.values()],
        (
            [
                job.folder / source["file"],
                *(source.get(name) for name in ("kind", "active_seconds", "mic", "level_db", "confidence")),
                *(source.get("scores", {}).get(name) for name in scores),
            ]
            for source in sources
        ),
    )
    if "report.html" in report["files"]:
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
