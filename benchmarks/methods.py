"""Every method on a 5 s and a 50 s clip, beside public Python implementations; and VolMin-AO in the paper's room.

    python -m benchmarks.methods --corpus DIR [--cpu] [--no-peers] [--no-room] [METHOD...]

Times are from samples in to samples out, the best of three. A peer that is not installed is left out:
`pip install scikit-learn pyriemann` brings those that bsscli does not depend on.
"""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import pyroomacoustics as pra

import bsscli
from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.report import Clock, print_header, print_row, timed
from bsscli.arrays import Array
from bsscli.bss.model import Problem
from bsscli.dsp.covariance import local_covariances
from bsscli.kernels.threads import serial_blas
from bsscli.methods import registry
from bsscli.recipes import catalogue

RATE, SOURCES, SIZE, HOP, ITERATIONS = 16_000, 3, 2048, 512, 50
MOST_GROWTH = 15  # for ten times the length: a longer clip no longer fits in the processor's cache


def in_room(name: str, x: Array, sources: int = SOURCES) -> Array:
    window = pra.hann(SIZE)
    spectra = pra.transform.stft.analysis(x.T / x.std(), SIZE, HOP, win=window)
    spectra = getattr(pra.bss, name)(spectra, n_src=sources, n_iter=ITERATIONS)
    return pra.transform.stft.synthesis(spectra, SIZE, HOP, pra.transform.stft.compute_synthesis_window(window, HOP)).T


def fastica(x: Array) -> Array:
    from sklearn.decomposition import FastICA

    return FastICA(SOURCES, tol=1e-6, random_state=0).fit_transform(x.T).T


def diagonalised(name: str, x: Array) -> Array:
    """pyRiemann's joint diagonalisers, on our covariances."""
    from pyriemann.geometry.ajd import ajd

    return ajd(local_covariances(x, 400), method=name)[0] @ x


SAME_WORK = {"fft_size": SIZE, "hop": HOP, "iterations": ITERATIONS, "tolerance": 0}
PEERS = {  # the package, its name for the method, how to run it, and our options for the same work
    "ffdiag": ("pyriemann", "U-WEDGE, its nearest", partial(diagonalised, "uwedge"), {}),
    "bgwedge": ("pyriemann", "Pham's, its nearest", partial(diagonalised, "ajd_pham"), {}),
    "fastica": ("sklearn", "FastICA", fastica, {}),
    **{name: ("pyroomacoustics", name, partial(in_room, name), SAME_WORK) for name in ("auxiva", "ilrma", "fastmnmf2")},
}


def alone(method: registry.Method, domain: str, options: dict[str, object], x: Array) -> Array:
    """The work that a peer does: no checks, repairs or report."""
    problem = Problem((x / x.std()).astype(np.float32), RATE, SOURCES, domain)
    with serial_blas():
        return method.module.separate(problem, method.options(options)).images(np.zeros((SOURCES, 1), int))


def milliseconds(clock: Clock, work: Callable[..., object], *arguments: object) -> float:
    """The best of three, or of fewer once they have taken five seconds."""
    return 1e3 * timed(partial(work, *arguments), 3, clock, enough=5)[0]


def mixtures(corpus: Corpus) -> dict[bool, Array]:
    """50 s of three channels and three sources, in a room or not."""
    rng = np.random.default_rng(0)
    talkers = np.hstack([corpus.clips(rng, "speech", SOURCES, 5, RATE) for _ in range(10)])
    return {
        False: bsscli.mix(talkers, RATE, channels=SOURCES, snr=30).mixture.astype(float),
        True: bsscli.room(talkers, RATE, t60=0.2, array=f"circular:{SOURCES}", snr=40).mixture.astype(float),
    }


def table(corpus: Corpus, names: list[str], clock: Clock, peers: bool) -> bool:
    """Prints a row for each method and domain, and says whether every cost grew linearly."""
    recordings, linear = mixtures(corpus), True
    print_header(["method", "domain", "5 s (ms)", "50 s (ms)", "growth", "peer", "ours / its, 5 s", "50 s"])
    for method in map(catalogue.find, names):
        package, title, peer, options = PEERS.get(method.name, (None, "", None, {}))
        for domain in method.domains:
            clips = [recordings[domain == "convolutive"][:, : seconds * RATE] for seconds in (5, 50)]
            run = partial(bsscli.separate, rate=RATE, method=method.name, sources=SOURCES, domain=domain, **options)
            run(clips[0])  # compiles
            short, long = (milliseconds(clock, run, x) for x in clips)
            linear &= long / short <= MOST_GROWTH
            theirs = ["", "", ""]
            if peers and package and find_spec(package) and (domain == "time" or "time" not in method.domains):
                ours = partial(alone, method, domain, options)
                races = [f"{milliseconds(clock, ours, x):.1f} / {milliseconds(clock, peer, x):.1f}" for x in clips]
                theirs = [f"{package}: {title}", *races]
            print_row([method.name, domain, short, long, f"{long / short:.1f}x", *theirs])
    return linear


def paper_room(corpus: Corpus, clock: Clock) -> None:
    x = bsscli.room(corpus.clips(np.random.default_rng(0), "speech", 5, 10, RATE), RATE, preset="fu2015").mixture
    ours = milliseconds(clock, bsscli.separate, x, RATE, "volmin-ao", 5, "convolutive") / 1e3
    theirs = milliseconds(clock, in_room, "fastmnmf2", x.astype(float), 5) / 1e3
    print(f"\nTable VI's room: volmin-ao {ours:.3f} s, pyroomacoustics' FastMNMF2 {theirs:.1f} s: {theirs / ours:.0f}x")


def main() -> None:
    parser = parser_with_corpus(__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", default=list(catalogue.METHODS))
    parser.add_argument("--cpu", action="store_true", help="CPU time instead of wall time, for a busy machine")
    parser.add_argument("--no-peers", action="store_true", help="time only bsscli")
    parser.add_argument("--no-room", action="store_true", help="leave out the race in the paper's room")
    arguments = parser.parse_args()
    corpus, clock = arguments.corpus, time.process_time if arguments.cpu else time.perf_counter
    linear = table(corpus, arguments.methods, clock, not arguments.no_peers)
    if not arguments.no_room:
        paper_room(corpus, clock)
    if not linear:
        raise SystemExit(f"a cost grew more than {MOST_GROWTH} times")


if __name__ == "__main__":
    main()
