"""From a recording to the audio files of its result, block by block."""

from contextlib import ExitStack
from pathlib import Path

from bsscli.audio.read import Recording
from bsscli.audio.recording import display_name
from bsscli.audio.rttm import TURNS, as_rttm
from bsscli.audio.write import Writer
from bsscli.pipeline.microphones import Block
from bsscli.pipeline.report import Report
from bsscli.pipeline.run import Progress, run
from bsscli.pipeline.settings import Settings
from bsscli.results import interrupts


def write_tracks(recording: Recording, settings: Settings, folder: Path, flac: bool, progress: Progress) -> Report:
    """Tracks get their numbers only after the last block, which settles their order."""
    writers: list[Writer] = []
    with ExitStack() as opened:

        def sink(block: Block) -> None:
            interrupts.check()
            tracks = [*block.sources, *([] if block.residual is None else [block.residual])]
            for row, track in enumerate(tracks):
                if row == len(writers):
                    writer = _writer(folder / f"unfinished_{row}", len(track), recording, flac)
                    writers.append(opened.enter_context(writer))
                writers[row].write(track)

        outcome = run(recording, settings, sink, numbers=recording.numbers, progress=progress)

    report = outcome.report
    warnings = report["warnings"] = [*recording.warnings, *report["warnings"]]
    for number, (source, row) in enumerate(zip(report["sources"], outcome.order, strict=True), 1):
        named = _name(writers[row], f"source_{number}", warnings)
        source["file"], source["subtype"] = named["file"], named["subtype"]
    turns = outcome.named([source["file"] for source in report["sources"]])
    (folder / TURNS).write_text(as_rttm(turns, Path(display_name(recording.path)).stem), "utf-8", newline="")
    if settings.residual:
        report["residual"] = _name(writers[-1], "residual", warnings)
    return report


def _writer(path: Path, channels: int, like: Recording, flac: bool) -> Writer:
    return Writer(
        path,
        like.rate,
        channels,
        like.length,
        bits=like.bits,
        is_float=like.is_float,
        flac=flac,
        time_reference=like.time_reference,
    )


def _name(writer: Writer, stem: str, warnings: list[str]) -> dict[str, str]:
    """Give a finished track its name, and add what its writer has to say to `warnings`."""
    path = writer.path.rename(writer.path.with_stem(stem))
    warnings += [f"{path.name}: {warning}" for warning in writer.warnings]
    return {"file": path.name, "subtype": writer.subtype}
