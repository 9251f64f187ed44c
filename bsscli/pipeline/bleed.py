"""Each microphone without what does not belong to it.

A microphone keeps the sources that are its own, and the rest is taken out of its samples. But no more is taken than can
be there: its noise floor, and what the other microphones hear times their usual share in this one. So a talker whom the
separation missed or split stays whole, and a track without bleed stays as it was.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bsscli.arrays import TINY, Array, power, shares
from bsscli.dsp.signal import Picked, Signal, View, padded
from bsscli.dsp.stft import Stft
from bsscli.pipeline.silence import Silences
from bsscli.repair.dropouts import Withholding
from bsscli.repair.recording import Repaired
from bsscli.repair.views import Stacked, processed

_FRAME_SECONDS = 0.064
_LOWEST_HZ, _BANDS_PER_OCTAVE = 125, 3
_SURVEYED_SECONDS = 300  # spread over a long recording
_QUIET = 0.1  # the quantile of a band's power that is its floor
_MOST_POINTS = 20_000  # from which the share of one microphone in another is taken
_ALONE = 0.1  # the quantile of the ratio of two microphones at which one's own source is taken to sound alone
_TIE = 0.9  # of a source's largest share of any microphone: those with more can all be its own
_CLEARLY = 4  # times the power
_APART = 1 / 16  # two microphones whose shares in each other multiply to less each have a source, whatever their gains
_DECAY = 0.7  # of bleed's power from frame to frame: a room that rings for 0.6 s
_MARGIN = 10  # times the power that is expected; it comes and goes with each turn of a head
_NOISE_MARGIN = 2  # times the floor, which lies under the noise's mean
_COPY = 0.9  # of the weights that make a channel of others, where one of them is its original
_PIECE_SECONDS, _CONTEXT_SECONDS = 10, 0.5


@dataclass(frozen=True)
class Bleed:
    recording: Repaired
    owned: Array  # (source, kept channel): whether it belongs there
    couplings: Array  # (kept channel, kept channel): how much of the second's power is bleed in the first
    floors: Array  # (kept channel, band)

    @classmethod
    def of(cls, recording: Repaired, powers: Array) -> "Bleed":
        """`powers` (source, kept channel) are as a model gives them."""
        levels = _survey(recording)
        floors = np.quantile(levels, _QUIET, axis=1) + 1e-9 * levels.mean(axis=1) + TINY
        couplings, overall = _couplings(levels.reshape(len(levels), -1)), _couplings(levels.sum(axis=2))
        # (source, channel, other): whether the other hears it better, in level and above its noise alike
        better = np.logical_and(*(p[:, None] > _CLEARLY * p[..., None] for p in (powers, powers / floors.sum(axis=1))))
        share = shares(powers)
        tied = share >= _TIE * share.max(axis=1, keepdims=True)
        owned = tied & ~(better & tied[:, None]).any(axis=2)
        foreign = ~owned[..., None] & owned[:, None]
        told = (foreign & (better | (overall * overall.T < _APART))).any(axis=0)
        return cls(recording, owned, couplings * told, floors)

    @property
    def homes(self) -> Array:
        """Each source's first microphone, among all channels."""
        return np.asarray(np.take(self.recording.kept, self.owned.argmax(axis=1)))

    def own(self, images: Array) -> Array:
        """From images (source, kept channel, sample), what belongs to each channel."""
        return np.asarray(np.einsum("kc,kct->ct", self.owned.astype(np.float32), images))

    def unwanted(self, own: Signal) -> Signal:
        """What to take out of all the recording's channels, at its level."""
        recording, rate = self.recording, self.recording.rate
        heard = recording.signal.signal if isinstance(recording.signal, Withholding) else recording.signal
        sizes = _PIECE_SECONDS * rate, round(_CONTEXT_SECONDS * rate)
        left = processed(heard, lambda x, start: self._left(x, own.read(start, start + x.shape[1])), *sizes)
        return _Difference(recording, left)

    def on_own_clocks(self, common: Signal) -> Signal:
        """All channels, each on its samples as they were recorded."""
        clocks = self.recording.clocks
        rows = {clock: [c for c, own in enumerate(clocks) if own == clock] for clock in clocks}
        first, *others = (clock.to_own(Picked(common, some)) for clock, some in rows.items())
        return Picked(Stacked(first, others), np.argsort(np.concatenate(list(rows.values()))).tolist())

    def _left(self, x: Array, own: Array) -> Array:
        """The channels `x` less as much as can be bleed of what is not their `own`."""
        stft, bands = _analysis(self.recording.rate)
        spectra, rest = stft.forward(x), stft.forward((x - own) * (x != 0))  # a dropout holds no bleed
        heard, claimed = power(spectra) @ bands + TINY, power(rest) @ bands + TINY
        bleed = np.tensordot(self.couplings, _ringing(heard), 1)
        most = _MARGIN * bleed + _NOISE_MARGIN * self.floors[:, None]
        gains = np.minimum(most / claimed, 1).astype(np.float32)
        # Where a band holds little but bleed, taking that out must make it quieter: a least-squares gain sees to it.
        weights = gains * np.minimum(most / _MARGIN / heard, 1)
        found = (weights * ((spectra * rest.conj()).real @ bands)).sum(axis=1)
        taken = (weights * gains * claimed).sum(axis=1)
        gains *= (found / (taken + TINY)).clip(0, 1)[:, None]
        return np.asarray(x - stft.inverse(rest * (gains @ bands.T), x.shape[1]))


