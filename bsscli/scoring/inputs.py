"""Opening a case's files as one comparison: the same rate, the same part, and the right microphones."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.documents import document, number
from bsscli.audio.read import naming, open_audio
from bsscli.audio.resample import resampled
from bsscli.dsp.signal import Picked, Signal, Window
from bsscli.errors import InputError
from bsscli.scoring.layout import Case, Truth
from bsscli.scoring.listing import pairs_by_name, source_files
from bsscli.scoring.metrics.comparison import Comparison, Track


@dataclass(frozen=True)
class Estimate:
    """Where a report puts one of its sources."""

    file: str
    mic: int  # the number of its channel, or of an image's best one
    row: int | None = None  # in a file of --per-mic that has several channels
    start: float = 0  # seconds by which the file's recorder started late

    @classmethod
    def of(cls, source: Mapping[str, Any], report: Mapping[str, Any]) -> "Estimate":
        file, mic = source["file"], int(number(source["mic"]))
        if Path(file).name != file or "\0" in file:
            raise ValueError("it names a file outside its folder")
        for entry in report.get("microphones", []):
            if entry["file"] == file:
                if not 0 <= (start := number(entry["start_seconds"])) < 1e9:
                    raise ValueError(f"{file} starts at an impossible time")
                return cls(file, mic, entry["channels"].index(mic) if len(entry["channels"]) > 1 else None, start)
        return cls(file, mic)

    @property
    def name(self) -> str:
        return self.file if self.row is None else f"{self.file}:{self.row + 1}"


@dataclass(frozen=True)
class Separation:
    """What a report says of its estimates."""

    estimates: list[Estimate]  # for each source; with --per-mic, two may be the same
    images: bool
    channels: list[int]  # the numbers of the channels that were separated
    start: float  # of the part that was, in seconds
    seconds: float
    mixing: Array | None

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> "Separation":
        facts = report["input"]
        channels = [int(number(channel)) for channel in facts["channels"]]
        estimates = [Estimate.of(source, report) for source in report["sources"]]
        start, seconds = number(facts.get("start_seconds", 0)), number(facts["seconds"])
        if min(channels) < 1 or not (0 <= start < 1e9 and 0 < seconds < 1e9):
            raise ValueError("its input's channels or times are impossible")
        return cls(estimates, report["mic"] == "all", channels, start, seconds, mixing_matrix(report))


def mixing_matrix(record: Mapping[str, Any]) -> Array | None:
    """Of a report or a scene."""
    if not (rows := record.get("mixing_matrix")):
        return None
    return np.array([[number(entry) for entry in row] for row in rows])


@dataclass(frozen=True)
class Opened:
    comparison: Comparison
    rate: int
    separation: Separation | None

    def number(self, estimate: int) -> int | None:
        """An estimate's microphone as the user counts it; None for an image."""
        mic, *others = self.comparison.mics[estimate]
        return None if others else self.separation.channels[mic] if self.separation else mic + 1


@contextmanager
def opened(
    case: Case, mic: int | None = None, separation: Separation | None = None, recording: Signal | None = None
) -> Iterator[Opened]:
    """`mic` counts from 1 and overrules the report. A `recording` is the mixture just as it was separated."""
    if not separation and case.report.is_file():
        with document(case.report, "report") as report:
            separation = Separation.of(report)
    with ExitStack() as stack:
        files = _Files(stack)
        references = [files.part(track, separation) for track in files.sources(case.truth.home, case.truth.spread)]
        mixture = Track("the mixture", resampled(recording, files.rate)) if recording else None
        if case.truth.mixture and not mixture:
            mixture = files.part(files.open(case.truth.mixture), separation)
        estimates = _estimates(files, case, separation)
        if recording:  # the estimates still lie in a hidden work folder, which no message should name
            estimates = [replace(track, path=None) for track in estimates]
        with naming(case.truth.home if recording else case.estimates):
            images = separation and separation.images and all(track.signal.channels > 1 for track in references)
            reported = {one.name: one.mic for one in separation.estimates} if separation and not images else {}
            wanted = [mic or reported.get(track.name) for track in estimates]
            mics = [None if own is None else (_row(own, separation),) for own in wanted]
            comparison = Comparison.of(references, estimates, mixture, mics)
        warnings = [*dict.fromkeys(files.warnings), *comparison.warnings]
        settled = pairs_by_name([track.name for track in references], [track.name for track in estimates])
        yield Opened(replace(comparison, warnings=warnings, settled=settled), files.rate, separation)


