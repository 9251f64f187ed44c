"""Convolutive mixtures: sources in a simulated room, or heard through measured responses."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bsscli import limits
from bsscli.arrays import Array
from bsscli.errors import InputError, UsageError
from bsscli.simulate import checks, layout
from bsscli.simulate.responses import decay_times, simulate, taps
from bsscli.simulate.scene import Chance, Scene, record
from bsscli.simulate.sources import Cast, Sources, as_signals, name_of, read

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
    snr: float | None = None,
    levels: ArrayLike | None = None,
    duration: float | None = None,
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
        snr: Add white noise this many dB below the mixture.
        levels: The sources' RMS in dBFS at 1 m: one for all, or one for each.
        duration: Cut or pad to this many seconds; by default the longest source's.
        seed: Decides all that is random.

    Returns:
        A scene with `mixture` (channel, sample), `references` (source, channel, sample), `rate` and `description`.

    Raises:
        InputError: A source is silent or not finite.
        UsageError: The options are wrong, or contradict each other.

    Example:
        >>> bsscli.room(talkers, 16_000, t60=0.2, array="circular:3", duration=2).mixture.shape
        (3, 32000)
    """
    cast, chance = Cast.of(sources, rate, duration, levels), Chance.of(seed, snr)
    geometry = {"size": size, "t60": t60, "mics": mics, "array": array, "centre": centre, "at": at}
    if responses is not None:
        for name, value in (geometry | {"preset": preset}).items():
            checks.at_most_one(responses=responses, **{name: value})
        filters, settings, measured = _measured(responses, cast), {}, {}
    else:
        settings = _arrange({k: v for k, v in geometry.items() if v is not None}, preset, len(cast), chance)
        box, places, points = (np.array(settings[name]) for name in ("size", "at", "mics"))
        checks.check_size(len(points), len(cast), cast.length, taps(box, settings["t60"], cast.rate))
        filters, absorption = simulate(box, settings["t60"], places, points, cast.rate, chance.seed)
        measured = {"absorption": absorption.round(5).tolist()}
    measured["t30"] = [round(float(decay_times(response, cast.rate)[0]), 4) for response in filters]
    return record("room", cast, filters, chance, settings, measured)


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
