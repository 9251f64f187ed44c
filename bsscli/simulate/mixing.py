"""Instantaneous mixtures, x = A s, with noise and distortion on request."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bsscli import limits
from bsscli.arrays import Array, unit
from bsscli.errors import UsageError
from bsscli.simulate import checks
from bsscli.simulate.diffuse import tails
from bsscli.simulate.noise import Noise
from bsscli.simulate.scene import Scene, record
from bsscli.simulate.sources import Cast, Sources

_PRE_DELAY = (0.005, 0.04)  # seconds before a reverb sets in


def mix(
    sources: Sources,
    rate: int,
    *,
    channels: int | None = None,
    matrix: ArrayLike | None = None,
    pan: ArrayLike | None = None,
    nonlinearity: str | None = None,
    amount: float | None = None,
    reverb: float | None = None,
    t60: float | None = None,
    snr: float | None = None,
    levels: ArrayLike | None = None,
    duration: float | None = None,
    excerpts: bool = False,
    margin: float | None = None,
    seed: int = 0,
) -> Scene:
    """Mix sources by gains, as on a mixing desk.

    Args:
        sources: Clean clips, as an array (source, sample) or a list.
        rate: Their sample rate in Hz.
        channels: Draw a random matrix with this many rows; by default one for each source.
        matrix: Or use this one, (channel, source).
        pan: Or place each source in stereo, from -1 (left) to 1 (right).
        nonlinearity: "exp" distorts the sources; "tanh" and "clip" distort the mixture.
        amount: The peak inside exp or tanh, or the share of samples to clip.
        reverb: Add a studio's reverb at this level in dB, relative to the dry sound.
        t60: The seconds in which that decays by 60 dB; by default 1.
        snr: Add white noise this many dB below the mixture.
        levels: The sources' RMS in dBFS: one for all, or one for each.
        duration: Cut or pad to this many seconds; by default the longest source's.
        excerpts: Take a seeded part of each source, and repeat one that is too short.
        margin: Seconds of quiet at each end.
        seed: Decides all that is random.

    Returns:
        A scene with `mixture` (channel, sample), `references` (source, channel, sample), `rate` and `description`.

    Raises:
        InputError: A source is silent or not finite.
        UsageError: The options are wrong, or contradict each other.

    Example:
        >>> bsscli.mix(talkers, 16_000, pan=[-0.5, 0.5], duration=2).references.shape
        (2, 2, 32000)
    """
    cast = Cast.of(sources, rate, duration, levels, seed, excerpts, margin)
    noise = Noise.of(cast, snr)
    checks.at_most_one(channels=channels, matrix=matrix, pan=pan)
    if matrix is not None:
        form = f"a row for each channel, with a number for each of the {len(cast)} sources"
        gains = checks.numbers("the mixing matrix", matrix, (None, len(cast)), form)
        for source in np.flatnonzero(~gains.any(axis=0)):
            raise UsageError(f"source {source + 1} reaches no channel: its column of the mixing matrix is all 0")
    elif pan is not None:
        places = checks.numbers("pan", pan, (len(cast),), f"a number for each of the {len(cast)} sources", -1, 1)
        gains = np.sin(np.pi / 4 * np.stack([1 - places, 1 + places]))  # constant power
    else:
        rows = checks.whole("channels", max(len(cast), 2) if channels is None else channels, 1, limits.MAX_CHANNELS)
        gains = _random_matrix(rows, len(cast), cast.chance.rng("matrix"))
    checks.check_size(len(gains), len(cast), cast.length)

    stages = {}
    if nonlinearity is not None:
        kind = _NONLINEARITIES[checks.choice("nonlinearity", nonlinearity, _NONLINEARITIES)]
        amount = kind.amount if amount is None else checks.number(f"amount for {nonlinearity}", amount, 1e-4, kind.most)
        stages[kind.stage] = partial(kind.curve, amount)
    elif amount is not None:
        raise UsageError("amount is the strength of a nonlinearity; choose one too")
    settings = {"mixing_matrix": gains.tolist(), "nonlinearity": nonlinearity, "amount": amount}
    responses = gains.T[:, :, None]
    if reverb is not None:
        reverb = checks.number("reverb", reverb, -100, 20)
        t60 = 1.0 if t60 is None else checks.number("t60", t60, 0.1, limits.MAX_T60)
        responses = _with_reverb(gains, reverb, t60, cast)
        settings |= {"reverb": reverb, "t60": t60}
    elif t60 is not None:
        raise UsageError("t60 is the decay of a reverb; give its level too")
    return record("mix", cast, cast.signals(), responses, noise.under, settings | noise.settings, {}, {}, **stages)


def _with_reverb(gains: Array, level: float, t60: float, cast: Cast) -> Array:
    """(source, channel, tap): the gains, and after a short delay a tail that no two channels share."""
    (channels, sources), taps, rng = gains.shape, round(t60 * cast.rate), cast.chance.rng("reverb")
    checks.check_size(channels, sources, cast.length, taps)
    wet = tails(rng, sources, channels, cast.rate, taps, t60, treble=rng.uniform(0.5, 1))
    wet[..., : round(rng.uniform(*_PRE_DELAY) * cast.rate)] = 0
    wet *= (10 ** (level / 20) * np.linalg.norm(gains, axis=0) / np.linalg.norm(wet, axis=(1, 2)))[:, None, None]
    wet[..., 0] = gains.T
    return wet


def _random_matrix(channels: int, sources: int, rng: np.random.Generator) -> Array:
    """Gaussian unit columns: of 16 draws, the one whose two closest columns are furthest apart."""
    draws = unit(rng.standard_normal((16, channels, sources)))
    likeness = np.abs(draws.mT @ draws - np.eye(sources)).max(axis=(1, 2))
    best: Array = draws[likeness.argmin()]
    return best


def _exp(drive: float, source: Array) -> Array:
    """exp(s) for s that peaks at `drive`, less its constant 1 and scaled back to a slope of 1 at 0."""
    scale = drive / (float(np.abs(source).max()) or 1)
    bent: Array = np.expm1(scale * source) / scale
    return bent


def _tanh(drive: float, mixture: Array) -> Array:
    """tanh(x) for x that peaks at `drive`, scaled back to a slope of 1 at 0."""
    scale = drive / (float(np.abs(mixture).max()) or 1)
    saturated: Array = np.tanh(scale * mixture) / scale
    return saturated


def _clip(share: float, mixture: Array) -> Array:
    """Clipping at the one level that this share of the samples passes, digital silence aside."""
    sounding = np.abs(mixture[mixture != 0])
    level = float(np.quantile(sounding, 1 - share)) if sounding.size else 0.0
    return np.clip(mixture, -level, level)


@dataclass(frozen=True)
class _Nonlinearity:
    curve: Callable[[float, Array], Array]
    stage: str  # "before" mixing, on each source, or "after" mixing and noise, as in a recorder
    amount: float
    most: float


_NONLINEARITIES = {
    "exp": _Nonlinearity(_exp, "before", 1.0, 10),
    "tanh": _Nonlinearity(_tanh, "after", 4.0, 100),
    "clip": _Nonlinearity(_clip, "after", 0.1, 0.9),
}
