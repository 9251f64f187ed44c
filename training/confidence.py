"""The network that estimates a track's SI-SDR and names its faults. It learns from post-filtered results."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch.nn.functional import binary_cross_entropy_with_logits

from bsscli.arrays import Array, decibels
from bsscli.pipeline.confidence import cues_of, estimates
from bsscli.pipeline.signs import Heard
from bsscli.recipes.learned import post_filtered
from training.fitting import fit, layers, save, standardising
from training.material import RATE, Material
from training.results import Result, results

_UNITS, _EPOCHS = 96, 80
_QUANTILE = 0.42  # of the true SI-SDR that is estimated: to overrate a track is the worse mistake
_RANGE = -0.3, 3.3  # tens of dB
_FAULTS = {"unseparated": 0.25, "merged": 0.3, "left out": 0.15, "split": 0.1, "bands": 0.1, "leak": 0.1}  # their odds
_BY_DEFAULT = 0.4  # the share of spoilt results that pass for the default's, which seldom errs so grossly
_MERGED = 0.4  # of a source's energy: with more of it in another's track, and no track of its own, it is merged there
_MISSED = 0.3  # of a source's energy: with less of it in all tracks, it is on none


def truths(tracks: Array, mixture: Array, references: Array) -> Array:
    """What `estimates` should give for tracks (track, sample), from the sources at their microphones.

    `references` is (track, source, sample). Tracks and sources are paired as in `evaluate`.
    """
    energies, levels = np.vecdot(references, references) + 1e-9, np.vecdot(tracks, tracks)[:, None] + 1e-9
    gains = np.vecdot(references, tracks[:, None]) / energies
    held = gains**2 * energies / levels
    figures = decibels(held / (1 - held + 1e-6)) / 10
    noise = mixture - references.sum(axis=1)
    noisy = np.vecdot(tracks, noise) / levels[:, 0]
    found = np.tile([_RANGE[0], 0, 1, 0, 0.0], (len(tracks), 1))
    rows, columns = linear_sum_assignment(-figures.clip(-1.5, 3))
    homeless = np.setdiff1d(np.arange(references.shape[1]), columns[figures[rows, columns] > -0.6])
    for k, source in zip(rows, columns, strict=True):
        foreign = np.delete(gains[k] * energies[k], source).sum() / levels[k, 0]
        merged = any(gains[k, s] > _MERGED and held[k, s] > 0.06 for s in homeless if s != source)
        found[k, :4] = figures[k, source], merged, figures[k, source] < -0.6, noisy[k] > foreign
    found[:, 0], found[:, 4] = found[:, 0].clip(*_RANGE), (gains.sum(axis=0)[homeless] < _MISSED).any()
    return found


def spoilt(images: Array, at: Array, mixture: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Images (track, mic, sample) and their places among the mics, with one of the faults that separators make."""
    order = rng.permutation(len(images))
    images, at, several = images[order], at[order], len(images) > 1
    fault = rng.choice(list(_FAULTS), p=list(_FAULTS.values())) if several else rng.choice(["unseparated", "split"])
    share = 10 ** rng.uniform(-2, -0.3)

    def bass(signals: Array) -> Array:
        below = np.fft.rfftfreq(signals.shape[-1], 1 / RATE) < 150 * 20 ** rng.random()
        return np.fft.irfft(np.fft.rfft(signals) * below, signals.shape[-1])

    if fault == "unseparated":
        copies = [[1], [1 - share, share]][int(rng.random() < 0.25)]
        return np.float32(copies)[:, None, None] * mixture, at[[0] * len(copies)]
    if fault == "split":
        in_time = np.sin(np.arange(images.shape[-1]) / RATE * rng.uniform(0.5, 3) + 7 * rng.random()) > 0
        part = bass(images[:1]) if rng.random() < 0.5 else images[:1] * in_time
        return np.concatenate([images[:1] - part, part, images[1:]]), np.append(at[0], at)
    if fault in ("merged", "left out"):
        images[1] += images[0] * (fault == "merged")
        return images[1:], at[1:]
    moved = bass(images[1] - images[0]) if fault == "bands" else share * (images[1] - images[0])
    images[:2] += [moved, -moved]
    return images, at


def examples(result: Result, rng: np.random.Generator) -> list[Array]:
    """Rows of cues and truths: of the result, and of spoilt versions of it and of the true sources."""
    x, images = np.float32(result.x), np.float32(result.images)
    if result.method in ("room-wiener", "room-demix") and any(result.is_speech) and rng.random() < 0.7:
        post_filtered(images, x, result.mics, RATE, result.at[:, None] == np.arange(len(result.mics)))
    true = np.float32(result.references), np.square(np.float32(result.references)).sum(axis=2).argmax(axis=1)
    variants = [(images, result.at), spoilt(images, result.at, x[result.mics], rng)]
    if rng.random() < 0.8:
        variants.append(true if rng.random() < 0.2 else spoilt(*true, x[result.mics], rng))
    rows = []
    for number, (some, at) in enumerate(variants):
        guided = result.method.startswith("room-") and (not number or rng.random() < _BY_DEFAULT)
        tracks, mixture = some[np.arange(len(at)), at], x[result.mics[at]]
        heard = Heard(tracks, mixture, mixture - some.sum(axis=0)[at], x)
        cues = cues_of(heard, RATE, guided, result.domain != "convolutive")[1]
        both = np.column_stack([cues, truths(tracks, mixture, np.float32(result.references[:, at]).swapaxes(0, 1))])
        rows += list(both[tracks.any(axis=1)]) * (1 if number else 2)
    return rows


def train(material: Material, work: Path, out: Path, share: float) -> None:
    rng = np.random.default_rng(0)
    rng.shuffle(found := results(material, work, share))  # the first are held out
    rows = [row for result in found for row in examples(result, rng)]
    save(out / "confidence.npz", fitted(np.array(rows, np.float32)))


def fitted(rows: Array) -> dict[str, Any]:
    data, held = torch.tensor(rows), len(rows) // 10
    sizes = {"first": (rows.shape[1] - 5, _UNITS), "second": (_UNITS, _UNITS), "out": (_UNITS, 5)}
    w = layers(sizes) | standardising(rows[:, :-5])

    def loss(batch: Any, training: bool) -> Any:
        cues, truth = batch[:, :-5], batch[:, -5:]
        found = estimates(w, cues + 0.15 * training * torch.randn_like(cues) / w["scale"])
        short = truth[:, 0] - found[:, 0]
        pinball = torch.maximum(_QUANTILE * short, (_QUANTILE - 1) * short) + 0.5 * short.clamp(max=0).square()
        return pinball.mean() + 1.2 * binary_cross_entropy_with_logits(found[:, 1:], truth[:, 1:])

    fit("confidence", w, loss, lambda: data[held:].split(128), [data[:held]], epochs=_EPOCHS, rate=5e-3, decay=0.3)
    return w
