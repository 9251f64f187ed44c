"""The default, which is not told the number of sources, beside the best rival of peers.py, which is.

before   the mean SI-SDR in the recording, in dB. A source without a track keeps that figure
worst    the mean of the worst scene
count    scenes with as many tracks as sources
harmed   sources whose track is over 1 dB worse than the recording

The rival is picked with hindsight for each scene, and doing nothing is one.
"""

import sys
import warnings
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

import bsscli
from benchmarks.corpus import Corpus, parser_with_corpus
from benchmarks.families import EVERYDAY, FAMILIES, SEEDS, TEXTBOOK, Case, make
from benchmarks.peers import entrants
from benchmarks.report import on_all_cores, publish, table

LOSSES_SHOWN = 5


class Trial(NamedTuple):
    family: str
    seed: int
    before: float
    ours: float
    sources: int
    tracks: int
    harmed: int
    theirs: float
    rival: str


def best_rival(scene: Case, public: bool) -> tuple[float, str]:
    found = []
    for name, run in entrants(scene, public):
        with suppress(np.linalg.LinAlgError, bsscli.InputError), warnings.catch_warnings(action="ignore"):
            found.append((scene.score(run()).mean(), name))
    return max(found)


def trial(corpus: Corpus, public: bool, job: tuple[str, int]) -> Trial | None:
    try:
        scene = make(corpus, *job)
    except bsscli.InputError as error:
        print(f"{job[0]} is left out: {error}", file=sys.stderr)
        return None
    tracks = bsscli.separate(scene.mixture, scene.rate, mic=scene.mic).sources
    figures = scene.score(tracks)
    counts = len(figures), len(tracks), scene.harmed(figures)
    return Trial(*job, scene.before.mean(), figures.mean(), *counts, *best_rival(scene, public))


def row(title: str, trials: list[Trial]) -> list[object]:
    before, ours, theirs = np.mean([(t.before, t.ours, t.theirs) for t in trials], axis=0)
    count = f"{sum(t.tracks == t.sources for t in trials)}/{len(trials)}"
    return [title, before, theirs, ours, min(t.ours for t in trials), count, sum(t.harmed for t in trials)]


def summary(trials: list[Trial]) -> dict[str, str]:
    rows, means = [], []
    for title, families in {"everyday": EVERYDAY, "textbook": TEXTBOOK}.items():
        rows += [row(name, some) for name in families if (some := [t for t in trials if t.family == name])]
        if every := [t for t in trials if t.family in families]:
            rows.append(row(f"**{title}**", every))
            _, before, theirs, ours, *_ = rows[-1]
            means.append(
                f"On {len(every)} {title} scenes, SI-SDR rises from {before:.1f} to {ours:.1f} dB; "
                f"the best rival for each reaches {theirs:.1f}."
            )
    losses = sorted((t for t in trials if t.theirs > t.ours), key=lambda t: t.ours - t.theirs)
    worst = "; ".join(f"{t.family} {t.seed}, {t.rival}, {t.theirs - t.ours:.1f} dB" for t in losses[:LOSSES_SHOWN])
    seeds = ", ".join(map(str, sorted({t.seed for t in trials})))
    harmed = f"{sum(t.harmed for t in trials)} of {sum(t.sources for t in trials)} sources come out worse."
    return {
        "quality": table(["family", "before", "best rival", "bsscli", "worst", "count", "harmed"], rows),
        "losses": f"The seeds are {seeds}. A rival wins {len(losses)} of the {len(trials)} scenes"
        + (f", by most in: {worst}." if losses else "."),
        "quality-headline": " ".join([*means, harmed]),
    }


def main() -> None:
    parser = parser_with_corpus(__doc__, writes=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--only", default="", help="families whose name holds this text")
    parser.add_argument("--public", action="store_true", help="the rivals' public implementations, which take hours")
    given = parser.parse_args()
    jobs = [(family, seed) for family in FAMILIES if given.only in family for seed in given.seeds]
    if not (trials := list(filter(None, on_all_cores(partial(trial, given.corpus, given.public), jobs)))):
        parser.error(f"no scene could be made; the families are {', '.join(FAMILIES)}")
    publish(summary(trials), given.write)


if __name__ == "__main__":
    main()
