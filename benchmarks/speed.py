"""bsscli beside pyroomacoustics in one run, samples in to samples out, with the same window, hop and iterations."""

from functools import partial

import numpy as np

import bsscli
from benchmarks import peers
from benchmarks.corpus import parser_with_corpus
from benchmarks.families import Family
from benchmarks.report import timed

SIZE = 2048
SAME = {"fft_size": SIZE, "hop": SIZE // 4, "iterations": peers.ITERATIONS, "tolerance": 0}
RACES = {"auxiva": peers.auxiva, "ilrma": peers.ilrma, "fastmnmf2": peers.fastmnmf2, "auto": peers.fastmnmf2}


def main() -> None:
    parser = parser_with_corpus(__doc__)
    parser.add_argument("methods", nargs="*", default=list(RACES))
    given = parser.parse_args()
    scenes = [Family("textbook", n, n, t60=0.2, width=0.1, snr=60).draw(given.corpus, 101) for n in (2, 3, 5)]
    their_runs = {}
    print("| method | bsscli, s | pyroomacoustics, s | ratio | lead, dB |\n|---|---|---|--:|--:|")
    for method in given.methods:
        peer, rows = RACES[method], []
        for scene in scenes:
            count, options = len(scene.references), {} if method == "auto" else SAME
            if (peer, count) not in their_runs:
                their_runs[peer, count] = timed(
                    partial(peers.in_stft, peer, SIZE, scene, count), 1 if peer is peers.fastmnmf2 else 2
                )
            slow, theirs = their_runs[peer, count]
            fast, ours = timed(partial(bsscli.separate, scene.mixture, scene.rate, method, count, mic=0, **options), 3)
            rows.append((fast, slow, np.mean(scene.score(ours.sources) - scene.score(theirs))))
        fast, slow, leads = np.transpose(rows)
        times = " | ".join(" / ".join(f"{value:.3g}" for value in column) for column in (fast, slow))
        print(f"| `{method}` | {times} | {np.exp(np.log(slow / fast).mean()):.1f}x | {leads.mean():+.1f} |", flush=True)


if __name__ == "__main__":
    main()
