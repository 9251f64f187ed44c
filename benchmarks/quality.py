"""The default, which is not told the number of sources, beside the best public peer, which is.

SI-SDR   the mean in dB; a source without a track scores as it does in the recording, which is "before"
count    scenes with as many tracks as sources
harmed   sources whose track is over 1 dB worse than the recording

The peer is picked with hindsight for each scene, and doing nothing is one. The peers take hours of CPU time;
`--peers FILE` keeps their figures for the next run.
"""

import json
import warnings
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bsscli
from benchmarks.corpus import parser_with_corpus
from benchmarks.families import EVERYDAY, FAMILIES, SEEDS, TEXTBOOK, Case, make
from benchmarks.report import print_header, print_row

Peers = dict[str, tuple[list[float], str]]  # by a mixture's checksum: each source's figure, and the peer's name


class Trial(NamedTuple):
    name: str
    before: float
    ours: float
    counted: bool
    harmed: int
    theirs: float = np.nan
    they_harmed: float = np.nan
    peer: str = ""


def best_peer(scene: Case) -> tuple[list[float], str]:
    from benchmarks.peers import entrants

    found = []
    for name, run in entrants(scene):
        with suppress(np.linalg.LinAlgError), warnings.catch_warnings(action="ignore"):
            found.append((scene.score(run()).tolist(), name))
    return max(found, key=lambda entry: np.mean(entry[0]))


def trial(name: str, scene: Case, peers: Peers | None) -> Trial:
    tracks = bsscli.separate(scene.mixture, scene.rate, mic=scene.mic).sources
    figures = scene.score(tracks)
    ours = Trial(name, scene.before.mean(), figures.mean(), len(tracks) == len(figures), scene.harmed(figures))
    if peers is None:
        return ours
    if (key := f"{name}, {zlib.crc32(scene.mixture.tobytes()):08x}") not in peers:
        peers[key] = best_peer(scene)
    theirs, peer = peers[key]
    return ours._replace(theirs=np.mean(theirs), they_harmed=scene.harmed(np.array(theirs)), peer=peer)


def show(title: str, trials: list[Trial], by_seed: bool) -> None:
    _, before, ours, counted, harmed, theirs, they_harmed, _ = zip(*trials, strict=True)
    peer = (
        [np.mean(theirs), sum(they_harmed), f"{np.mean(ours) - np.mean(theirs):+.1f}"] if trials[0].peer else [""] * 3
    )
    each = ", ".join(f"{value:.1f}" for value in ours) * by_seed
    print_row([title, np.mean(before), np.mean(ours), each, f"{sum(counted)}/{len(trials)}", sum(harmed), *peer])


def main() -> None:
    parser = parser_with_corpus(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--only", default="", help="families whose name holds this text")
    parser.add_argument("--peers", type=Path, help="a file that keeps the peers' figures")
    parser.add_argument("--no-peers", action="store_true")
    given = parser.parse_args()
    if not any(given.only in family for family in FAMILIES):
        parser.error(f"the families are {', '.join(FAMILIES)}")
    peers = json.loads(given.peers.read_text()) if given.peers and given.peers.exists() else {}
    losses = []
    print_header(["family", "before", "bsscli", "by seed", "count", "harmed", "best peer", "it harmed", "lead"])
    for title, families in {"textbook": TEXTBOOK, "everyday": EVERYDAY}.items():
        every = []
        for family in (name for name in families if given.only in name):
            try:
                scenes = {f"{family}, seed {seed}": make(given.corpus, family, seed) for seed in given.seeds}
            except bsscli.InputError as error:
                print_row([family, "", "", f"left out: {error}", *[""] * 5])
                continue
            trials = [trial(name, scene, None if given.no_peers else peers) for name, scene in scenes.items()]
            if given.peers:
                given.peers.write_text(json.dumps(peers, indent=1))
            show(family, trials, by_seed=True)
            every += trials
        if every:
            show(f"**all {title}**", every, by_seed=False)
        losses += [f"{t.name}: {t.peer} {t.theirs:.1f} dB, bsscli {t.ours:.1f} dB" for t in every if t.theirs > t.ours]
    if not given.no_peers:
        print(f"\nScenes that a peer wins: {'; '.join(losses) or 'none'}.")


if __name__ == "__main__":
    main()
