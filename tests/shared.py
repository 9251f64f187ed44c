"""The sample audio, and the measures that tests judge by. None of it comes from the package."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.optimize import linear_sum_assignment

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_audio"
SPEECH = SAMPLES / "speech"
SPEECH_FILES = sorted(SPEECH.glob("*.flac"))
RATE = 16_000


@cache
def clip(name, rate=RATE):
    """A talker or an instrument, whole."""
    (path,) = SAMPLES.glob(f"[sm][pu]*/{name}.flac")
    x, own = soundfile.read(path)
    x = soxr.resample(x, own, rate) if own != rate else x
    x.flags.writeable = False
    return x


def error_db(estimate, truth):
    return 10 * np.log10(np.sum((estimate - truth) ** 2) / np.sum(truth**2) + 1e-30)


def si_sdr_table(references, estimates):
    """(reference, estimate), in dB."""
    shared = np.corrcoef(references, estimates)[: len(references), len(references) :] ** 2
    return 10 * np.log10(shared / (1 - shared))


def paired_si_sdr(references, estimates):
    """Of each reference, under the best pairing."""
    table = si_sdr_table(references, estimates)
    return table[linear_sum_assignment(table, maximize=True)]
