"""People round a table in a simulated room, with the truth at the first microphone."""

import numpy as np

import bsscli
from tests.shared import RATE, clip

VOICES = ("english", "novel", "cards")
CENTRE = 3.1, 2.4, 1


def ring(degrees, radius=1.2):
    angles = np.radians(degrees)
    return CENTRE + np.stack([radius * np.cos(angles), radius * np.sin(angles), 0.3 + 0 * angles], axis=-1)


def recorded(sources, degrees, channels=4, **more):
    """Sources (source, sample) keep their own levels."""
    levels = 10 * np.log10(np.square(sources).mean(axis=1))
    room = {"size": (6, 5, 2.8), "t60": 0.25, "centre": CENTRE, "array": f"circular:{channels}", "snr": 30}
    return bsscli.room(sources, RATE, at=ring(degrees), levels=levels, **room | more)


def conversation(*sittings):
    """The recording and each talker's truth. A sitting is a script and the talkers' seats in degrees.

    Each character of a script is a turn of 3 s: a talker's digit, or a space for silence.
    """
    turns = [(who, seats) for script, seats in sittings for who in script]
    said = [(at, int(who), seats[int(who)]) for at, (who, seats) in enumerate(turns) if who != " "]
    places, size, rng = sorted({turn[1:] for turn in said}), 3 * RATE, np.random.default_rng(0)
    talk = np.zeros((len(places), len(turns), size))
    for at, who, seat in said:
        words = clip(VOICES[who])[rng.integers(5 * RATE) :][:size]
        talk[places.index((who, seat)), at] = words * np.minimum(np.hanning(size) * 200, 1)
    talkers, degrees = np.transpose(places)
    scene = recorded(talk.reshape(len(places), -1), degrees)
    return scene.mixture, (np.unique(talkers)[:, None] == talkers) @ scene.references[:, 0]
