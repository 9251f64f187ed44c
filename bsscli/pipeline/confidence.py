"""How far to trust each track, and why not. A small network reads the cues of each block; see docs/confidence.md."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from bsscli.analysis.points import BAND, STFT, narrowed
from bsscli.analysis.turns import Levels
from bsscli.analysis.voices import speech_logit
from bsscli.arrays import Array, decibels
from bsscli.pipeline.signs import Heard, examined
from bsscli.weights import dense, sigmoid, weights

FULL_CONFIDENCE_DB = 30  # confidence is the estimated SI-SDR over this
_DOUBTFUL_DB = 6  # of SI-SDR, below which the user is warned
_FLAWED_DB = 16, 19  # between which the learned post-filter fades out: it would cost a good track more than it gains
_LIKELY = 0.6  # the odds from which a fault is taken as a fact
_VAGUE = 0.3  # of the odds of a cause that gives the user little to try
_SAMPLE_SECONDS = 8  # of a track, its loudest, by which it is known as speech
_MERGED = "it seems to hold more than one source; try a higher -k, or --turns if you know who speaks when"
_SPLIT = "it seems to be no source of its own, but part of another or of the background; try a lower -k"
_NOISY = "much noise is likely to be left in it; more microphones, or closer ones, would help"
_MIXED = (
    "much of the other sources is likely to be left in it; try -k with the true number, or microphones closer to them"
)


class Verdict(TypedDict):
    confidence: float
    error_db: dict[str, float]
    kind: str  # "speech" or "other"
    doubt: str | None  # where the confidence is low: the cause and what to try


def estimates(w: Mapping[str, Any], cues: Any) -> Any:
    """(..., 5) from cues (..., cue): the SI-SDR in tens of dB, and then the log odds that the track merges sources,
    that it is a spare one, that noise is most of its error, and that a source is on no track.
    """
    return dense(w, "out", dense(w, "second", dense(w, "first", (cues - w["mean"]) * w["scale"]).clip(0)).clip(0))


def cues_of(heard: Heard, rate: int, guided: bool, instantaneous: bool) -> tuple[dict[str, Array], Array]:
    signs, cues = examined(heard, rate)
    return signs, np.column_stack([cues, np.tile([guided, instantaneous], (len(cues), 1))])


def in_doubt(tracks: Array, channel: int, x: Array, rate: int) -> Array:
    """From 0 to 1, how surely each of a room's tracks (track, sample), heard at a channel of the clip x, is flawed."""
    mixture = np.broadcast_to(x[channel], tracks.shape)
    heard = Heard(tracks, mixture, np.broadcast_to(x[channel] - tracks.sum(axis=0), tracks.shape), x)
    found = estimates(weights("confidence"), cues_of(heard, rate, guided=True, instantaneous=False)[1])
    return np.asarray(np.interp(10 * found[:, 0], _FLAWED_DB, (1, 0)))


class Judge:
    """Takes a result block by block, and keeps sums that are weighted by each track's energy."""

    def __init__(self, rate: int, *, guided: bool, instantaneous: bool) -> None:
        self._rate, self._model = rate, (guided, instantaneous)
        self.levels = Levels(rate)
        self.energies: Any = 0.0  # (track,)
        self._mixed: Any = 0.0
        self._signs: dict[str, Array] = {}
        self._faults: Any = 0.0  # (5, track): the error's share, and the odds of `estimates`
        self._samples: dict[int, Array] = {}

    def add(self, heard: Heard) -> None:
        self.levels.add(heard.mixture, heard.tracks)
        energies = np.vecdot(heard.tracks, heard.tracks).astype(float)
        self.energies += energies
        self._mixed += np.vecdot(heard.mixture, heard.mixture).astype(float)
        signs, cues = cues_of(heard, self._rate, *self._model)
        self._signs = {name: self._signs.get(name, 0) + energies * share.clip(0, 1) for name, share in signs.items()}
        found = estimates(weights("confidence"), cues).T
        self._faults += energies * np.vstack([10 ** -found[0].clip(0, 6), sigmoid(found[1:])])
        for k, track in enumerate(heard.tracks):
            samples = _loudest(track, self._rate), self._samples.get(k, track[:0])
            self._samples[k] = max(samples, key=lambda sample: sample @ sample).copy()

    def verdicts(self) -> list[Verdict]:
        """For each track, JSON values for the report."""
        audible = self.energies > 1e-10 * self._mixed
        energies = np.where(audible, self.energies, 1)
        errors, merged, spare, noisy, _ = self._faults / energies
        most = np.where(np.maximum(merged, spare) > _LIKELY, _DOUBTFUL_DB, FULL_CONFIDENCE_DB)
        figures = np.where(audible, -decibels(errors), 0).clip(0, most)
        causes = np.argmax([merged, spare, _VAGUE * noisy, _VAGUE * (1 - noisy)], axis=0)
        signs = {name: decibels((total / energies).clip(1e-6, 1)).round(1) for name, total in self._signs.items()}
        return [
            {
                "confidence": round(float(figure) / FULL_CONFIDENCE_DB, 2),
                "error_db": {name: float(row[k]) for name, row in signs.items()},
                "kind": "speech" if audible[k] and self._is_speech(k) else "other",
                "doubt": (_MERGED, _SPLIT, _NOISY, _MIXED)[causes[k]]
                if audible[k] and figure <= _DOUBTFUL_DB
                else None,
            }
            for k, figure in enumerate(figures)
        ]

    @property
    def missed(self) -> bool:
        """Whether a source seems to be on no track."""
        return bool(self._faults[4].sum() > _LIKELY * self.energies.sum())

    def _is_speech(self, k: int) -> bool:
        return speech_logit(np.abs(STFT.forward(narrowed(self._samples[k][None], self._rate), bins=BAND)[0])) > 0


def _loudest(track: Array, rate: int) -> Array:
    """Its loudest seconds, in their order."""
    if len(track) <= _SAMPLE_SECONDS * rate:
        return track
    seconds = track[: len(track) // rate * rate].reshape(-1, rate)
    return seconds[np.sort(np.argsort(np.vecdot(seconds, seconds))[-_SAMPLE_SECONDS:])].ravel()
