"""Seeded tunes as General MIDI files: a key, a tempo, four chords, and figures that repeat."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from math import ceil

import numpy as np
from numpy.random import Generator

_BAR = 16  # steps, which are sixteenth notes
_TICKS = 120  # in a step
_SLIP = 12  # ticks by which a note may be late, as a player's are
_DRUM_CHANNEL = 9
_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 3, 5, 7, 9, 10))  # major, minor, Dorian

Notes = Iterator[tuple[int, float, int]]  # each note's first step, its length in steps, and its pitch


@dataclass(frozen=True)
class Song:
    scale: tuple[int, ...]
    key: int  # semitones above a part's lowest note
    chords: list[int]  # the degree of each bar's root

    def pitch(self, degree: int) -> int:
        return self.key + 12 * (degree // 7) + self.scale[degree % 7]


def _rhythm(rng: Generator, density: float) -> list[tuple[int, int]]:
    """A bar's onsets and lengths. Strong beats are the likeliest."""
    odds = density * np.tile([1.0, 0.15, 0.6, 0.15], 4)
    steps = [step for step in range(_BAR) if step == 0 or rng.random() < odds[step]]
    return [(start, stop - start) for start, stop in zip(steps, [*steps[1:], _BAR], strict=True)]


def _held(song: Song, rng: Generator) -> Notes:
    bars, voicing = int(rng.choice([1, 2])), (0, 4, 9, 7)[: rng.integers(2, 5)]
    for bar in range(0, len(song.chords), bars):
        yield from ((bar * _BAR, bars * _BAR, song.pitch(song.chords[bar] + up)) for up in voicing)


def _drone(song: Song, rng: Generator) -> Notes:
    yield from ((0, len(song.chords) * _BAR, song.pitch(up)) for up in (0, 4, 7)[: rng.integers(1, 4)])


def _figure(song: Song, rng: Generator, shapes: list[tuple[int, ...]]) -> Notes:
    """One bar on each chord in turn. Each onset has one of the shapes, in degrees above the root."""
    figure = [(*onset, shapes[rng.integers(len(shapes))]) for onset in _rhythm(rng, rng.uniform(0.4, 1.6))]
    legato = rng.uniform(0.6, 1)
    for bar, root in enumerate(song.chords):
        for step, length, shape in figure:
            yield from ((bar * _BAR + step, length * legato, song.pitch(root + up)) for up in shape)


def _bass(song: Song, rng: Generator) -> Notes:
    return _figure(song, rng, [(0,), (0,), (0,), (4,), (2,), (7,)])


def _strummed(song: Song, rng: Generator) -> Notes:
    return _figure(song, rng, [(0, 4, 7, 9, 11), (0, 4, 7, 9), (7, 9, 11)])


def _riff(song: Song, rng: Generator) -> Notes:
    return _figure(song, rng, [(0, 4, 7), (0, 4), (0,)])


def _picked(song: Song, rng: Generator) -> Notes:
    for step, length, pitch in _figure(song, rng, [(0,), (4,), (7,), (9,), (11,), (0, 9)]):
        yield step, 2 * length, pitch


def _melody(song: Song, rng: Generator) -> Notes:
    """Two phrases, mostly by step, that begin on the chord and end with a breath."""
    density = rng.uniform(0.3, 1.3)
    phrases = [(_rhythm(rng, density), rng.choice([-2, -1, -1, 0, 1, 1, 2], _BAR).cumsum()) for _ in range(2)]
    for bar, root in enumerate(song.chords):
        rhythm, walk = phrases[bar % 2]
        for k, (step, length) in enumerate(rhythm):
            degree = root + 2 + int(np.clip(walk[k] - walk[0], -4, 4))
            yield bar * _BAR + step, length * (0.5 if bar % 2 and k == len(rhythm) - 1 else 0.97), song.pitch(degree)


def _two_hands(song: Song, rng: Generator) -> Notes:
    yield from _picked(song, rng)
    yield from ((step, length, pitch + 24) for step, length, pitch in _melody(song, rng))


def _kit(song: Song, rng: Generator) -> Notes:
    kick, snare, crash, toms = 36, int(rng.choice([37, 38, 38, 40])), 49, (50, 47, 45, 41)
    cymbal = int(rng.choice([42, 42, 46, 51]))
    beat = [(step, kick) for step, _ in _rhythm(rng, 0.4)] + [(4, snare), (12, snare)]
    beat += [(step, cymbal) for step in range(0, _BAR, rng.choice([1, 2, 2, 4]))]
    for bar in range(len(song.chords)):
        extra = [[(0, crash)], [], [], list(zip(count(12), toms))][bar % 4]
        yield from ((bar * _BAR + step, 1, drum) for step, drum in beat + extra)


