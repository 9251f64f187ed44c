"""Each source's reference microphone, and its images at the recording's own channels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bsscli.analysis.directions import Directions
from bsscli.arrays import Array
from bsscli.bss.model import best_channels
from bsscli.dsp.stft import Stft
from bsscli.errors import InputError
from bsscli.pipeline.bleed import Bleed
from bsscli.pipeline.settings import Settings
from bsscli.pipeline.signs import Heard
from bsscli.recipes import catalogue
from bsscli.recipes.auto import domain_for
from bsscli.repair.recording import Repaired


def check_request(settings: Settings, recording: Repaired) -> None:
    if not isinstance(mic := settings.mic, str):
        if mic >= len(recording.numbers):
            raise InputError(
                f"the recording has only {len(recording.numbers)} channels; choose one of them as the microphone"
            )
        if not recording.expansion[mic].any():
            raise InputError(f"channel {recording.numbers[mic]} holds no usable sound; choose another microphone")
    if settings.array and len(settings.array) != len(recording.numbers):
        raise InputError(
            f"the array has {len(settings.array)} microphones, and the recording {len(recording.numbers)} channels"
        )
    if recording.channels == 1 and settings.bounds and (least := settings.bounds[0]) > 1:
        raise InputError(
            f"all its sound comes from one place, so {least} sources cannot be told apart; "
            "ask for one, or have them counted"
        )
    _check_window(settings, recording)


def _check_window(settings: Settings, recording: Repaired) -> None:
    """With fewer frames than channels, the bins' covariances are singular, and outgrow the recording."""
    options = catalogue.find(settings.method).options(settings.options)
    size = getattr(options, "fft_size", None)
    if size and domain_for(settings.method, settings.domain, recording.mixing) == "convolutive":
        frames = Stft.chosen(size, options.hop, 0, recording.rate).frames(recording.length)
        if frames < recording.channels:
            raise InputError(
                f"a window of {size} samples cuts this recording into {frames} frames, too few for "
                f"{recording.channels} channels; use a shorter one, or leave out --fft-size"
            )


@dataclass(frozen=True)
class Block:
    """The next stretch of the result."""

    sources: Array  # (source, m, sample) at the recording's level: m is 1, or the number of channels for mic="all"
    residual: Array | None  # (channel, sample)
    heard: Heard  # at the level of the repaired recording
    own: Array | None  # for per_mic, (kept channel, sample): what belongs to each, at that level


class Asked(NamedTuple):
    channels: Array  # at which images are needed
    heard: Array  # (source of the clip, channel): whether that image reaches the user


@dataclass(frozen=True)
class Microphones:
    recording: Repaired
    settings: Settings
    powers: Array  # (source, kept channel)
    references: Array  # (source,): channels of the recording
    wanted: Array  # the kept channels at which images are needed
    bleed: Bleed | None  # for per_mic
    directions: Directions | None  # for an array

    @classmethod
    def chosen(cls, powers: Array, recording: Repaired, settings: Settings) -> "Microphones":
        mic, kept = settings.mic, recording.kept
        rising = np.argsort(np.take(recording.numbers, kept))  # the lowest number wins, however they were picked
        best = np.take(kept, rising[best_channels(powers[:, rising])])
        bleed = Bleed.of(recording, powers) if settings.per_mic else None
        best = bleed.homes if bleed else best
        references = best if isinstance(mic, str) else np.full(len(powers), mic)
        wanted = np.flatnonzero(recording.expansion[references].any(axis=0))  # a set-aside one is made of others
        wanted = np.arange(len(kept)) if mic == "all" or settings.residual or bleed else wanted
        directions = (
            Directions(np.array(settings.array)[_in_step(recording)], recording.rate) if settings.array else None
        )
        return cls(recording, settings, powers, references, wanted, bleed, directions)

    def asked(self, feeds: Array) -> Asked:
        """For a clip whose sources feed these tracks, (source, track)."""
        heard = self.recording.expansion[self.references][:, self.wanted] != 0
        return Asked(self.wanted, feeds @ (heard | bool(self.settings.mic == "all" or self.bleed)))

    def block(self, images: Array, start: int) -> Block:
        """From images (source, wanted, sample) that begin at the sample `start`."""
        recording, expansion = self.recording, self.recording.expansion[:, self.wanted].astype(np.float32)
        images = recording.completed(images, self.wanted, self.powers, start)
        heard = (expansion[self.references, None] @ images)[:, 0]
        x = recording.read(start, stop := start + images.shape[-1])
        mixture = expansion[self.references] @ x[self.wanted]
        residual = recording.residual(expansion @ images.sum(axis=0), start) if self.settings.residual else None
        sources = recording.restore(expansion @ images if self.settings.mic == "all" else heard[:, None])
        if self.directions:
            self.directions.add(x[np.isin(recording.kept, _in_step(recording))], heard, mixture)
        if (gain := self.settings.remainder) and not self.bleed:
            raw = recording.recording.read(start, stop)
            sources = (1 - gain) * sources + gain * (raw if self.settings.mic == "all" else raw[self.references, None])
        left = mixture - expansion[self.references] @ images.sum(axis=0)
        return Block(sources, residual, Heard(heard, mixture, left, x), self.bleed.own(images) if self.bleed else None)


def _in_step(recording: Repaired) -> list[int]:
    """The kept channels that share the commonest clock. The others' delays were lost when they were lined up."""
    clocks = [recording.clocks[c] for c in recording.kept]
    return [c for c in recording.kept if recording.clocks[c] == max(clocks, key=clocks.count)]
