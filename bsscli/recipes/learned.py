"""The learned post-filter for speech; docs/learned.md is its model card.

At each time-frequency point, a small network weighs four signals, all of them filtered from the recording: the track,
the other tracks, what is on no track, and what a fixed beamformer cannot follow of the track. Their sum is added to it.
"""

from collections.abc import Mapping

import numpy as np

from bsscli.analysis.points import RATE
from bsscli.arrays import Array, power
from bsscli.dsp.regress import filtered, fit_filters
from bsscli.dsp.sampling import at_rate
from bsscli.dsp.smooth import running_mean, smoothed
from bsscli.dsp.stft import Stft
from bsscli.kernels.threads import each
from bsscli.weights import dense, weights

STFT = Stft(1024, 512, exponent=1)
BINS, FINE, POOLED = 512, 256, 4  # of the bins below 8 kHz, the first are bands by themselves, and the rest in fours
TOKEN, TOKENS = 4, 80  # neighbouring bands that the network takes as one vector, and the number of those
SIGNALS, CUES, HEAD = 4, 10, 8  # for each band; HEAD are the hidden units before its gains
DILATIONS = ((1, 1), (2, 2), (4, 4), (8, 8), (1, 2), (2, 1))  # of each block, in frames and in tokens
WHOLE_BAND = (1, 3)  # the blocks after which all tokens of a frame are mixed
_REACH = 16.0  # in power
_RUMBLE_BINS = 5  # below 70 Hz, where there is no voice
_PIECE, _MARGIN = 64, 8  # frames that are filtered or left alone together, and those seen on each side
_IN_DOUBT = 10**-2.0  # the error of a mask between track and rest, over the track's power, from which it is filtered
_FAINT = 0.01  # of a track's mean error, below which a piece is not worth the time


