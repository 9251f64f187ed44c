"""From a recording to the audio files of its result, block by block."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bsscli.audio.read import open_audio
from bsscli.audio.recording import Recording, display_name
from bsscli.audio.rttm import TURNS, as_rttm
from bsscli.audio.write import Writer
from bsscli.dsp.signal import Signal
from bsscli.pipeline.microphones import Block
from bsscli.pipeline.report import Outcome, Report
from bsscli.pipeline.run import Progress, run
from bsscli.pipeline.settings import Settings
from bsscli.repair.parts import Assembled
from bsscli.results import interrupts
from bsscli.results.encoding import Encoding
from bsscli.results.per_mic import write_microphones
from bsscli.results.segments import write_segments

_EXACT = Encoding(bits=32, is_float=True)


@dataclass(frozen=True)
class Drafts:
    """Finished files that have no names yet."""

    outcome: Outcome
    tracks: list[Writer]  # in the order of the report's sources; for per_mic, one with what belongs to each channel
    residual: Writer | None


@contextmanager
def drafted(
    recording: Recording, settings: Settings, home: Path | None, encoding: Encoding | None, progress: Progress
) -> Iterator[Drafts]:
    """Separate into a temporary folder in `home`. Without an `encoding`, the tracks are only a step, and exact."""
    writers: list[Writer] = []
    with TemporaryDirectory(dir=home) as work, ExitStack() as opened:

        def sink(block: Block) -> None:
            interrupts.check()
            tracks = [(track, encoding or _EXACT) for track in block.sources]
            tracks = tracks if block.own is None else [(block.own, _EXACT)]
            tracks += [] if block.residual is None else [(block.residual, encoding or _EXACT)]
            for row, (track, own) in enumerate(tracks):
                if row == len(writers):
                    writer = own.writer(Path(work, f"unfinished_{row}"), recording.rate, len(track), recording.length)
                    writers.append(opened.enter_context(writer))
                writers[row].write(track)

        outcome = run(recording, settings, sink, numbers=recording.numbers, progress=progress)
        opened.close()
        outcome.report["warnings"][:0] = recording.warnings
        rows = [0] if outcome.bleed else outcome.order  # which only the last block settles
        yield Drafts(outcome, [writers[row] for row in rows], writers[-1] if settings.residual else None)


def write_tracks(
    recording: Assembled, settings: Settings, folder: Path, encoding: Encoding, segments: bool, progress: Progress
) -> Report:
    """All of a result's folder but for its report and its page."""
    with drafted(recording, settings, folder, encoding, progress) as drafts, ExitStack() as opened:
        outcome, report = drafts.outcome, drafts.outcome.report
        tracks: dict[str, Signal] = {}  # by their stems, for the segments
        if outcome.bleed:
            own = opened.enter_context(open_audio(drafts.tracks[0].path))
            tracks = write_microphones(recording, outcome.bleed, own, settings.remainder, folder, encoding, report)
        else:
            for source, writer in zip(report["sources"], drafts.tracks, strict=True):
                source["file"], source["subtype"] = _name(writer, folder / source["file"], report), writer.subtype
                if segments:
                    tracks[Path(source["file"]).stem] = opened.enter_context(open_audio(folder / source["file"]))
        if rest := drafts.residual:
            report["residual"] = {"file": _name(rest, folder / "residual.wav", report), "subtype": rest.subtype}
        turns = outcome.named([source["file"] for source in report["sources"]])
        (folder / TURNS).write_text(as_rttm(turns, Path(display_name(recording.path)).stem), "utf-8", newline="")
        if segments:
            write_segments(folder, turns, tracks, replace(encoding, flac=False, mp3=False))
    return report


def _name(writer: Writer, path: Path, report: Report) -> str:
    """Move a finished track to `path`, with its own suffix, and report what its writer has to say."""
    name = writer.path.rename(path.with_suffix(writer.path.suffix)).name
    report["warnings"] += [f"{name}: {warning}" for warning in writer.warnings]
    return name
