"""Several fits of a room as one model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bsscli.arrays import Array, power, shares, unit
from bsscli.bss.fullrank import FullRank
from bsscli.bss.model import Notes, Problem
from bsscli.bss.permutation import best_orders
from bsscli.bss.spectral import Filtered, frame_weights
from bsscli.dsp.regress import filtered, fit_filters, whitened
from bsscli.dsp.smooth import smoothed
from bsscli.recipes.rooms import left_over, near_cuts, principal


@dataclass(frozen=True)
class Ensemble:
    """The mean of some fits' images, with what each fit left unexplained shared out."""

    problem: Problem
    fits: Sequence[Filtered]
    weights: Sequence[float]  # that sum to 1, the largest first
    notes: Notes
    mixing: None = field(default=None, init=False)

    def powers(self) -> Array:
        return self.fits[0].powers()

    def images(self, channels: Array) -> Array:
        return self.parts(channels)[:, :-1].swapaxes(0, 1)

    def parts(self, channels: Array) -> Array:
        """(channel, source + 1, sample): the images, and last the residual."""
        sums = np.zeros((len(channels), self.problem.sources + 1, self.problem.length), np.float32)
        for fit, weight in zip(self.fits, self.weights, strict=True):
            order = None  # a fit may have found the sources in another order than those before it
            for total, signals in zip(sums, self._completed(fit, channels), strict=True):
                if order is None:
                    order = [*best_orders((unit(total[:-1], 1) @ unit(signals[:-1], 1).T)[None])[0], -1]
                total += weight * signals[order]
        return sums

    def _completed(self, fit: Filtered, channels: Array) -> Iterator[Array]:
        """For each channel, the images and last the fit's residual, (source + 1, sample).

        The filter that best takes an image out of the recording also takes its part out of the residual. Where much
        is left, as when a held note was taken for reverberation, a full-rank model's Wiener filter takes over. So it
        does beside a mute, where the filters lack their past.
        """
        x = fit.stft.forward(self.problem.x, padded=True)
        residual, weights, fallback = fit.residual(x), frame_weights(x), None
        cut = near_cuts(self.problem, fit.stft, 0.1)
        if (left_over(residual, x) > 0.03 or cut.any()) and len(fit.sources) > 1:
            z = whitened(principal(x, len(fit.sources)))[0]
            fallback = FullRank.fit(z, shares(power(fit.stft.forward(fit.clearest(), padded=True)) + 1e-12), 5)
        for channel in channels:
            images = np.concatenate([fit.spectra(k, channel[None]) for k in range(len(fit.sources))])
            images += filtered(residual, [0], fit_filters(images, x, [0], weights, 1e-4))
            if fallback:
                lost = power(residual[channel]).sum(axis=0) / (power(x[channel]).sum(axis=0) + 1e-12)
                lost = smoothed(lost[None, None], frames=1, bins=9)
                wiener = fallback.images(fit_filters(x[channel, None], z, [0], weights)[:, 0])
                images += np.maximum(lost / (lost + 0.1), cut) * (wiener - images)
            yield fit.stft.inverse(np.concatenate([images, residual[channel, None]]), fit.length)
