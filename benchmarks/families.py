"""The families of scenes that the benchmarks run, as settings of `bsscli.draw`, and how tracks are scored on them."""

import zlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

import bsscli
from benchmarks.corpus import RATES, Corpus
from bsscli.arrays import decibels, unit
from bsscli.simulate.kinds import KINDS
from bsscli.simulate.scene import Scene

SEEDS = [101, 102, 103]  # nothing is tuned on these: try ideas on seeds below 100
HARM_DB = 1  # below the unprocessed recording


def si_sdr(references: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """(reference, track), in dB."""
    ours, theirs = (unit(x - x.mean(axis=1, keepdims=True), 1) for x in (references, tracks.astype(float)))
    shared = np.clip(np.nan_to_num((ours @ theirs.T) ** 2), 1e-6, 1 - 1e-10)
    return decibels(shared / (1 - shared))


@dataclass(frozen=True)
class Case:
    mixture: np.ndarray  # (channel, sample)
    references: np.ndarray  # (source, sample): each without noise, at the channel where it is judged
    unprocessed: np.ndarray  # (source, sample): the mixture there
    rate: int
    snr: float
    kind: str  # "room": judged at channel 1. "close": source k at channel k. "flat": gains alone, where it is clearest

    @classmethod
    def of(cls, scene: Scene, close: bool) -> "Case":
        images, mixture = scene.references.astype(float), scene.mixture.astype(float)
        kind, sources = (
            "close" if close else "flat" if scene.responses.shape[2] == 1 else "room",
            np.arange(len(images)),
        )
        channels = (images.var(axis=2) / mixture.var(axis=1)).argmax(axis=1) if kind == "flat" else sources * close
        snr = decibels(images.sum(axis=0).var() / (scene.noise.var() + 1e-20))
        return cls(mixture, images[sources, channels], mixture[channels], scene.rate, snr, kind)

    @property
    def mic(self) -> int | str:
        return 0 if self.kind == "room" else "best"

    @property
    def before(self) -> np.ndarray:
        """Each source's SI-SDR in the unprocessed recording."""
        return si_sdr(self.references, self.unprocessed).diagonal().copy()

    def score(self, tracks: np.ndarray) -> np.ndarray:
        """Each source's SI-SDR under the best pairing. One that is left without a track scores as it did before."""
        table, figures = si_sdr(self.references, tracks), self.before
        paired = linear_sum_assignment(table, maximize=True)
        figures[paired[0]] = table[paired]
        return figures

    def harmed(self, figures: np.ndarray) -> int:
        return int(np.sum(figures < self.before - HARM_DB))


class Family:
    """`measured` names the method of `Corpus` that gives the responses. What is not fixed here is drawn widely."""

    def __init__(
        self, kind: str, channels: int | None, sources: int, clips: str = "speech", measured: str = "", **fixed: Any
    ) -> None:
        self.kind, self.clips, self.measured = kind, clips, measured
        self.fixed = {"sources": sources, "rate": RATES[clips]} | ({"channels": channels} if channels else {}) | fixed

    def scene(self, corpus: Corpus, seed: int, **changes: Any) -> Scene:
        fixed = self.fixed | changes
        if self.measured:
            fixed["responses"] = getattr(corpus, self.measured)(np.random.default_rng(seed), fixed["sources"])
        return bsscli.draw(self.kind, corpus.files(self.clips), seed, **fixed)

    def draw(self, corpus: Corpus, seed: int) -> Case:
        return Case.of(self.scene(corpus, seed), KINDS[self.kind].layout == "close")


_flat = partial(Family, "flat", duration=6, snr=60)
_panned = partial(Family, "panned", 2, duration=6, spread=0, width=0.82, reverb=None, snr=60)
_desk = partial(Family, "panned", 2, 3, "music", duration=8, width=(0.35, 0.6))
_room = partial(Family, "textbook", width=0.1, t60=0.3, snr=60)
_usual = {"shape": "circular", "width": (0.06, 0.15), "distance": (0.8, 1.8), "t60": (0.25, 0.5), "handheld": None}
_calm = _usual | {"sway": None, "background": "steady", "snr": (20, 30), "hiss": 45, "duration": 12}
_meeting = partial(Family, "meeting", **_calm | {"duration": 30, "reseat": False})
_together = partial(Family, "together", **_calm)
_alone = partial(Family, "alone", **_calm)
_cafe = partial(Family, "cafe", **_calm | {"background": "babble", "turns": False})

# Named kind-CHANNELSxSOURCES.
TEXTBOOK = {
    "flat-6x5-noisy": _flat(6, 5, snr=10),
    "flat-3x3": _flat(3, 3, snr=30),
    "flat-3x3-music": _flat(3, 3, "music", snr=30),
    "flat-2x3": _panned(3),
    "flat-2x4": _panned(4),
    "bent-3x4": _flat(3, 4, nonlinearity="exp"),
    "clipped-3x4": _flat(3, 4, nonlinearity="clip", amount=0.05),
    "room-2x2": _room(2, 2),
    "room-2x2-echoey": _room(2, 2, t60=0.6),
    "room-2x2-music": _room(2, 2, "music", duration=8),
    "room-4x3-noisy": _room(4, 3, snr=20),
    "room-6x5-paper": Family("textbook", None, 5, preset="fu2015", t60=0.16, snr=60),
    "room-2x3": _room(2, 3, t60=0.2),
    "room-2x3-spaced": _room(2, 3, t60=0.15, width=1),
    "room-4x2-dry": _room(4, 2, t60=0.14),
    "measured-2x2": Family("textbook", None, 2, measured="head", snr=60),
    "measured-2x3": Family("textbook", None, 3, measured="head", snr=60),
    "bleed-3x3": Family("podcast", 3, 3, turns=False, sway=None, distance=0.3, spread=0, background="none", hiss=60),
}
EVERYDAY = {
    "meeting-4x4": _meeting(4, 4),
    "meeting-4x6": _meeting(4, 6, duration=45),
    "meeting-2x3": _meeting(2, 3),
    "meeting-8x4": _meeting(8, 4, shape="linear", width=0.3, snr=15),
    "meeting-4x3-sway": _meeting(4, 3, sway=0.05),
    "meeting-4x3-reseat": _meeting(4, 3, reseat=True),
    "meeting-measured": Family("meeting", None, 4, measured="array", background="steady", snr=20, duration=30),
    "podcast-3x3": Family("podcast", 3, 3, duration=30),
    "alone-2x1-sway": _alone(2, 1, sway=0.05, turns=True),
    "fan-2x1": _alone(2, 1, background="fan", snr=5, turns=False),
    "steady-4x1": _alone(4, 1, snr=5, turns=False),
    "cafe-4x1": _cafe(4, 1, snr=3),
    "cafe-4x2": _cafe(4, 2, snr=10),
    "hiss-4x2": _together(4, 2, width=0.06, background="none", snr=None, hiss=18),
    "brief-2x2": _together(2, 2, duration=4),
    "sway-2x2": _together(2, 2, sway=0.05),
    "handheld-2x2": _together(2, 2, handheld=0.03),
    "walk-4x2": Family("walk", 4, 2, turns=False, **_calm),
    "band-4x4": Family("band", 4, 4, "music", duration=8),
    "desk-2x3": _desk(reverb=None),
    "desk-2x3-reverb": _desk(reverb=-15),
}
FAMILIES = TEXTBOOK | EVERYDAY


def make(corpus: Corpus, family: str, seed: int) -> Case:
    return FAMILIES[family].draw(corpus, zlib.crc32(f"{family} {seed}".encode()))


def at_random(corpus: Corpus, seed: int) -> tuple[str, Case]:
    """A kind of `bsscli.draw`, which successive seeds take in turn, and a scene of it with every setting drawn."""
    kind = list(KINDS)[seed % len(KINDS)]
    clips = (kind in ("band", "panned") and corpus.files("music")) or corpus.files("speech")
    scene = bsscli.draw(kind, clips, seed, duration=20 if kind == "meeting" else 10)
    return kind, Case.of(scene, KINDS[kind].layout == "close")
