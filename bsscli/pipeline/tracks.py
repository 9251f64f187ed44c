"""From what a method separates to the tracks that the user gets.

A talker's seats make one track. Of more sources than are wanted, speech comes first, and then the most active. Of
fewer, the background gets a track, and the rest stay silent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from bsscli.analysis.points import BAND, STFT, narrowed
from bsscli.analysis.recording import Analysis
from bsscli.analysis.voices import speech_logit, voices
from bsscli.arrays import Array
from bsscli.bss.model import Model, Unguided, best_channels
from bsscli.pipeline.clips import Clip
from bsscli.recipes.auto import Choice

_NONE = -1
_FADE = 0.05  # seconds in which two tracks change places


@dataclass(frozen=True)
class Tracks:
    owners: Array  # (seat or row of the model,): its source
    rows: Array  # (source,): its track, or _NONE
    swaps: Sequence[tuple[float, int, int]]
    background: int  # its track, or _NONE
    powers: Array  # (track, channel)
    warnings: list[str]

    @classmethod
    def chosen(cls, analysis: Analysis, choice: Choice, model: Model, rate: int) -> "Tracks":
        """`model` is that of the first clip."""
        (least, most), owners, swaps = analysis.bounds, analysis.owners, analysis.swaps
        if not choice.guided:
            powers, owners, swaps = cast(Unguided, model).powers(), np.arange(choice.sources), ()
            merits = _merits(model, powers, rate) if len(owners) > most else [(True, 0.0)] * len(owners)
        elif mics := list(analysis.instruments):
            powers, owners = np.eye(analysis.channels)[mics], np.arange(len(mics))
            merits = [(odds > 0, 0.0) for odds in analysis.instruments.values()]
        else:
            members = [[analysis.seats[int(s)] for s in np.flatnonzero(owners == k)] for k in np.unique(owners)]
            powers = np.array([sum(seat.powers for seat in seats) for seats in members]).reshape(-1, analysis.channels)
            merits = [(seats[0].speech > 0, sum(seat.place.voice[-1] for seat in seats)) for seats in members]
        wanted = sorted(sorted(range(len(merits)), key=merits.__getitem__, reverse=True)[:most])
        rows, spare = np.full(len(merits), _NONE), max(least - len(wanted), 0)
        rows[wanted] = np.arange(len(wanted))
        powers = np.vstack([powers[wanted], np.full((spare, analysis.channels), 1e-6 * powers.max(initial=1e-20))])
        return cls(
            owners, rows, swaps, len(wanted) if spare else _NONE, powers, _warnings(len(merits), len(wanted), spare)
        )

    def feeds(self, clip: Clip) -> Array:
        """(source of the clip, track): whether it goes there at some time."""
        moves = np.eye(len(self.rows), dtype=bool)
        for _, a, b in self.swaps:
            moves[a, b] = moves[b, a] = True
        return np.asarray(moves[self._owners_in(clip)] @ (self.rows[:, None] == np.arange(len(self.powers))))

    def of(self, clip: Clip, images: Array, channels: Array) -> Array:
        """(track, channel, sample) from a clip's images at these channels."""
        owners = self._owners_in(clip)
        if self.rows[owners].tolist() == list(range(len(self.powers))) and not self.swaps:
            return images
        sources = np.zeros((len(self.rows), *images.shape[1:]), np.float32)
        for owner, image in zip(owners, images, strict=True):
            sources[owner] += image
        for at, a, b in self.swaps:
            after = (
                np.clip((clip.start + np.arange(images.shape[-1])) / clip.rate - at, 0, _FADE).astype(np.float32)
                / _FADE
            )
            sources[[a, b]] += after * (sources[[b, a]] - sources[[a, b]])
        tracks = np.zeros((len(self.powers), *images.shape[1:]), np.float32)
        tracks[: np.count_nonzero(self.rows != _NONE)] = sources[self.rows != _NONE]
        if self.background != _NONE:
            tracks[self.background] = clip.x[channels] - images.sum(axis=0)
        return tracks

    def _owners_in(self, clip: Clip) -> Array:
        return self.owners[list(clip.seats)] if clip.guide else self.owners


def _merits(model: Model, powers: Array, rate: int) -> list[tuple[bool, float]]:
    """Whether each of a model's sources is speech, and for how long it sounds."""
    heard = [model.images(np.array([mic]))[k] for k, mic in enumerate(best_channels(powers))]
    amplitudes = np.abs(STFT.forward(narrowed(np.vstack(heard), rate), bins=BAND))
    return [(speech_logit(one) > 0, float(voices(one)[:, -1].sum())) for one in amplitudes]


def _warnings(found: int, kept: int, spare: int) -> list[str]:
    if found > kept:
        return [
            f"{found} sources were found, and only {kept} asked for; "
            "the others are on no track, and --residual keeps them"
        ]
    if not found:
        return [
            "no source stands out from the background, so the first track is the recording as it was"
            + ", and the rest are silent" * (spare > 1)
        ]
    if spare:
        rest = f", and {spare - 1} {'is' if spare == 2 else 'are'} silent" * (spare > 1)
        return [
            f"only {found} source{' was' if found == 1 else 's were'} found, so one track holds the background{rest}"
        ]
    return []
