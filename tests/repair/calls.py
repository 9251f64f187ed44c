"""Conversations from the sample talkers, as calls and as close microphones take them down."""

from functools import cache

import numpy as np

from bsscli.dsp.signal import InMemory
from bsscli.repair.recording import repair
from tests.recordings import responses
from tests.shared import RATE, clip

TALKERS = "english", "french", "italian"


@cache
def turns(count=2, rounds=2, overlap=0.3):
    """(talker, sample): turns of 2.5 s, faded at both ends, each of which begins `overlap` seconds early."""
    length, step = int(2.5 * RATE), int((2.5 - overlap) * RATE)
    s = np.zeros((count, count * rounds * step + RATE + length - step))
    fade = np.minimum(1, np.minimum(np.arange(length), np.arange(length)[::-1]) / 1000) ** 2
    for n in range(count * rounds):
        voice = clip(TALKERS[n % count])
        s[n % count, RATE // 2 + n * step :][:length] = np.roll(voice, -(n // count) * 37_000)[:length] * fade
    s *= 0.03 / s.std(axis=1, keepdims=True)
    s.flags.writeable = False
    return s


def through(s, response):
    size = len(s) + len(response)
    return np.fft.irfft(np.fft.rfft(s, size) * np.fft.rfft(response, size), size)[: len(s)]


def echo(s, seconds, gain, seed=0):
    """What a microphone hears of a loudspeaker, that much later."""
    response = responses(seed, [[0]])[0, 0, 90:]
    return gain * through(s, np.pad(response / np.linalg.norm(response), (round(seconds * RATE), 0)))


def hissy(*rows, seed=0):
    return np.array(rows) + 1e-4 * np.random.default_rng(seed).standard_normal((len(rows), len(rows[0])))


@cache
def close_mics(count=2, rounds=2):
    """(channel, sample): each talker reaches the other microphones 3 ms later and 10 dB down."""
    s = turns(count, rounds)
    x = hissy(*(sum(s[k] if k == c else echo(s[k], 0.002, 0.3, 7 * c + k) for k in range(count)) for c in range(count)))
    x.flags.writeable = False
    return x


def repaired(x, **options):
    """And its channels, at the recording's level."""
    clean = repair(InMemory(np.asarray(x), RATE), range(1, len(x) + 1), **options)
    return clean, clean.restore(clean.read(0, clean.length))
