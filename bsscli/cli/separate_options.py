"""The options of `bsscli separate`, by purpose, and the job that they describe."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import option

from bsscli.cli import console, parameters
from bsscli.errors import UsageError
from bsscli.methods import registry
from bsscli.recipes import catalogue

if TYPE_CHECKING:
    from bsscli.audio.positions import Positions
    from bsscli.batch.job import Job, Request

_GROUPS: dict[str, list[Callable[[Any], Any]]] = {
    "Common options": [
        option(
            "-o",
            "--output",
            metavar="OUT",
            default="separated",
            show_default=True,
            help="The folder for results; or a .wav, .flac or .mp3 file, or - for standard output.",
        ),
        option(
            "-k",
            "--sources",
            metavar="N|MIN-MAX",
            default="auto",
            callback=parameters.sources,
            help="How many sources you want; they are counted otherwise.",
        ),
        option("--tracks", is_flag=True, help="The inputs are one recording, a file for each microphone."),
        option("--html", is_flag=True, help="Also write a page to listen to the result."),
        option("--overwrite", is_flag=True, help="Replace earlier results."),
    ],
    "What to read": [
        option("--channels", metavar="1,2,4|1-4", callback=parameters.channels, help="Use only these channels."),
        option("--start", metavar="TIME", default="0", callback=parameters.time, help="Begin here: 90, or 1:30."),
        option("--duration", metavar="TIME", callback=parameters.time, help="Use only so much."),
        option("--no-align", is_flag=True, help="The --tracks are in sync as they stand."),
        option("--join", is_flag=True, help="The inputs are one recording, split in time."),
    ],
    "Who speaks when, and where": [
        option("--segments", is_flag=True, help="Also write each turn as a file, and labels for Audacity."),
        option("--turns", metavar="FILE", type=parameters.PATH, help="RTTM from elsewhere, to name the tracks by."),
        option(
            "--array",
            metavar="SPEC|FILE",
            help="Give azimuths: circular:N:RADIUS, linear:N:SPACING, or a file of X Y Z lines, in metres.",
        ),
    ],
    "What to write": [
        option("--per-mic", is_flag=True, help="Give each track or channel back, without the others' bleed."),
        option("--limit", metavar="DB", type=float, help="Lower what is unwanted by no more than this."),
        option(
            "--mic",
            type=parameters.NumberOr("best", "all"),
            default="best",
            help="The channel at which sources are heard; best gives each its own.",
        ),
        option("--dereverb", is_flag=True, help="Remove the room's reverberation."),
        option("--residual", is_flag=True, help="Also write what no source explains."),
        option("--flac", is_flag=True, help="Write FLAC where it can hold the result."),
        option("--mp3", is_flag=True, help="Write MP3 where it can hold the result."),
    ],
    "How to separate": [
        option(
            "-m",
            "--method",
            metavar="METHOD",
            default="auto",
            shell_complete=parameters.completing(catalogue.METHODS),
            help="See `bsscli methods`; auto picks one.",
        ),
        option(
            "--domain",
            metavar="DOMAIN",
            default="auto",
            shell_complete=parameters.completing(["auto", *registry.DOMAINS]),
            help="time or stft for panned mixes, convolutive for rooms, or auto.",
        ),
        option(
            "--set",
            "options",
            metavar="NAME=VALUE",
            multiple=True,
            callback=parameters.assignments,
            help="An option of the method; see `bsscli methods METHOD`.",
        ),
        option("--fft-size", type=int, metavar="N", help="STFT window in samples."),
        option("--hop", type=int, metavar="N", help="STFT step in samples."),
        option("--seed", type=int, metavar="N", default=0, help="For methods that start at random."),
    ],
    "Scripts and batches": [
        option("--json", "as_json", is_flag=True, help="Print the report, or a batch's summary, as JSON."),
        console.quiet_option,
        option(
            "--min-confidence",
            metavar="X",
            default=0.0,
            callback=parameters.share,
            help="Exit with status 3 if a source has less, from 0 to 1.",
        ),
        option("--references", metavar="DIR", type=parameters.PATH, help="Score the result against the true sources."),
        option("--resume", is_flag=True, help="Keep results that are current; redo the rest."),
        option("-j", "--jobs", type=click.IntRange(1), metavar="N", default=1, help="Recordings at a time."),
        option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
    ],
}
_AUDIO = (".wav", ".flac", ".mp3")
_FOR_FOLDERS = ("html", "segments", "residual", "references", "resume", "scheduler")


def declared(command: Any) -> Any:
    for declare in reversed([entry for group in _GROUPS.values() for entry in group]):
        command = declare(command)
    return command


class Grouped(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [parameter for parameter in self.get_params(ctx) if isinstance(parameter, click.Option)]
        lines = filter(None, (entry.get_help_record(ctx) for entry in options))
        groups = {title: [next(lines) for _ in group] for title, group in _GROUPS.items()}
        groups["Common options"] += lines  # --help
        width = max(len(name) for group in groups.values() for name, _ in group)
        for title, group in groups.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in group])


def whole_job(given: dict[str, Any]) -> "Job":
    """For all the inputs together. Options that contradict each other are refused."""
    from bsscli.batch.job import Job
    from bsscli.batch.search import is_batch

    if not (text := given["output"]):  # from an unset shell variable
        raise click.BadParameter("the name is empty.", param_hint="'-o' / '--output'")
    suffix = os.path.splitext(text)[1].lower()  # noqa: PTH122 (Path would drop a slash at the end)
    if one_file := text == "-" or (suffix in _AUDIO and not os.path.isdir(text)):  # noqa: PTH112
        given = given | _format(text, suffix, given)
    if given["resume"] and given["overwrite"]:
        raise UsageError("--resume keeps current results and --overwrite replaces them; give only one")
    if given["scheduler"] is not None and given["jobs"] > 1:
        raise UsageError("-j is for this machine, and a cluster uses all its workers; give only -j or --scheduler")
    if given["no_align"] and not given["tracks"]:
        raise UsageError("--no-align is for --tracks; give both")
    if given["flac"] and given["mp3"]:
        raise UsageError("give only one of --flac and --mp3")
    existing: Any = "resume" if given["resume"] else "overwrite" if given["overwrite"] else "refuse"
    positions, array = _array(given["array"])
    request, turns = _request(positions, given), given["turns"]
    job = Job(
        given["inputs"], Path(text), request, given["references"], existing, turns=turns, array=array, one_file=one_file
    )
    if one_file and is_batch(job):
        raise UsageError(f"-o {text} is one file, for one recording; give a folder for several, or --tracks or --join")
    return job


def _format(text: str, suffix: str, given: dict[str, Any]) -> dict[str, bool]:
    """The options that the name of a single file stands for."""
    for name in _FOR_FOLDERS:
        if given[name] not in (None, False):
            raise UsageError(f"--{name} needs a folder for the result, and -o {text} is one file")
    if text == "-":
        if given["json"]:
            raise UsageError("--json and -o - both need standard output; give -o a file")
        if sys.stdout.isatty():
            raise UsageError("-o - writes audio, and standard output is a terminal; give -o a file, or use a pipe")
        return {}
    for name in ("flac", "mp3"):
        if given[name] and suffix != f".{name}":
            raise UsageError(f"--{name} does not go with -o {text}; the name alone gives the format")
    return {"flac": suffix == ".flac", "mp3": suffix == ".mp3"}


def _array(text: str | None) -> tuple["Positions | None", Path | None]:
    """The positions, and their file."""
    from bsscli.audio.positions import as_positions, read_positions

    if text is None:
        return None, None
    if os.path.lexists(text) or not re.fullmatch(r"linear|circular|\w\w+:[^/\\]*", text):
        return read_positions(Path(text)), Path(text)
    import numpy as np

    from bsscli.simulate.layout import array

    return as_positions(array(text, np.zeros(3), np.zeros(3)) + 0.0), None  # without any -0.0


def _request(array: "Positions | None", given: dict[str, Any]) -> "Request":
    from bsscli.batch.job import Request
    from bsscli.pipeline.settings import Settings

    mic, channels = given["mic"], given["channels"]
    if isinstance(mic, int):
        if channels and mic not in channels:
            raise UsageError(f"--mic {mic} is not among --channels {','.join(map(str, channels))}")
        mic = channels.index(mic) if channels else mic - 1
    options = given["options"] | {name: given[name] for name in ("fft_size", "hop") if given[name] is not None}
    own = ("method", "sources", "domain", "seed", "dereverb", "residual", "limit", "per_mic")
    settings = Settings(mic=mic, options=options, **{name: given[name] for name in own})
    rest = ("tracks", "join", "channels", "start", "duration", "flac", "mp3", "html", "segments")
    return Request(settings, align=not given["no_align"], array=array, **{name: given[name] for name in rest})
