"""A room as furnished ones are: a few clear echoes, and a diffuse rest that dies sooner in the treble.

Every path has two gains, for the bass and for the treble, with a shelf between them. Reverberation leaves a source in
twelve directions, each with its own responses. When the source moves, each is delayed by how far it has moved that
way, so the reverberation decorrelates as sin(kd) / kd, and nothing has to be simulated again.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from bsscli.arrays import Array, unit
from bsscli.simulate.chance import Rng
from bsscli.simulate.diffuse import NEPERS, tails
from bsscli.simulate.filters import above, fft_size
from bsscli.simulate.layout import distances
from bsscli.simulate.responses import SPEED_OF_SOUND, taps

CORNER = 2500.0  # Hz, between a path's two gains
DETOUR = 0.5  # metres by which scattered sound trails the direct sound, at least
_RINGING = 32  # samples before a pulse's peak
_FLAT = 0.9  # of the band up to half the rate; above that, a pulse fades as it does in a converter
_ORDER = 3  # the most bounces of a clear echo
_CELLS = np.array(sorted(product(range(-_ORDER, _ORDER + 1), repeat=3), key=lambda cell: sum(map(abs, cell))))
_CELLS = _CELLS[np.abs(_CELLS).sum(axis=1) <= _ORDER]  # each holds one mirrored copy of the room
NEAR = slice(0, 7)  # the direct sound and the single bounces, which are followed exactly when anything moves
_FAR = slice(7, None)
_ICOSAHEDRON = unit(
    np.array([np.roll([0, a, b * (1 + 5**0.5) / 2], turn) for a in (1, -1) for b in (1, -1) for turn in range(3)]), 1
)
STREAMS = len(_ICOSAHEDRON)

# The ranges from which the seed draws.
_TREBLE, _BASS = (0.55, 0.95), (0.8, 1.35)  # decay times at 4 kHz and at 125 Hz, over that in the middle
_MIRRORED = (0.3, 0.9)  # the share of the energy that a wall does not scatter
_BEAMING = ((0.0, 0.15), (0.2, 0.45))  # least and most b, in bass and treble, of a source's gain 1 - b + b cos(angle)
_ASIDE = 0.5  # the scatter of a source's aim about its nearest microphone, in radians


@dataclass(frozen=True)
class Source:
    place: Array
    facing: Array
    beaming: Array  # (band,)
    leaving: Array  # (stream, 3): the directions in which the reverberation leaves the source
    arriving: Array  # (stream, 3): those that delay it when the array moves
    streams: Array  # (stream, channel, tap): the responses, but for the NEAR paths


class Furnished:
    def __init__(self, size: Array, t60: float, mics: Array, rate: int, shadow: float, rng: Rng) -> None:
        self.size, self.mics, self.rate, self.taps = size, mics, rate, taps(size, t60, rate)
        self.t60 = max(t60, 1e-5)  # which leaves the direct sound alone
        self.treble, self.bass, self.mirrored = rng.uniform(*_TREBLE), rng.uniform(*_BASS), rng.uniform(*_MIRRORED, 6)
        self.shade = (1 - 10 ** (-shadow / 20)) / 2
        bounces = np.hstack([np.abs(_CELLS // 2), np.abs(-_CELLS // 2)])  # on the near walls, and on the far ones
        self.kept = np.sqrt(np.prod(self.mirrored**bounces, axis=1))

    def source(self, place: Array, rng: Rng) -> Source:
        """One that faces its nearest microphone, more or less."""
        metres = distances(self.mics, place[None])
        facing = unit(unit(self.mics[metres.argmin()] - place, 0) + rng.normal(0, _ASIDE, 3) * [1, 1, 0.3], 0)
        beaming = rng.uniform(*_BEAMING)
        leaving, arriving = (rng.permutation(_ICOSAHEDRON) @ np.linalg.qr(rng.normal(size=(3, 3)))[0] for _ in "ab")
        streams = tails(rng, STREAMS, self.mics, self.rate, self.taps, self.t60, self.treble, self.bass)
        streams *= self._scattered(metres, beaming) / np.float32(np.sqrt(STREAMS))
        source = Source(place, facing, beaming, leaving, arriving, streams)
        ways = (self.mics.mean(axis=0) - self._images(place, _FAR)) * np.where(_CELLS[_FAR] % 2, -1, 1)
        self._add_echoes(streams, source, _FAR, (ways @ leaving.T).argmax(axis=1))
        return source

    def response(self, source: Source) -> Array:
        """(channel, tap), with everything at rest."""
        total: Array = source.streams.sum(axis=0)
        self._add_echoes(total[None], source, NEAR, np.zeros(NEAR.stop, int))
        return total

    def paths(self, source: Source, places: Array, mics: Array, which: slice) -> tuple[Array, Array]:
        """From (moment, 3) to (moment, channel, 3): metres (moment, channel, path) and gains (…, band, path)."""
        images, cells = self._images(places[:, None], which).mT, _CELLS[which]
        ways = mics[..., None] - images[:, None]  # (moment, channel, axis, path)
        metres = np.sqrt(np.einsum("tcxp,tcxp->tcp", ways, ways))
        aim = np.einsum("tcxp,px->tcp", ways, source.facing * np.where(cells % 2, -1, 1)) / metres
        outward = unit(np.round(mics - mics.mean(axis=1, keepdims=True), 9), 2)
        behind = 1 + np.einsum("tcxp,tcx->tcp", ways, outward) / metres
        # The loss goes by the length of a path and not by its bounces, so any room decays evenly, and as asked.
        loss = metres * cells.any(axis=1) * (NEPERS / (SPEED_OF_SOUND * self.t60))
        bass = np.exp(-loss) * (1 - source.beaming[0] * (1 - aim))
        treble = np.exp(-loss / self.treble) * (1 - source.beaming[1] * (1 - aim)) * (1 - self.shade * behind)
        return metres, np.stack([bass, treble], axis=2) * (self.kept[which] / metres)[:, :, None]

    def _images(self, place: Array, which: slice) -> Array:
        images: Array = _CELLS[which] * self.size + np.where(_CELLS[which] % 2, self.size - place, place)
        return images

    def _scattered(self, metres: Array, beaming: Array) -> Array:
        """(channel, tap): the amplitude that a room without loss would have, less that of its clear echoes."""
        travelled = np.arange(self.taps) * SPEED_OF_SOUND / self.rate
        bounces = travelled * np.sum(1 / self.size) / 2
        clear = np.interp(bounces, range(_ORDER + 2), [*self.mirrored.mean() ** np.arange(_ORDER + 1), 0])
        radiated = np.mean((1 - beaming) ** 2 + beaming**2 / 3)
        energy = 4 * np.pi * SPEED_OF_SOUND / (self.size.prod() * self.rate) * radiated * (1 - clear)
        amplitude: Array = np.sqrt(energy) * (travelled > metres + DETOUR)
        return amplitude.astype(np.float32)

    def _add_echoes(self, responses: Array, source: Source, which: slice, groups: Array) -> None:
        """Add each path to its group of `responses` (group, channel, tap)."""
        (metres,), (gains,) = self.paths(source, source.place[None], self.mics[None], which)
        delays = metres * self.rate / SPEED_OF_SOUND
        pulses = _pulses(delays % 1, gains, self.rate)
        times = delays.astype(int)[..., None] + np.arange(pulses.shape[-1]) - _RINGING
        channel, path, tap = np.nonzero((times >= 0) & (times < self.taps))
        np.add.at(responses, (groups[path], channel, times[channel, path, tap]), pulses[channel, path, tap])


def _pulses(fractions: Array, gains: Array, rate: int) -> Array:
    """(channel, path, tap) for delays (channel, path) of under a sample, and gains (channel, band, path)."""
    size = fft_size(2 * _RINGING + rate // 1000)
    cycles = np.fft.rfftfreq(size)
    bass, treble = gains[:, 0, :, None], gains[:, 1, :, None]
    shelf = bass + (treble - bass) * above(CORNER, cycles * rate, rate)
    fade = np.sin(np.pi / 2 * np.clip((1 - 2 * cycles) / (1 - _FLAT), 0, 1)) ** 2
    return np.fft.irfft(shelf * fade * np.exp(-2j * np.pi * cycles * (fractions[..., None] + _RINGING))).astype(
        np.float32
    )
