"""The three things that can lie between sources and channels: measured responses, a bare box and a furnished room."""

from typing import Any

import numpy as np

from bsscli.arrays import Array
from bsscli.errors import InputError
from bsscli.simulate import checks, layout, moving
from bsscli.simulate.chance import Rng
from bsscli.simulate.diffuse import tails
from bsscli.simulate.filters import convolve
from bsscli.simulate.furnished import STREAMS, Furnished
from bsscli.simulate.microphones import Microphones
from bsscli.simulate.motion import Motion
from bsscli.simulate.responses import simulate, taps
from bsscli.simulate.sources import Cast

_LATE, _PIECE = 0.02, 0.016  # seconds: how long after its peak a measured response is diffuse, and how much serves
_NOISE_T60 = (0.25, 0.6)  # seconds; a shorter tail has too few directions in it, and a longer one adds nothing


class Space:
    """Given responses (place, channel, tap). A place after the sources' is that of the noise."""

    def __init__(self, cast: Cast, mismatch: float, responses: Array) -> None:
        self.cast, self.responses = cast, responses
        self.microphones = Microphones.drawn(responses.shape[1], mismatch, cast.rate, cast.chance.rng("microphones"))
        self.settings: dict[str, Any] = {}  # this and the next are for scene.json
        self.measured: dict[str, Any] = {}

    def sources(self) -> Array:
        """The dry sources, (source, sample)."""
        return self.cast.signals()

    def moved(self, sources: Array) -> dict[int, Array]:
        """Those of the sources that `responses` do not describe, each as (channel, sample)."""
        return {}

    def hear(self, place: int, dry: Array, lead: int) -> Array:
        """(channel, sample) of a sound whose first `lead` samples come before the scene's start."""
        return convolve(dry, self.microphones.hear(self.responses[place]))[:, lead:]

    def all_round(self, count: int, rng: Rng) -> Array:
        """Unrelated responses (count, channel, tap) from no direction in particular: here, pieces of the late echo."""
        rate, size = self.cast.rate, round(_PIECE * self.cast.rate)
        peaks = np.abs(self.responses).argmax(axis=2).max(axis=1) + round(_LATE * rate)
        starts = [(k, peak + n * size) for n in range(count) for k, peak in enumerate(peaks)][:count]
        pieces = [self.responses[k, :, at : at + size] for k, at in starts]
        if not all(piece.shape[1] == size and piece.any() for piece in pieces):
            raise InputError("noise from all round is made of the responses' late echo, and these have too little")
        window = np.hanning(size).astype(np.float32)
        return np.stack([window * piece / np.linalg.norm(piece) for piece in pieces])


class _Box(Space):
    def __init__(self, cast: Cast, mismatch: float, responses: Array, geometry: dict[str, Any]) -> None:
        super().__init__(cast, mismatch, responses)
        self.settings = dict(geometry)

    def all_round(self, count: int, rng: Rng) -> Array:
        t60, rate = float(np.clip(self.settings["t60"], *_NOISE_T60)), self.cast.rate
        return tails(rng, count, np.array(self.settings["mics"]), rate, round(t60 * rate / 2), t60)


class _Lived(_Box):
    def __init__(self, cast: Cast, mismatch: float, geometry: dict[str, Any], room: Furnished, motion: Motion) -> None:
        self.room, self.motion, self.moving, responses = room, motion, {}, []
        for k, route in enumerate(motion.routes):
            source = room.source(route[0, 1:], cast.chance.rng(f"source {k}"))
            responses.append(room.response(source))
            if motion.moves(k):
                self.moving[k] = source
        super().__init__(cast, mismatch, np.stack(responses), geometry)
        self.settings |= {"furnished": True} | motion.settings
        self.measured = {
            "t60_at_125_hz": round(room.t60 * room.bass, 4),
            "t60_at_4_khz": round(room.t60 * room.treble, 4),
        }

    def sources(self) -> Array:
        dry = self.cast.signals()
        self.motion.hush(dry, self.cast.rate)
        return dry

    def moved(self, sources: Array) -> dict[int, Array]:
        return {k: self.hear(k, dry, 0) for k, dry in enumerate(sources) if k in self.moving}

    def hear(self, place: int, dry: Array, lead: int) -> Array:
        if place not in self.moving:
            return super().hear(place, dry, lead)
        return moving.heard(dry, lead, place, self.moving[place], self.room, self.motion, self.microphones)


def simulated(cast: Cast, mismatch: float, geometry: dict[str, Any], noise_at: Any, **life: Any) -> Space:
    """A room of the checked `geometry`. It is furnished if `life` holds any of the settings that ask for that."""
    size, places, mics = (np.array(geometry[name]) for name in ("size", "at", "mics"))
    t60, length = geometry["t60"], taps(size, geometry["t60"], cast.rate)
    if noise_at is not None:
        (place,) = layout.inside("noise", [noise_at], size)
        layout.check_passes("the noise", place, place, 0, mics)
        places, geometry = np.vstack([places, place]), geometry | {"noise_at": place.tolist()}
    checks.check_size(len(mics), len(places), cast.length, length)
    if not life:
        responses, absorption = simulate(size, t60, places, mics, cast.rate, cast.chance.seed)
        box = _Box(cast, mismatch, responses, geometry)
        box.measured = {"absorption": absorption[: len(cast)].round(5).tolist()}
        return box
    life.pop("furnished", None)
    if shadow := checks.optional("shadow", life.pop("shadow", None), 0, 40) or 0.0:
        geometry = geometry | {"shadow": shadow}
    motion = Motion.of(size, places, mics, len(cast), cast.length / cast.rate, cast.chance, **life)
    checks.check_size(len(mics), len(places), cast.length, STREAMS * length, sum(map(motion.moves, range(len(places)))))
    return _Lived(
        cast, mismatch, geometry, Furnished(size, t60, mics, cast.rate, shadow, cast.chance.rng("room")), motion
    )
