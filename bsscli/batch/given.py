"""What a job is given: its recording, and what the user knows of that."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bsscli.audio.positions import Positions
from bsscli.audio.recording import naming
from bsscli.audio.rttm import Turn, read_turns
from bsscli.batch.job import Job
from bsscli.errors import InputError
from bsscli.pipeline.settings import Settings
from bsscli.pipeline.speakers import within
from bsscli.repair.assemble import open_input
from bsscli.repair.parts import Assembled
from bsscli.results.per_mic import check_rereadable

_LATE_SECONDS = 1  # by which a diariser's last turn may end after the recording


def turns_of(job: Job) -> list[Turn] | None:
    """Among several recordings, one is called after its place, its file or, like a scene's mixture, its folder."""
    if not job.turns:
        return None
    names = [job.place.as_posix(), job.place.name, job.paths[0].name, job.paths[0].absolute().parent.name]
    return read_turns(job.turns, names, by_name=job.among_others)


@contextmanager
def opened(job: Job, turns: Sequence[Turn] | None) -> Iterator[tuple[Assembled, Settings]]:
    """The recording, and the settings for it. An error inside gets its name."""
    request, paths = job.request, [str(path) for path in job.paths]
    options = {name: getattr(request, name) for name in ("tracks", "align", "join", "channels", "start", "duration")}
    with naming(paths[0]), open_input(paths, **options) as recording:
        settings = replace(request.settings, array=request.array and _of_channels(request.array, recording))
        if settings.per_mic:
            check_rereadable(recording)
        if job.turns and turns is not None:
            seconds = recording.length / recording.rate
            end, last = request.start + seconds, max((turn.end for turn in turns), default=0)
            with naming(job.turns):
                if not (inside := within(turns, request.start, seconds)):
                    raise InputError(f"it has no turn between {request.start:g} and {end:g} s of {job.name}")
                settings = replace(settings, turns=inside)
            if request.duration is None and last > end + _LATE_SECONDS:
                late = f"the given turns go on until {last:g} s, and the recording ends at {end:g} s; are they its own?"
                recording = replace(recording, warnings=[*recording.warnings, late])
        yield recording, settings


def _of_channels(array: Positions, recording: Assembled) -> Positions:
    """An array may list all the recording's channels, or only those that are picked."""
    used = [part for part in recording.parts if set(part.numbers) & set(recording.numbers)]
    if any(part.start != used[0].start and set(part.numbers) != set(used[0].numbers) for part in used):
        raise InputError(
            "the tracks start at different times, which hides their directions; --array needs one recorder"
        )
    whole = max(max(part.numbers) for part in recording.parts)
    return tuple(array[number - 1] for number in recording.numbers) if len(array) == whole else array
