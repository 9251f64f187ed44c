"""All that is in a scene and is no source: a background, and the microphones' hiss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal
from bsscli.errors import UsageError
from bsscli.simulate import checks
from bsscli.simulate.chance import Rng
from bsscli.simulate.filters import above, block_size, convolve, filtered, mixed, overlap_add, spectrum
from bsscli.simulate.sources import Cast, Sources, as_signals, excerpt, name_of, rms
from bsscli.simulate.spaces import Space

_VOICES = 12  # unrelated sounds that make up noise from all round, at least
_RUMBLE = 60.0  # Hz, below which steady noise falls away
_BUMPS_DB = 3.0  # the scatter of steady noise about its slope, from one octave to the next


@dataclass(frozen=True)
class Noise:
    cast: Cast
    snr: float | None
    hiss: float | None
    clips: list[Signal]
    steady: float | None  # dB an octave

    @classmethod
    def of(
        cls,
        cast: Cast,
        snr: float | None,
        hiss: float | None = None,
        clips: Sources | None = None,
        steady: float | None = None,
        place: object = None,
    ) -> "Noise":
        checks.at_most_one(noise=clips, steady=steady)
        if clips is None and steady is None:
            if place is not None:
                raise UsageError("noise_at places a noise; give noise or steady too")
        elif snr is None:
            raise UsageError("the noise needs a level; give snr too")
        return cls(
            cast,
            checks.optional("snr", snr, -100, 200),
            checks.optional("hiss", hiss, -100, 200),
            [] if clips is None else as_signals("noise clip", clips, cast.rate),
            checks.optional("steady", steady, -12, 6),
        )

    @property
    def settings(self) -> dict[str, Any]:
        """For scene.json."""
        more = {"steady": self.steady, "hiss": self.hiss}
        return {"snr": self.snr} | {name: value for name, value in more.items() if value is not None}

    def under(self, mixture: Array, space: Space | None = None) -> Array | None:
        """(channel, sample), at its levels below the clean `mixture`."""
        if self.snr is None and self.hiss is None:
            return None
        level, total = rms(mixture - mixture.mean(axis=1, keepdims=True)), None
        for use, below in (("noise", self.snr), ("hiss", self.hiss)):
            if below is None:
                continue
            rng = self.cast.chance.rng(use)
            if space and use == "noise" and (self.clips or self.steady is not None):
                part = self._at_a_place(space, rng) if "noise_at" in space.settings else self._all_round(space, rng)
            else:
                part = rng.standard_normal(mixture.shape, np.float32)
                part *= space.microphones.gains.astype(np.float32) if space else 1
            part *= level / rms(part) * 10 ** (-below / 20)
            total = part if total is None else total + part
        return total

    def _at_a_place(self, space: Space, rng: Rng) -> Array:
        lead = space.responses.shape[2]  # it has been sounding for a while when the scene begins
        length = lead + self.cast.length
        if self.clips:
            dry = sum(np.resize(voice, length) for voice in self._voices(len(self.clips), length, rng))
        else:
            pulse = np.eye(1, self.cast.rate // 10, self.cast.rate // 20)
            dry = convolve(rng.standard_normal(length, np.float32), self._coloured(pulse, rng))[0]
        return space.hear(len(self.cast), np.asarray(dry), lead)

    def _all_round(self, space: Space, rng: Rng) -> Array:
        count = max(_VOICES, len(self.clips))
        filters = np.pad(space.all_round(count, rng), [(0, 0), (0, 0), (self.cast.rate // 50,) * 2])  # room to ring
        filters = space.microphones.hear(filters if self.clips else self._coloured(filters, rng))
        taps, length = filters.shape[2], filters.shape[2] + self.cast.length
        size = block_size(taps, length)
        voices, spectra = list(self._voices(count, length, rng)), spectrum(filters, size)

        def block(start: int, stop: int) -> Array:
            if voices:
                feeds = np.stack([voice.take(np.arange(start, stop), mode="wrap") for voice in voices])
            else:
                feeds = rng.random((count, stop - start), np.float32) - 0.5  # the filters make it Gaussian
            return mixed(spectrum(feeds, size), spectra)

        return overlap_add(block, np.zeros((filters.shape[1], length), np.float32), taps)[:, taps:]

    def _voices(self, count: int, length: int, rng: Rng) -> Iterator[Array]:
        """`count` equally loud loops in all. Those of one clip begin far apart in it."""
        for k, clip in enumerate(self.clips):
            copies = len(range(k, count, len(self.clips)))
            sound = excerpt(clip, name_of(clip, "noise clip", k), self.cast.rate, copies * length, rng)
            sound = sound / rms(sound)
            for copy in range(copies):
                yield np.roll(sound, -int((copy + rng.uniform(0, 0.5)) * len(sound) / copies) * (copies > 1))[:length]

    def _coloured(self, x: Array, rng: Rng) -> Array:
        octaves = np.arange(-4, 5)  # from 1 kHz
        levels = (self.steady or 0) * octaves + rng.normal(0, _BUMPS_DB, len(octaves))

        def response(hertz: Array) -> Array:
            gains = 10 ** (np.interp(np.log2(np.maximum(hertz, 1) / 1000), octaves, levels) / 20)
            colour: Array = gains * above(_RUMBLE, hertz, self.cast.rate) ** 2
            return colour

        return filtered(x, response, self.cast.rate)
