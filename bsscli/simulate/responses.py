"""Impulse responses of a box-shaped room by the image method (Allen and Berkley 1979), with a calibrated decay.

A wall scales a wave by exp(-loss), and a path of r metres by 1 / r. Sample 0 is the moment of emission.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil, inf

import numpy as np
import soxr

from bsscli.arrays import TINY, Array, decibels, unit
from bsscli.errors import UsageError
from bsscli.kernels.threads import each
from bsscli.simulate.filters import convolve

SPEED_OF_SOUND = 343.0
_EXACT_IMAGES = 100_000  # the nearest images are all there; a long decay in a small room would need billions
_LATE_PER_SECOND = 20_000  # beyond them, a random sample of this many arrivals stands for the rest
_HIGH_PASS = 50.0  # Hz, on echoes only: walls that never turn the phase pile up an offset that no real room has
_AIM, _PROMISE = 0.01, 0.1  # relative errors of the decay time


@dataclass(frozen=True)
class Images:
    positions: Array  # (image, 3)
    bounces: Array  # (image, axis)
    weights: Array  # (image,)


@dataclass(frozen=True)
class _Trial:
    responses: Array
    losses: Array  # (axis,)
    t30: float  # this and the next are `decay_times` over the time asked for
    end_to_end: float

    @property
    def miss(self) -> float:
        return abs(self.t30 - 1)

    @property
    def unevenness(self) -> float:
        return max(self.miss, abs(self.end_to_end - 1))


def taps(size: Array, t60: float, rate: int) -> int:
    """The length of a response: the longest direct path, 72 dB of decay, and the interpolator's ringing."""
    return ceil((float(np.linalg.norm(size)) / SPEED_OF_SOUND + 1.2 * t60) * rate) + 128


def simulate(size: Array, t60: float, places: Array, mics: Array, rate: int, seed: int) -> tuple[Array, Array]:
    """Responses (source, microphone, tap), each source's with a mean T30 of `t60`, and the absorption (source, axis).

    All walls are alike if that gives an even decay. In a long or very dry room it does not: a few late echoes from
    the far walls outlast the rest. Each wall's loss is then in proportion to its distance from the wall opposite.
    """
    length = taps(size, t60, rate)
    responses, losses = np.empty((len(places), len(mics), length), np.float32), np.full((len(places), 3), inf)
    for k, place in enumerate(places):
        responses[k] = _render(Images(place[None], np.zeros((1, 3)), np.ones(1)), np.zeros(3), mics, rate, length)
    if t60 == 0:
        return responses, np.ones_like(losses)
    direct, high_pass = responses.copy(), _high_pass(rate)[None]
    reach = length / rate * SPEED_OF_SOUND + float(np.linalg.norm(size)) / 2
    eyring = 6 * np.log(10) / (SPEED_OF_SOUND * t60)  # his formula's Σ loss / size, over the axes

    def trial(k: int, echoes: Images, loss: Array) -> _Trial:
        heard = _render(echoes, loss, mics, rate, length)
        total = direct[k] + np.concatenate(each(lambda h: convolve(h, high_pass), list(heard)))
        return _Trial(total, loss, *(decay_times(total, rate) / t60))

    for alike, start in ((True, np.full(3, eyring / np.sum(1 / size))), (False, eyring * size / 3)):
        for k, place in enumerate(places):
            echoes = _images(size, place, reach, np.random.default_rng([seed, k]))
            best = _calibrate(partial(trial, k, echoes), start, exhaustive=not alike)
            if best.unevenness > _PROMISE / 2 if alike else best.miss > _PROMISE:
                break
            responses[k], losses[k] = best.responses, best.losses
        else:
            return responses, -np.expm1(-2 * losses)
    raise UsageError(
        f"no absorption gives a decay of {t60:g} s at these positions (the nearest is {best.t30 * t60:.3g} s); "
        "use a longer t60, a smaller room, or 0 for no echoes"
    )


