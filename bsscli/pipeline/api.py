"""`bsscli.separate`: the pipeline on an array."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bsscli.arrays import Array
from bsscli.audio.arrays import as_signal
from bsscli.audio.rttm import Turn
from bsscli.dsp.signal import InMemory
from bsscli.pipeline.bleed import Less
from bsscli.pipeline.microphones import Block
from bsscli.pipeline.report import Report
from bsscli.pipeline.run import run
from bsscli.pipeline.settings import Settings


@dataclass(frozen=True)
class Result:
    sources: Array  # (source, sample), (source, channel, sample) for mic="all", or (channel, sample) for per_mic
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
    turns: Sequence[tuple[str, float, float]] | None = None,
    array: ArrayLike | None = None,
    per_mic: bool = False,
    limit: float | None = None,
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
        turns: A diarisation from elsewhere, as (speaker, start, end) in seconds. Each speaker gets a source.
        array: Each channel's X, Y and Z in metres. The report then gives each source's azimuth.
        per_mic: Give each channel without what does not belong to it, in place of the sources.
        limit: Lower what is unwanted by no more than this many dB.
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
    signal, parts = as_signal(x, rate), list[Block]()
    given: dict[str, Any] = {"turns": turns, "array": array, "limit": limit, "per_mic": per_mic}
    settings = Settings(method, sources, domain, mic, seed, dereverb, residual, options, **given)
    outcome = run(signal, settings, parts.append)
    if bleed := outcome.bleed:
        own = InMemory(np.hstack([part.own for part in parts if part.own is not None]), signal.rate)
        images = Less(signal, bleed.on_own_clocks(bleed.unwanted(own)), settings.remainder).read(0, signal.length)[
            :, None
        ]
    else:
        images = np.concatenate([part.sources[outcome.order] for part in parts], axis=-1)
    rest = np.concatenate([part.residual for part in parts if part.residual is not None], axis=-1) if residual else None
    found = outcome.named([f"channel_{s['mic']}.wav" if per_mic else s["file"] for s in outcome.report["sources"]])
    return Result(images if mic == "all" else images[:, 0], outcome.report, rest, found)
