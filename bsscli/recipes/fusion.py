"""Weighing linear fits against each other and against the Wiener estimate, bin by bin, without references."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bsscli.arrays import Array, power, shares
from bsscli.bss.model import Model, Notes, Problem
from bsscli.bss.spectral import Filtered
from bsscli.dsp.regress import filtered
from bsscli.dsp.smooth import running_mean, smoothed
from bsscli.dsp.stft import Stft
from bsscli.recipes.rooms import guide_of

_TAPS_COST = 0.05  # dB of overlap that prediction must gain: it also predicts a steady hum, which then goes astray

_APART = -3.0  # log of the shared power, below which sources were apart from the start: no merit of the Wiener filter


@dataclass(frozen=True)
class Linear:
    """A linear fit of some bins."""

    stft: Stft
    taps: int
    bins: slice
    model: Filtered
    residual: Array  # (channel, frame, bin)
    extractors: Callable[[Array], Array]

    def parts(self, channel: int) -> Array:
        """The images, each with its part of the residual, and last the residual: (source + 1, sample)."""
        images = np.concatenate([self.model.spectra(k, np.array([channel])) for k in range(len(self.model.sources))])
        images += filtered(self.residual, [0], self.extractors(images))
        return self.stft.inverse(np.concatenate([images, self.residual[channel, None]]), self.model.length, self.bins)


class Estimate(NamedTuple):
    """A fit as it is judged. Spectra are those of the fusion, with each source at its clearest channel."""

    fit: Linear
    parts: dict[int, Array]  # at the channels that were needed: (source + 1, frame, bin)
    spectra: Array  # (source, frame, bin)
    unexplained: Array  # (bin,): the residual's power
    covered: Array  # (bin,): whether the fit reaches it
    overlap: float


@dataclass(frozen=True)
class Fused:
    wiener: Model
    estimates: Sequence[Estimate]
    weights: Array  # (1 + estimate, bin), the Wiener estimate's first
    unfit: Array  # (frame, 1): 1 where linear filters lack their past
    stft: Stft
    notes: Notes
    mixing: None = None

    def linear_share(self, lowest: float) -> float:
        """That of the linear fits above this frequency, in cycles a sample."""
        return 1 - float(self.weights[0, int(lowest * self.stft.size) :].mean())

    def images(self, channels: Array) -> Array:
        images = self.wiener.images(channels)
        for wiener, channel in zip(images.swapaxes(0, 1), channels.tolist(), strict=True):
            spectra, change = self.stft.forward(wiener), 0
            for weights, one in zip(self.weights[1:], self.estimates, strict=True):
                parts = one.parts[channel] if channel in one.parts else self.stft.forward(one.fit.parts(channel))
                change += weights * (parts[:-1] - spectra)
            wiener += self.stft.inverse(change * (1 - self.unfit), images.shape[-1])
        return images


def judged(problem: Problem, fit: Linear, stft: Stft) -> Estimate:
    mics = guide_of(problem).mics.tolist()
    parts = {mic: stft.forward(fit.parts(mic)) for mic in set(mics)}
    spectra = np.stack([parts[mic][k] for k, mic in enumerate(mics)])
    hertz, (low, high) = stft.hertz(1)[: stft.bins], fit.stft.hertz(1)[[fit.bins.start, fit.bins.stop - 1]]
    margin = 3 / stft.size
    covered = (hertz >= low + margin * (low > 0)) & (hertz <= high - margin * (high < 0.5))
    p = smoothed(power(spectra.compress(covered, axis=2)), frames=3, bins=3) + 1e-12
    weights = np.sqrt(p.mean(axis=(0, 1)))
    overlap = float(10 * np.log10(shares(p) + 1e-5).mean(axis=(0, 1)) @ weights / weights.sum())
    unexplained = np.mean([power(parts[mic][-1]).sum(axis=0) for mic in mics], axis=0)
    return Estimate(fit, parts, spectra, unexplained, covered, overlap + _TAPS_COST * bool(fit.taps))


class Signs:
    """Signs of error in each bin, by which the estimates are weighed. The exponents were fitted to simulated rooms."""

    def __init__(self, mixture: Array, wiener: Array) -> None:
        self._mixture, self._wiener = mixture, wiener
        self._total = running_mean(power(mixture).sum(axis=1).mean(axis=0), 5) + 1e-20
        own, rest = (smoothed(power(part), frames=3, bins=3) for part in (wiener, mixture - wiener))
        self._close = (own.sum(axis=(1, 2)) > rest.sum(axis=(1, 2))).all()  # each leads at a microphone of its own
        self._absent = own < 0.02 * rest
        self._own = self._log(self._shared(wiener))

    def weights(self, estimates: Sequence[Estimate]) -> Array:
        """(1 + estimate, bin), the Wiener estimate's first."""
        covered = np.array([one.covered for one in estimates])
        apart = np.array(
            [
                [power(a.spectra - b).sum(axis=(0, 1)) for b in (self._wiener, *(o.spectra for o in estimates))]
                for a in estimates
            ]
        )
        apart[:, 1:] = np.where(covered & ~np.eye(len(covered), dtype=bool)[..., None], apart[:, 1:], np.inf)
        nearest = np.where(np.isinf(least := apart[:, 1:].min(axis=1)), apart[:, 0] / 4, least)
        errors, best = [], min(one.overlap for one in estimates if not one.fit.bins.start)
        for one, near in zip(estimates, nearest, strict=True):
            leaked, offered = (
                running_mean((self._absent * np.abs(part)).sum(axis=(0, 1)), 9)
                for part in (one.spectra, self._mixture - one.spectra)
            )
            leak = np.clip((leaked / (offered + 1e-20)) ** 2, 1e-5, 1)  # what it holds where the source seems absent
            overall = np.log(np.average(leak, weights=self._total * one.covered + 1e-30))
            error = 0.5 * self._log(near + one.unexplained) + 0.75 * np.log(leak) + 0.65 * overall
            errors.append(
                error
                + 1.8 * self._log(self._shared(one.spectra))
                + 2.3 * (one.overlap - best) * (not one.fit.bins.start)
            )
        wiener = (
            1.8 * self._own
            + np.maximum(self._own, _APART if self._close else -np.inf)
            + 0.4 * self._log(np.where(covered, apart[:, 0], 1e30).min(axis=0))
            - 2.6
            + 0.6 * np.log(len(self._wiener) / 2)
        )
        logs = np.vstack([wiener, np.where(covered, errors, np.inf)])
        return shares(np.exp(logs.min(axis=0) - logs)).astype(np.float32)

    def share(self, estimates: Sequence[Estimate]) -> float:
        """That of the linear fits in the result, where they reach."""
        reached = np.any([one.covered for one in estimates], axis=0)
        return 1 - float(np.average(self.weights(estimates)[0], weights=np.sqrt(self._total) * reached + 1e-30))

    def _shared(self, spectra: Array) -> Array:
        """The error of a mask between each source and the rest: leakage fills gaps, and so raises it."""
        own, rest = power(spectra), power(self._mixture - spectra)
        return np.asarray((own * rest / (own + rest + 1e-20)).sum(axis=(0, 1)))

    def _log(self, powers: Array) -> Array:
        return np.asarray(np.log(running_mean(np.minimum(powers, 1e3 * self._total), 5) / self._total + 1e-6))
