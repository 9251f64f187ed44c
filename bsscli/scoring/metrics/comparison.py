"""References and estimates side by side, read piece by piece."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal, padded
from bsscli.errors import InputError

Channels = tuple[int, ...]  # indices from 0


@dataclass(frozen=True)
class Track:
    """One source, or the mixture. Silence follows the end of its signal."""

    name: str  # for messages
    signal: Signal
    path: Path | None = None  # of the file, if it holds this from start to end

    def read(self, channels: Sequence[int], start: int, stop: int) -> Array:
        """(channel, stop - start) in float64. A signal of one channel is the same at every microphone."""
        rows = list(channels) if self.signal.channels > 1 else [0]
        samples = np.empty((len(channels), stop - start))
        samples[:] = padded(self.signal, start, stop)[rows]
        if not np.abs(samples).max() < 1e100:  # their squares must be finite too
            raise InputError(f"{self.path or self.name} holds samples that are not finite, so it cannot be scored")
        return samples


@dataclass(frozen=True)
class Comparison:
    references: Sequence[Track]
    estimates: Sequence[Track]
    mixture: Track | None
    mics: Sequence[Channels]  # where each estimate is compared: at one channel, or as an image at several
    length: int
    warnings: list[str]
    settled: Mapping[int, int] = field(default_factory=dict)  # a reference's estimate whatever its score, or -1

    @classmethod
    def of(
        cls,
        references: Sequence[Track],
        estimates: Sequence[Track],
        mixture: Track | None,
        mics: Sequence[Channels | None],
    ) -> "Comparison":
        """Over the longest reference. Without a given microphone, an estimate's own channels are the ones meant."""
        known = [*references, *filter(None, [mixture])]
        used = [mic or tuple(range(track.signal.channels)) for track, mic in zip(estimates, mics, strict=True)]
        if len({len(channels) for channels in used}) > 1:
            raise InputError("the estimates differ in their numbers of channels; choose a microphone to compare at")
        needed, images = max(map(max, used)) + 1, len(used[0]) > 1
        for track in [*known, *estimates]:
            name, channels = track.path or track.name, track.signal.channels
            if images and channels != needed:
                raise InputError(f"the images have {needed} channels and {name} has {channels}; choose a microphone")
            if 1 < channels < needed:
                raise InputError(f"{name} has no channel {needed}, at which an estimate is to be compared")
        length = max(track.signal.length for track in references)
        warnings = [
            f"{track.path or track.name} has {track.signal.length} samples, not {length}; "
            + ("the rest is ignored" if track.signal.length > length else "the missing end counts as silence")
            for track in [*known, *estimates]
            if track.signal.length != length
        ]
        if None in mics and not images and any(track.signal.channels > 1 for track in references):
            warnings.append("nothing says at which microphone the estimates are given, so the first is taken")
        return cls(references, estimates, mixture, used, length, warnings)

    def views(self) -> list["Selection"]:
        """One for each microphone at which estimates are given."""
        return [
            Selection(self, channels, [e for e, own in enumerate(self.mics) if own == channels])
            for channels in dict.fromkeys(self.mics)
        ]


@dataclass(frozen=True)
class Selection:
    """Tracks at some channels: the references, then the estimates that are given there, then any mixture."""

    comparison: Comparison
    channels: Channels
    members: list[int]  # indices of estimates

    def read(self, start: int, stop: int) -> Array:
        """(track, channel, stop - start)."""
        whole, own = self.comparison, range(len(self.channels))
        rows = [track.read(self.channels, start, stop) for track in whole.references]
        for track in (whole.estimates[e] for e in self.members):  # an image holds the view's channels and no others
            rows.append(track.read(own if len(own) > 1 else self.channels, start, stop))
        if whole.mixture:
            rows.append(whole.mixture.read(self.channels, start, stop))
        return np.stack(rows)