def post_filtered(images: Array, x: Array, channels: Array, rate: int, strengths: Array) -> tuple[Array, bool]:
    """Images (source, channel, sample) of the clip x at these channels, and whether any changed.

    Each gets the share `strengths` (source, channel) of its change. The rate is 16 kHz at most.
    """
    ran, spectra = False, None
    for c in np.flatnonzero(strengths.any(axis=0)):
        tracks = spectra_at(np.vstack([images[:, c], x[channels[c]]]), rate)
        left = tracks[-1] - tracks[:-1].sum(axis=0)
        for k in np.flatnonzero(strengths[:, c]):
            if pieces := _in_doubt(tracks[k], tracks[-1]):
                spectra = spectra_at(x, rate) if spectra is None else spectra
                parts = signals(tracks[k], tracks[-1], left, spectra)
                change = STFT.inverse(_change(parts, pieces), -(-x.shape[1] * RATE // rate))
                images[k, c] += strengths[k, c] * at_rate(change, RATE, rate, x.shape[1])
                ran = True
    return images, ran


def spectra_at(x: Array, rate: int) -> Array:
    return STFT.forward(at_rate(x, rate, RATE), bins=slice(BINS))


def signals(own: Array, mixture: Array, left: Array, x: Array) -> Array:
    """(signal, frame, bin), from the track, the mixture and what is on no track at its channel, and all channels."""
    p = power(mixture)
    filters = fit_filters(own[None], x, [0], 1 / np.sqrt(p + 0.1 * p.mean(axis=0) + 1e-12), loading=1e-4)
    return np.stack([own, mixture - own - left, left, own - filtered(x, [0], filters)[0]])


def bounded(parts: Array) -> Array:
    """The signals, each held to a few times the size of a mask's error there. So a gain near 1 is never absurd."""
    p = power(parts)
    own, rest = smoothed(np.stack([p[0], p[1] + p[2]]), frames=3, bins=5) + np.float32(1e-20)
    most = _REACH * own * (rest / (own + rest))
    return np.asarray(parts * np.sqrt(most / (p + most + np.float32(1e-30))))


def cues(parts: Array) -> Array:
    """(frame, token, TOKEN * CUES) of the signals. Levels are relative to the track's own long-term spectrum."""
    own, rest = parts[0], parts[1] + parts[2]
    p, (p_rest, with_rest, with_fixed) = (
        banded(power(parts)),
        (banded(product) for product in (power(rest), _dot(own, rest), _dot(own, parts[3]))),
    )
    usual, usual_rest = running_mean(np.stack([p[0].mean(axis=0), p_rest.mean(axis=0)]), 9)
    usual += 1e-3 * usual_rest + 1e-6 * usual.mean() + 1e-20
    floor = 1e-3 * usual
    found = np.empty((len(own), CUES, TOKEN * TOKENS), np.float32)
    for cue, level in enumerate([*p, p[0] + p_rest + 2 * with_rest]):
        found[:, cue] = 0.35 * np.log((np.abs(level) + floor) / usual) + 1
    found[:, 5] = 3 * (p[0] + with_rest / 2) / (p[0] + p_rest + floor) - 1
    found[:, 6] = 1.5 * with_rest / (np.sqrt(p[0]) * np.sqrt(p_rest) + floor)
    found[:, 7] = 1.5 * with_fixed / (np.sqrt(p[0]) * np.sqrt(p[3]) + floor)
    found[:, 8] = 0.3 * np.log(usual / usual.mean()) + 0.7
    found[:, 9] = 0.4 * np.log(usual_rest / usual + 1e-3)
    return found.reshape(len(own), CUES, TOKENS, TOKEN).transpose(0, 2, 3, 1).reshape(len(own), TOKENS, -1)


def banded(values: Array) -> Array:
    """(..., bin) to (..., band)."""
    top = sum(values[..., FINE + i :: POOLED] for i in range(POOLED)) / POOLED
    return np.concatenate([values[..., :FINE], top], axis=-1)


def gains(w: Mapping[str, Array], found: Array) -> Array:
    """(frame, band, signal) from the cues."""
    frames, rows = len(found), found.reshape(-1, TOKEN * CUES)
    h = (rows @ w["in"]).reshape(frames, TOKENS, -1) + w["in_bias"]
    for block, (in_time, in_frequency) in enumerate(DILATIONS):
        u = _convolved(_levelled(h), w[f"time{block}"], in_time, axis=0)
        u += w[f"time{block}_bias"]
        h += _convolved(np.maximum(u, 0, out=u), w[f"frequency{block}"], in_frequency, axis=1)
        if block in WHOLE_BAND:
            u = (_levelled(h).reshape(len(rows), -1) @ w[f"narrow{block}"]).reshape(frames, -1)
            u = np.maximum(dense(w, f"across{block}", u), 0) @ w[f"back{block}"]
            h += (u.reshape(len(rows), -1) @ w[f"widen{block}"]).reshape(h.shape)
    u = dense(w, "head", _levelled(h).reshape(len(rows), -1)).reshape(-1, HEAD) + rows.reshape(-1, CUES) @ w["skip"]
    return np.asarray(np.tanh(np.maximum(u, 0, out=u) @ w["out"]).reshape(frames, -1, SIGNALS))


def _levelled(h: Array) -> Array:
    return np.asarray(h * (np.vecdot(h, h) / h.shape[2] + 1e-3)[..., None] ** -0.5)


def _convolved(h: Array, taps: Array, step: int, axis: int) -> Array:
    """Three taps (3 * unit, unit) that lie `step` apart along an axis of (frame, token, unit), with zeros beyond it."""
    before, at, after = (
        (h.reshape(-1, h.shape[2]) @ tap).reshape(h.shape).swapaxes(0, axis) for tap in np.split(taps, 3)
    )
    at[step:] += before[:-step]
    at[:-step] += after[step:]
    return np.asarray(at.swapaxes(0, axis))


def _in_doubt(own: Array, mixture: Array) -> list[slice]:
    """The pieces of a track that are worth filtering."""
    p, rest = power(own[:, :FINE]), power(mixture[:, :FINE] - own[:, :FINE])
    errors, levels = (p * rest / (p + rest + 1e-20)).sum(axis=1), p.sum(axis=1)
    if errors.sum() < _IN_DOUBT * levels.sum():
        return []
    least = _FAINT * errors @ errors / (errors.sum() + 1e-20)
    edges = np.linspace(0, len(p), -(-len(p) // _PIECE) + 1).astype(int)
    pieces = map(slice, edges, edges[1:])
    return [at for at in pieces if errors[at].mean() > max(_IN_DOUBT * levels[at].mean(), least)]


def _change(parts: Array, pieces: list[slice]) -> Array:
    w, found, change = weights("post-filter"), cues(parts), np.zeros_like(parts[0])
    parts = bounded(parts)
    band = np.append(np.arange(FINE), FINE + np.arange(BINS - FINE) // POOLED)

    def filter_piece(at: slice) -> None:
        first = max(at.start - _MARGIN, 0)
        some = gains(w, found[first : at.stop + _MARGIN])[at.start - first : at.stop - first]
        change[at] = (some.transpose(2, 0, 1).take(band, axis=2) * parts[:, at]).sum(axis=0)

    each(filter_piece, pieces)
    change[:, :_RUMBLE_BINS] = 0
    return np.asarray(change)


def _dot(a: Array, b: Array) -> Array:
    return np.asarray((a * b.conj()).real)
