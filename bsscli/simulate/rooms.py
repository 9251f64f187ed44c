"""Convolutive mixtures: sources in a simulated room, or heard through measured responses."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bsscli import limits
from bsscli.arrays import Array
from bsscli.errors import InputError, UsageError
from bsscli.simulate import checks, layout
from bsscli.simulate.chance import Chance
from bsscli.simulate.noise import Noise
from bsscli.simulate.responses import decay_times
from bsscli.simulate.scene import Scene, record
from bsscli.simulate.sources import Cast, Sources, as_signals, name_of, read
from bsscli.simulate.spaces import Space, simulated

_OFFICE: dict[str, Any] = {"size": [6, 5, 3], "t60": 0.3}
PRESETS: dict[str, dict[str, Any]] = {
    "fu2015": {  # Table VI of Fu, Ma, Huang and Sidiropoulos
        "size": [5, 5, 2.3],
        "t60": 0.16,
        "mics": [[3, y, 1.6] for y in (1, 1.4, 1.8, 2.2, 2.6, 3)],
        "at": [[2, y, 1.6] for y in (1, 1.5, 2, 2.5, 3)],
    },
}


def room(
    sources: Sources,
    rate: int,
    *,
    size: ArrayLike | None = None,
    t60: float | None = None,
    mics: ArrayLike | None = None,
    array: str | None = None,
    centre: ArrayLike | None = None,
    at: ArrayLike | None = None,
    preset: str | None = None,
    responses: Sources | None = None,
    furnished: bool = False,
    turns: bool = False,
    shares: ArrayLike | None = None,
    overlap: float | None = None,
    sway: ArrayLike | None = None,
    walks: Sequence[ArrayLike] | None = None,
    reseats: Sequence[ArrayLike] | None = None,
    handheld: float | None = None,
    snr: float | None = None,
    noise: Sources | None = None,
    steady: float | None = None,
    noise_at: ArrayLike | None = None,
    hiss: float | None = None,
    mismatch: float | None = None,
    shadow: float | None = None,
    levels: ArrayLike | None = None,
    duration: float | None = None,
    excerpts: bool = False,
    margin: float | None = None,
    seed: int = 0,
) -> Scene:
    """Record sources in a simulated room, or through measured responses. Places are metres from a corner.

    Args:
        sources: Clean clips, as an array (source, sample) or a list.
        rate: Their sample rate in Hz.
        size: The room's (x, y, z).
        t60: The seconds in which sound decays by 60 dB; 0 gives the direct sound alone.
        mics: The microphones' places, (channel, 3).
        array: Or an array, such as "circular:4" or "linear:2:0.1".
        centre: The array's place.
        at: The sources' places, (source, 3); by default seeded.
        preset: A named room, which fills in what is not given.
        responses: Measured responses, (channel, tap) for each source, in place of all the above.
        furnished: Walls that scatter and dull the sound, and sources that face a way. Movement and shadow imply it.
        turns: Cut the sources into a conversation.
        shares: How much each of them says.
        overlap: The share of turns that interrupt; by default 0.3.
        sway: How far the sources drift from their places: one for all, or one for each.
        walks: Rows of a source's number from 1, its goal (x, y, z), and optionally the start and end in seconds.
        reseats: The same with one time, at which the source falls silent for a second and changes its seat.
        handheld: How far the array drifts.
        snr: Add noise this many dB below the mixture. By default it is white, and each channel has its own.
        noise: Clips to make that noise of. Speech gives babble.
        steady: Or steady noise whose spectrum has this slope, in dB an octave.
        noise_at: The place of either; by default it comes from all round.
        hiss: Also add each microphone's own white noise, this many dB below the mixture.
        mismatch: The microphones' gains differ by up to ± this many dB, and their responses a little.
        shadow: A microphone hears treble from the far side of the array this many dB lower.
        levels: The sources' RMS in dBFS at 1 m: one for all, or one for each.
        duration: Cut or pad to this many seconds; by default the longest source's, or all the turns'.
        excerpts: Take a seeded part of each source, and repeat one that is too short.
        margin: Seconds of quiet at each end.
        seed: Decides all that is random.

    Returns:
        A scene with `mixture` and `noise` (channel, sample), `references` (source, channel, sample), `turns`,
        `rate` and `description`.

    Raises:
        InputError: A source is silent or not finite.
        UsageError: The options are wrong, or contradict each other.

    Example:
        >>> bsscli.room(talkers, 16_000, t60=0.2, array="circular:3", duration=2).mixture.shape
        (3, 32000)
    """
    cast = Cast.of(sources, rate, duration, levels, seed, excerpts, margin, turns, shares, overlap)
    background = Noise.of(cast, snr, hiss, noise, steady, noise_at)
    mismatch = checks.optional("mismatch", mismatch, 0, 20) or 0.0
    geometry = _given(size=size, t60=t60, mics=mics, array=array, centre=centre, at=at)
    life = _given(sway=sway, walks=walks, reseats=reseats, handheld=handheld, shadow=shadow)
    life |= {"furnished": True} if checks.flag("furnished", furnished) else {}
    if responses is not None:
        checks.at_most_one(responses=responses, preset=preset, noise_at=noise_at, **geometry, **life)
        space = Space(cast, mismatch, _measured(responses, cast))
    else:
        space = simulated(cast, mismatch, _arrange(geometry, preset, len(cast), cast.chance), noise_at, **life)
    dry = space.sources()
    filters, moved = space.microphones.hear(space.responses[: len(cast)]), space.moved(dry)
    measured = space.measured | {"t30": [round(float(decay_times(h, cast.rate)[0]), 4) for h in filters]}
    settings = space.settings | ({"mismatch": mismatch} if mismatch else {}) | background.settings
    return record("room", cast, dry, filters, partial(background.under, space=space), settings, measured, moved)


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _arrange(given: dict[str, Any], preset: str | None, count: int, chance: Chance) -> dict[str, Any]:
    """The checked size, t60, mics and at, as JSON values."""
    checks.at_most_one(mics=given.get("mics"), array=given.get("array"))
    usual = dict(_OFFICE if preset is None else PRESETS[checks.choice("preset", preset, PRESETS)])
    if "at" in usual:
        usual["at"] = usual["at"][:count]
    wanted = usual | given
    size = checks.numbers(
        "size", wanted["size"], (3,), "X,Y,Z in metres", limits.MIN_ROOM_METRES, limits.MAX_ROOM_METRES
    )
    t60 = checks.number("t60", wanted["t60"], 0, limits.MAX_T60)
    if "array" in given or "mics" not in wanted:
        wanted["mics"] = layout.array(given.get("array", f"circular:{max(count, 2)}"), given.get("centre"), size)
    elif "centre" in given:
        raise UsageError("centre places an array, but the microphones have their positions already")
    mics = layout.inside("microphone", wanted["mics"], size)
    checks.check_size(len(mics), count, 0)
    if "at" not in wanted:
        wanted["at"] = layout.scatter(count, mics, size, chance.rng("places"))
    places = layout.inside("source", wanted["at"], size)
    if len(places) != count:
        raise UsageError(f"there are {count} sources but {len(places)} source positions; give one for each")
    layout.check_apart(places, mics)
    return {"size": size.tolist(), "t60": t60, "mics": mics.tolist(), "at": places.tolist()}


def _measured(responses: Sources, cast: Cast) -> Array:
    """(source, channel, tap) at the scene's rate, with the gain that they had at their own."""
    signals = as_signals("response", responses, cast.rate)
    if len(signals) != len(cast):
        raise UsageError(f"there are {len(cast)} sources but {len(signals)} responses; give one for each")
    channels, length = signals[0].channels, max(-(-h.length * cast.rate // h.rate) for h in signals)
    checks.check_size(channels, len(cast), cast.length, length)
    filters = np.zeros((len(cast), channels, length), np.float32)
    for k, signal in enumerate(signals):
        name = name_of(signal, "response", k)
        if signal.channels != channels:
            raise InputError(f"{name}: has {signal.channels} channels, but the first response has {channels}")
        response = read(signal, name, cast.rate, length)
        filters[k, :, : response.shape[1]] = response * (signal.rate / cast.rate)
    return filters
