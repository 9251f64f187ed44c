"""The sound of a source while it or the array moves. Every delay changes smoothly, so nothing is cross-faded."""

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.resample import resampled
from bsscli.dsp.signal import InMemory, Signal, padded
from bsscli.simulate.filters import above, block_size, mixed, overlap_add, spectrum
from bsscli.simulate.furnished import CORNER, DETOUR, NEAR, Furnished, Source
from bsscli.simulate.microphones import Microphones
from bsscli.simulate.motion import Motion
from bsscli.simulate.responses import SPEED_OF_SOUND

_TICK = 0.008  # seconds in which a gain holds and a delay changes evenly
_FINE = 4  # at this many times the rate, a straight line between samples is within 2% up to a quarter of the rate


def heard(
    dry: Array, lead: int, index: int, source: Source, room: Furnished, motion: Motion, microphones: Microphones
) -> Array:
    """(channel, sample) for source `index` of `motion`. The first `lead` samples come before the scene's start."""
    rate, taps, tick = room.rate, room.taps + room.rate // 20, round(_TICK * room.rate)  # the microphones ring, too
    size, fine = block_size(taps, len(dry)), resampled(InMemory(dry[None], rate), _FINE * rate)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    streams, shelf = spectrum(source.streams, size), above(CORNER, hertz, rate).astype(np.complex64)
    tone, centre = microphones.response(hertz).astype(np.complex64), room.mics.mean(axis=0)
    reach = int(2 * np.linalg.norm(room.size) * rate / SPEED_OF_SOUND) + tick  # no delay is longer

    def block(start: int, stop: int) -> Array | None:
        before = max(0, start - reach)
        if not (sounding := np.flatnonzero(dry[before : stop + reach])).size:
            return None
        first, last = max(start, before + sounding[0] - reach), min(stop, before + sounding[-1] + reach)
        times = np.arange(first, last + tick, tick)
        places, mics = motion.source_at(index, (times - lead) / rate), motion.mics_at((times - lead) / rate)
        metres, gains = room.paths(source, places, mics, NEAR)
        further = (mics.mean(axis=1) - centre) @ source.arriving.T - (places - source.place) @ source.leaving.T
        # Far from its first place, a stream would come before the direct sound; it turns back instead.
        soonest = np.linalg.norm(places - mics.mean(axis=1), axis=1) - np.linalg.norm(source.place - centre) - DETOUR
        further = soonest[:, None] + np.abs(further - soonest[:, None])
        lengths = np.hstack([further, metres.reshape(len(times), -1)])
        delayed = _delayed(fine, times[:, None] - lengths * rate / SPEED_OF_SOUND, tick)
        near = delayed[:, len(streams) :].reshape(len(delayed), *metres.shape[1:], tick)
        bands = ((gains[:-1] + gains[1:]) / 2).astype(np.float32) @ near  # (tick, channel, band, sample)
        rows = np.concatenate([delayed[:, : len(streams)], bands[:, :, 0], bands[:, :, 1] - bands[:, :, 0]], axis=1)
        feeds = np.zeros((rows.shape[1], size), np.float32)
        feeds[:, first - start : last - start] = rows.swapaxes(0, 1).reshape(len(feeds), -1)[:, : last - first]
        late, bass, rise = np.split(spectrum(feeds, size), [len(streams), len(streams) + len(tone)])
        spectra: Array = (mixed(late, streams) + bass + shelf * rise) * tone
        return spectra

    return overlap_add(block, np.zeros((len(tone), len(dry)), np.float32), taps)[:, lead:]


def _delayed(fine: Signal, times: Array, tick: int) -> Array:
    """(tick, path, sample): the signal read evenly from each of the `times` (tick + 1, path) to the next."""
    times = _FINE * times
    first = int(np.floor(times.min()))
    samples = padded(fine, first, int(times.max()) + 3)[0]
    slopes, ramp = np.diff(samples), (np.arange(tick) / tick).astype(np.float32)
    part, whole = np.modf(times[:-1, :, None] - first)  # apart, because float32 cannot hold their sum
    part, whole, steps = part.astype(np.float32), whole.astype(np.intp), np.diff(times, axis=0).astype(np.float32)
    out = np.empty((*steps.shape, tick), np.float32)
    piece = max(1, (1 << 15) // out[0].size)  # ticks whose samples stay in the cache
    for at in range(0, len(out), piece):
        now = slice(at, at + piece)
        offsets = steps[now, :, None] * ramp
        offsets += part[now]
        below = np.floor(offsets)
        offsets -= below
        index = below.astype(np.intp)
        index += whole[now]
        offsets *= slopes.take(index, mode="clip")
        np.add(samples.take(index, mode="clip"), offsets, out=out[now])
    return out