def _hand_drums(song: Song, rng: Generator) -> Notes:
    for drum in rng.choice([54, 56, 60, 61, 62, 63, 64, 65, 66, 69, 70, 75, 76], 4, replace=False):
        rhythm = _rhythm(rng, 0.7)
        for bar in range(len(song.chords)):
            yield from ((bar * _BAR + step, 1, int(drum)) for step, _ in rhythm)


@dataclass(frozen=True)
class Part:
    programs: tuple[int, ...]  # General MIDI's, from 0
    lowest: int  # the MIDI note that pitches count from; 0 for drums
    styles: tuple[Callable[[Song, Generator], Notes], ...]


_BASS = Part(tuple(range(32, 40)), 28, (_bass,))
_GUITAR = Part((24, 25, 26, 27, 28), 40, (_strummed, _picked))
_DISTORTED = Part((29, 30), 38, (_riff, _riff, _held))
_KEYS = Part((4, 5, 7, 16, 17, 18, 19, 21), 45, (_strummed, _held, _two_hands))
_KIT = Part((0, 8, 16, 24, 25, 32, 40), 0, (_kit,))

KINDS = {
    "pad": [Part((50, 51, 88, 89, 90, 91, 92, 93, 94, 95), 43, (_held,))],
    "drone": [Part((19, 42, 48, 89, 92, 95, 97, 99, 101, 109), 36, (_drone,))],
    "bass": [_BASS],
    "guitar": [_GUITAR],
    "distorted": [_DISTORTED],
    "lead": [Part((27, 29, 30, 80, 81, 84, 87), 55, (_melody,))],
    "piano": [Part((0, 1, 2, 3), 36, (_two_hands, _two_hands, _strummed))],
    "keys": [_KEYS],
    "plucked": [Part((6, 11, 12, 45, 46, 104, 105, 107, 108, 114), 52, (_picked, _melody))],
    "wind": [Part((56, 57, 59, 60, 64, 65, 66, 68, 71, 73, 75), 55, (_melody,))],
    "strings": [Part((40, 41, 42, 44, 48, 49), 52, (_melody, _held))],
    "choir": [Part((52, 53, 54), 48, (_held, _melody))],
    "drums": [_KIT],
    "percussion": [Part((0,), 0, (_hand_drums, _kit))],
    "rock": [_KIT, _BASS, _DISTORTED],
    "band": [_KIT, _BASS, _KEYS, _GUITAR],
}


def tune(kind: str, seconds: float, rng: Generator) -> bytes:
    """A MIDI file of one track that lasts `seconds` or a little more."""
    beat = 60 / rng.uniform(70, 160)  # seconds
    chords = [0, *rng.choice([-4, -3, -2, 1, 3, 4], 3).tolist()]
    bars = ceil(seconds / (4 * beat))
    song = Song(_SCALES[rng.integers(len(_SCALES))], int(rng.integers(2, 10)), [chords[k % 4] for k in range(bars)])
    events = [(0, b"\xff\x51\x03" + round(beat * 1e6).to_bytes(3))]
    for number, part in enumerate(KINDS[kind]):
        channel = number if part.lowest else _DRUM_CHANNEL
        events.append((0, bytes([0xC0 | channel, int(rng.choice(part.programs))])))
        for step, length, pitch in part.styles[rng.integers(len(part.styles))](song, rng):
            note, velocity = part.lowest + pitch, int(rng.integers(70, 100)) + 15 * (step % 4 == 0)
            events.append((step * _TICKS + int(rng.integers(_SLIP)), bytes([0x90 | channel, note, velocity])))
            events.append((round((step + length) * _TICKS) - 1, bytes([0x80 | channel, note, 0])))
    events.sort(key=lambda event: event[0])
    events.append((max(events[-1][0], bars * _BAR * _TICKS), b"\xff\x2f\x00"))  # the end of the track
    waits = np.diff([tick for tick, _ in events], prepend=0).tolist()
    track = b"".join(_quantity(wait) + message for wait, (_, message) in zip(waits, events, strict=True))
    return struct.pack(">4sIHHH4sI", b"MThd", 6, 0, 1, 4 * _TICKS, b"MTrk", len(track)) + track


def _quantity(number: int, more: int = 0) -> bytes:
    """MIDI's number of variable length: seven bits a byte, with the top bit set in all but the last."""
    return (_quantity(number >> 7, 0x80) if number >> 7 else b"") + bytes([number & 0x7F | more])
