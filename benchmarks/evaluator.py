"""bsscli's evaluator beside mir_eval, and on a long recording.

    python -m benchmarks.evaluator [--corpus DIR] [--minutes 60]

Both pair the sources themselves. It exits 1 unless they agree within 0.01 dB and bsscli is 20 times as fast.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from mir_eval import separation

import bsscli
from benchmarks.corpus import SPEECH_RATE, Corpus, parser_with_corpus
from benchmarks.report import run_bsscli, timed
from bsscli.arrays import Array
from bsscli.audio.write import Writer

SECONDS = 10


def talkers(corpus: Corpus, count: int) -> Array:
    """Clips come again backwards if they are too few."""
    voices = corpus.clips(np.random.default_rng(0), "speech", min(count, len(corpus.files("speech"))), SECONDS) / 20
    more = [np.roll(voices[k % len(voices)][::-1], k * SPEECH_RATE) for k in range(count - len(voices))]
    return np.stack([*voices, *more])


def imperfect(references: Array) -> Array:
    """Estimates in another order, with leaks, an echo and noise."""
    random, count = np.random.default_rng(0), len(references)
    leaky = np.tensordot(np.eye(count) + 0.1 * random.standard_normal((count, count)), references, 1)
    estimates: Array = leaky + 0.3 * np.roll(leaky, 100, axis=-1) + 0.002 * random.standard_normal(leaky.shape)
    return estimates[::-1]


def side_by_side(title: str, references: Array) -> bool:
    estimates, images = imperfect(references), references.ndim == 3
    names = ["sdr", "isr", "sir", "sar"] if images else ["sdr", "sir", "sar"]
    peer = separation.bss_eval_images if images else separation.bss_eval_sources
    their_time, theirs = timed(lambda: peer(references.swapaxes(1, -1), estimates.swapaxes(1, -1)), 2)
    our_time, ours = timed(lambda: bsscli.evaluate(references, estimates), 3)
    gap = np.abs(np.array([getattr(ours, name) for name in names]) - theirs[:-1]).max()
    print(f"{title}: {our_time:.3f} s, mir_eval {their_time:.2f} s, {their_time / our_time:.0f}x; {gap:.0e} dB apart")
    return bool(gap <= 0.01 and their_time >= 20 * our_time and (ours.pairing == theirs[-1]).all())


def long_recording(references: Array, minutes: float, *options: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, repeats = Path(name), round(minutes * 60 / SECONDS)
        for part, signals in {"true": references, "found": imperfect(references)}.items():
            (folder / part).mkdir()
            for k, x in enumerate(signals):
                with Writer(folder / part / f"{k}.wav", SPEECH_RATE, 1, repeats * len(x), bits=16) as writer:
                    for _ in range(repeats):
                        writer.write(x[None])
        seconds, peak = run_bsscli(folder, "evaluate", "true", "found", *options)
        page = f", a page of {(folder / 'found/evaluation.html').stat().st_size / 1e3:.0f} kB" if options else ""
        print(f"{len(references)} sources of {minutes:g} min: {seconds:.1f} s, {peak:.0f} MiB{page}")


def main() -> bool:
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="the long recording's length")
    given = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)  # mir_eval announces the end of its module
    sixteen = talkers(given.corpus, 16)
    met = side_by_side(f"4 sources of {SECONDS} s", sixteen[:4])
    side_by_side(f"2 stereo images of {SECONDS} s", bsscli.room(sixteen[:2], SPEECH_RATE).references.astype(float))
    estimates = imperfect(sixteen)
    print(f"16 sources of {SECONDS} s: {timed(lambda: bsscli.evaluate(sixteen, estimates), 2)[0]:.2f} s")
    for minutes, *options in (given.minutes / 10,), (given.minutes,), (given.minutes, "--html"):
        long_recording(sixteen[:4], minutes, *options)
    return met


if __name__ == "__main__":
    sys.exit(not main())
