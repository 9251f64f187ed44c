"""`bsscli.separate`: the pipeline on an array."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from bsscli.arrays import Array
from bsscli.audio.arrays import as_signal
from bsscli.audio.rttm import Turn
from bsscli.pipeline.microphones import Block
from bsscli.pipeline.report import Report
from bsscli.pipeline.run import run
from bsscli.pipeline.settings import Settings


@dataclass(frozen=True)
class Result:
    sources: Array  # (source, sample), or (source, channel, sample) for mic="all"
    report: Report  # what report.json holds
    residual: Array | None = None  # (channel, sample), if asked for
    turns: list[Turn] = field(default_factory=list)  # what turns.rttm holds


def separate(
    x: ArrayLike,
    rate: int,
    method: str = "auto",
    sources: int | tuple[int, int] | None = None,
    domain: str = "auto",
    mic: int | str = "best",
    *,
    seed: int = 0,
    dereverb: bool = False,
    residual: bool = False,
    **options: object,
) -> Result:
    """Separate a recording of two or more channels into its sources.

    Args:
        x: The recording, (channel, sample), of any real type. It gets the checks and repairs that a file gets.
        rate: Its sample rate in Hz.
        method: A name from `bsscli methods`; "auto" picks a recipe from the recording.
        sources: How many sources to find, or the least and the most. None counts them.
        domain: "time" or "stft" for gains alone, "convolutive" for rooms, or "auto".
        mic: Where each source is heard: a channel's index from 0, "best" for its own, or "all".
        seed: For methods that start at random. The same input and options give the same samples.
        dereverb: Give the sources without their late reverberation.
        residual: Also give what no source explains.
        **options: The method's own, which `bsscli methods NAME` lists.

    Returns:
        `sources`, (source, sample) or for mic="all" (source, channel, sample), at the recording's level;
        `report`, which is what report.json holds; `residual`, (channel, sample) or None; and `turns`, a list of
        (speaker, start, end) in seconds, where the speaker is the stem of a source's file in the report.

    Raises:
        InputError: The recording is mono, silent, too short or past a limit.
        UsageError: An option is wrong.

    Example:
        >>> result = bsscli.separate(scene.mixture, scene.rate, sources=2)
        >>> result.sources.shape == (2, scene.mixture.shape[1])
        True
    """
    settings = Settings(method, sources, domain, mic, seed, dereverb, residual, options)
    parts: list[Block] = []
    outcome = run(as_signal(x, rate), settings, parts.append)
    images = np.concatenate([part.sources[outcome.order] for part in parts], axis=-1)
    rest = np.concatenate([part.residual for part in parts if part.residual is not None], axis=-1) if residual else None
    turns = outcome.named([source["file"] for source in outcome.report["sources"]])
    return Result(images if mic == "all" else images[:, 0], outcome.report, rest, turns)