def decay_times(responses: Array, rate: int) -> Array:
    """Seconds to fall by 60 dB, from Schroeder's integral between -5 and -35 dB, averaged over (microphone, tap).

    First T30, from the fitted line, then the same from the two end points. They agree if the decay is even.
    """

    def one(response: Array) -> tuple[float, float]:
        energy = np.cumsum(np.square(response[::-1], dtype=float))[::-1]
        curve = decibels(energy / (energy[0] + TINY))
        part = curve[(curve <= -5) & (curve >= -35)]
        time = (np.arange(len(part)) - (len(part) - 1) / 2) / rate
        fall = -np.sum(time * part)
        return 60 * np.sum(time * time) / fall if fall > 0 else 0, 2 * len(part) / rate

    means: Array = np.mean(each(one, list(responses)), axis=0)
    return means


def _calibrate(trial: Callable[[Array], _Trial], losses: Array, exhaustive: bool) -> _Trial:
    """The multiple of `losses` whose T30 is nearest to the aim. No formula predicts T30 well enough."""
    best = last = trial(losses)
    scale, low, high = 1.0, 0.0, inf
    for _ in range(12):  # T30 is about inversely proportional to the loss; where that step fails, bisect
        if best.miss < _AIM:
            return best
        low, high = (scale, high) if last.t30 > 1 else (low, scale)
        step = scale * min(last.t30, 2)
        scale = step if low < step < high else (low + high) / 2
        last = trial(scale * losses)
        best = min(best, last, key=lambda found: found.miss)
    for scale in np.geomspace(0.1, 10, 100):  # a few separate echoes make T30 jump about, so look everywhere
        if exhaustive and best.miss > _PROMISE / 2:
            best = min(best, trial(scale * losses), key=lambda found: found.miss)
    return best


def _images(size: Array, place: Array, reach: float, rng: np.random.Generator) -> Images:
    """The source's mirror images within `reach` of the room's centre."""
    volume = float(size.prod())
    exact = min(reach, (_EXACT_IMAGES * volume * 3 / (4 * np.pi)) ** (1 / 3))
    most = np.ceil(exact / size).astype(int)
    cells = np.indices(2 * most + 1).reshape(3, -1).T - most  # each holds one mirrored copy of the room
    offsets = cells * size + np.where(cells % 2, -1, 1) * (place - size / 2)
    kept = (np.linalg.norm(offsets, axis=1) <= exact) & cells.any(axis=1)

    # A late arrival carries the energy of all the images in its shell. Having a direction, it reaches the
    # microphones with the right delays, and decays as slowly as its number of bounces says.
    shell = SPEED_OF_SOUND / _LATE_PER_SECOND
    radii = np.arange(exact, reach, shell)
    radii += rng.uniform(0, shell, len(radii))
    late = radii[:, None] * unit(rng.standard_normal((len(radii), 3)), axis=1)
    weights = rng.choice([-1, 1], len(radii)) * radii * np.sqrt(4 * np.pi * shell / volume)
    return Images(
        np.concatenate([offsets[kept], late]) + size / 2,
        np.abs(np.concatenate([cells[kept], np.round(late / size)])),
        np.concatenate([np.ones(kept.sum()), weights]),
    )


def _render(images: Images, losses: Array, mics: Array, rate: int, length: int) -> Array:
    """(microphone, tap). Fractional delays come from a finer grid, which a filter without delay brings to `rate`."""
    fine = int(np.clip(384_000 // rate, 2, 16))
    strengths = fine * images.weights * np.exp(-np.einsum("ix,x->i", images.bounces, losses))

    def one(mic: Array) -> Array:
        offsets = images.positions - mic
        metres = np.sqrt(np.einsum("ix,ix->i", offsets, offsets))
        part, index = np.modf(np.minimum(metres * (rate * fine / SPEED_OF_SOUND), length * fine))
        grid, amplitudes = np.zeros(length * fine + 2, np.float32), strengths / metres
        for shift, share in enumerate((1 - part, part)):
            np.add.at(grid, index.astype(int) + shift, (amplitudes * share).astype(np.float32))
        response: Array = soxr.resample(grid[:-2], fine, 1)
        return response

    return np.stack(each(one, list(mics)))


def _high_pass(rate: int) -> Array:
    """The impulse response of a causal second-order Butterworth filter, by the bilinear transform."""
    size = 2 * ceil(3 * rate / _HIGH_PASS)
    s = 1j * np.tan(np.pi * np.fft.rfftfreq(size)) / np.tan(np.pi * _HIGH_PASS / rate)
    return np.fft.irfft(s**2 / (s**2 + np.sqrt(2) * s + 1)).astype(np.float32)