@dataclass(frozen=True)
class Less(View):
    """Channels as they were recorded, with only a `remainder` of what is `unwanted`. Digital silence stays."""

    unwanted: Signal
    remainder: float

    def read(self, start: int, stop: int) -> Array:
        margin = round(_FRAME_SECONDS * self.rate)
        x = np.nan_to_num(padded(self.signal, start - margin, stop + margin), posinf=0, neginf=0)
        sounds = [Silences.of(row[None], self.rate).sound for row in x]
        x = x[:, margin:-margin] - (1 - self.remainder) * padded(self.unwanted, start, stop)
        for row, sound in zip(x, sounds, strict=True):
            row *= True if sound is None else sound[margin:-margin]
        return np.asarray(x)


@dataclass(frozen=True)
class _Difference(View):
    """All channels less what is `left` of the kept ones. A copy follows its original; others set aside stay whole."""

    signal: Repaired
    left: Signal

    @property
    def channels(self) -> int:
        return self.signal.recording.channels

    def read(self, start: int, stop: int) -> Array:
        expansion, left = self.signal.expansion, self.left.read(start, stop)
        sizes = np.abs(expansion)
        followed = sizes.max(axis=1, keepdims=True) > _COPY * sizes.sum(axis=1, keepdims=True)
        return np.asarray(self.signal.residual(expansion.astype(np.float32) @ left, start) * followed)


@cache
def _analysis(rate: int) -> tuple[Stft, Array]:
    """A transform, and weights (bin, band) under overlapping triangles, which sum to 1 in each bin."""
    stft = Stft.lasting(_FRAME_SECONDS, rate)
    places = _BANDS_PER_OCTAVE * np.log2(np.maximum(stft.hertz(rate)[: stft.bins] / _LOWEST_HZ, 1))
    places = np.minimum(places, int(places[-1]))
    return stft, np.maximum(1 - np.abs(places[:, None] - np.arange(places[-1] + 1)), 0).astype(np.float32)


def _ringing(powers: Array) -> Array:
    """Powers (channel, frame, band) as they can be heard across the room: from a frame early, and dying away."""
    held = powers.copy()
    held[:, :-1] = np.maximum(powers[:, :-1], powers[:, 1:])
    for frame in range(1, held.shape[1]):
        held[:, frame] = np.maximum(held[:, frame], _DECAY * held[:, frame - 1])
    return held


def _survey(recording: Signal) -> Array:
    """Powers (channel, frame, band), without the frames in which no channel sounds."""
    (stft, bands), second = _analysis(recording.rate), min(recording.rate, recording.length)
    starts = np.linspace(0, recording.length - second, min(recording.length // second, _SURVEYED_SECONDS), dtype=int)
    levels = np.hstack([power(stft.forward(recording.read(at, at + second))[:, 2:-2]) @ bands for at in starts])
    sounding = levels.any(axis=(0, 2))
    return levels[:, sounding] if sounding.any() else levels


def _couplings(levels: Array) -> Array:
    """From powers (channel, point): each channel's over each other's, where that other's own source sounds alone."""
    columns = []
    for row in levels:
        loudest = np.argsort(row)[-_MOST_POINTS:]
        weights = row[loudest] + TINY
        ratios = levels[:, loudest] / weights.astype(float)
        columns.append([np.quantile(some, _ALONE, weights=weights, method="inverted_cdf") for some in ratios])
    return np.transpose(columns)