@contextmanager
def unseparated(truth: Truth, mic: int | None) -> Iterator[Opened]:
    """The references of a recording that has no estimates. One stands in, which none of them is paired with."""
    with ExitStack() as stack:
        files = _Files(stack)
        references = files.sources(truth.home, truth.spread)
        mixture = files.open(truth.mixture) if truth.mixture else None
        comparison = Comparison.of(references, references[:1], mixture, [((mic or 1) - 1,)])
        yield Opened(replace(comparison, settled=dict.fromkeys(range(len(references)), -1)), files.rate, None)


def _row(mic: int, separation: Separation | None) -> int:
    if separation and mic not in separation.channels:
        raise InputError(f"channel {mic} is not among those that were separated")
    return separation.channels.index(mic) if separation else mic - 1


def _estimates(files: "_Files", case: Case, separation: Separation | None) -> list[Track]:
    home = case.estimates
    if separation:
        listed = {one.name: one for one in separation.estimates}.values()
        present = [one for one in listed if (home / one.file).is_file()]
        files.warnings += [f"{one.file} is in the report, but missing" for one in listed if one not in present]
        tracks = [files.placed(home, one) for one in present]
    else:
        tracks = files.sources(home, case.spread)
    if not tracks:
        raise InputError(f"{home}: {'it holds no estimates' if home.exists() else 'the estimates are missing'}")
    return tracks


@dataclass
class _Files:
    """Opens files as tracks at the rate of the first."""

    stack: ExitStack
    rate: int = 0
    warnings: list[str] = field(default_factory=list)

    def open(self, path: Path, name: str | None = None) -> Track:
        """Warnings call it `name`, or else by its path."""
        name = name or str(path)
        with naming(path):
            recording = self.stack.enter_context(open_audio(path))
        self.rate = self.rate or recording.rate
        self.warnings += [f"{name}: {warning}" for warning in recording.warnings]
        if recording.rate != self.rate:
            self.warnings.append(f"{name} is at {recording.rate} Hz; it is resampled to the references' {self.rate} Hz")
        return Track(path.name, resampled(recording, self.rate), path)

    def placed(self, home: Path, estimate: Estimate) -> Track:
        """On the time axis of the part that was separated."""
        track = self.open(home / estimate.file, estimate.file)
        signal = track.signal
        if estimate.row is not None:
            if estimate.row >= signal.channels:
                raise InputError(f"{track.path} has no channel {estimate.row + 1}, as its report says")
            signal = Picked(signal, [estimate.row])
        if late := round(estimate.start * self.rate):
            signal = Window(signal, -late, signal.length)
        return track if signal is track.signal else Track(estimate.name, signal)

    def sources(self, home: Path, spread: tuple[Path, ...]) -> list[Track]:
        if spread:
            return [replace(self.open(path), name=f"{path.parent.name}/{path.name}") for path in spread]
        tracks = [self.open(path) for path in source_files(home)]
        if home.is_dir() or not tracks or (signal := tracks[0].signal).channels == 1:
            return tracks
        return [Track(f"{home.name}:{row + 1}", Picked(signal, [row])) for row in range(signal.channels)]

    def part(self, track: Track, separation: Separation | None) -> Track:
        """The channels and the stretch of a reference or a mixture that were separated."""
        if not separation:
            return track
        signal = track.signal
        if signal.channels > 1:
            if max(separation.channels) > signal.channels:
                raise InputError(f"{track.path} has no channel {max(separation.channels)}, as the recording had")
            signal = Picked(signal, [channel - 1 for channel in separation.channels])
        start, end = separation.start, separation.start + separation.seconds
        first = round(start * self.rate)
        last = min(first + round(separation.seconds * self.rate), signal.length)
        if last <= first:
            raise InputError(f"{track.path or track.name} ends before {start:g} s, where the separated part begins")
        if last - first == signal.length:
            return replace(track, signal=signal)
        self.warnings.append(f"only the part that was separated is scored, from {start:g} to {end:g} s")
        return Track(track.name, Window(signal, first, last))
