"""Scenes with what bsscli made of them, from which the post-filter and the confidence learn."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bsscli
from bsscli.arrays import Array
from training.material import RATE, Material
from training.scenes import drawn, made

_VARIED, _SCENES = 1800, 2500
_FIRST = 100_000  # the analysis learns from the scenes before this one
_HARD = {"sources": 2, "turns": False}
# kind, its odds, the range of its seconds, the odds that a source is an instrument, and what else is fixed
_Menu = list[tuple[str, int, tuple[float, float], float, dict[str, Any]]]
_MENU: _Menu = [
    ("alone", 12, (5, 10), 0, {"snr": (-2, 15)}),
    ("alone", 3, (4, 12), 0.15, {"snr": (15, 50)}),
    ("cafe", 18, (6, 11), 0, {}),
    ("together", 8, (5, 10), 0, {}),
    ("together", 8, (6, 10), 0, _HARD | {"sway": (0.03, 0.08), "snr": (20, 40)}),
    ("together", 6, (2.5, 4), 0, _HARD),
    ("together", 5, (6, 10), 0, _HARD | {"hiss": (5, 20)}),
    ("together", 3, (5, 8), 0.7, {}),
    ("textbook", 3, (5, 8), 0, {}),
    ("walk", 9, (6, 11), 0, {}),
    ("meeting", 9, (12, 22), 0, {"reseat": False}),
    ("podcast", 3, (8, 14), 0, {}),
    ("band", 4, (5, 8), 0.9, {"sources": (2, 4)}),
    ("panned", 5, (4, 8), 0.7, {}),
    ("flat", 4, (4, 8), 0.2, {}),
]
_EASIER: _Menu = [  # after those, so that the confidence also knows success
    ("alone", 5, (5, 16), 0.05, {"snr": (18, 50), "sway": (0.01, 0.09)}),
    ("alone", 1, (5, 12), 0, {"snr": (0, 12)}),
    ("meeting", 3, (14, 26), 0, {"reseat": False, "snr": (15, 35), "sources": (2, 4), "channels": (2, 4)}),
    ("podcast", 2, (10, 20), 0, {}),
    ("band", 4, (5, 8), 0.95, {"sources": (3, 4)}),
    ("panned", 4, (5, 8), 0.9, {}),
    ("textbook", 2, (4, 9), 0, {"sources": 2, "channels": 2, "t60": (0.3, 0.9), "snr": (20, 40)}),
]
_MACHINES = 0.2  # the share of scenes of one talker whose noise is a recorded one
_OTHER_METHOD, _OTHER_COUNT = 0.1, 0.1  # shares of scenes that are separated less well on purpose
_METHODS = ("auxiva", "auxiva", "ilrma", "fastmnmf2", "cacgmm", "fastica")


class Result(NamedTuple):
    """Signals are in float16, at a level of about 1."""

    x: Array  # (channel, sample)
    mics: Array  # (mic,): the channels at which some track is heard
    at: Array  # (track,): its place among those
    images: Array  # (track, mic, sample)
    references: Array  # (source, mic, sample)
    is_speech: list[bool]  # (source,)
    method: str
    domain: str


def result(material: Material, unseen: bool, number: int) -> Result:
    menu, number = _MENU if number < _VARIED else _EASIER, _FIRST + number
    rng, odds = np.random.default_rng([number, 2]), np.array([row[1] for row in menu])
    kind, _, seconds, music, fixed = menu[rng.choice(len(menu), p=odds / odds.sum())]
    fixed = fixed | {"duration": round(rng.uniform(*seconds), 1)}
    if kind == "alone" and rng.random() < _MACHINES:
        fixed |= {"noise": [rng.choice(sorted(material.noise.iterdir()))]}
    scene, is_speech = drawn(material, number, kind, music, unseen, **fixed)
    method, count = "auto", len(is_speech) if rng.random() < 0.6 else None
    if (chance := rng.random() if menu is _MENU else 1) < _OTHER_METHOD:
        method, count = str(rng.choice(_METHODS)), int(rng.integers(1, min(len(is_speech), len(scene.mixture)) + 1))
    elif chance < _OTHER_METHOD + _OTHER_COUNT:
        count = max(len(is_speech) + int(rng.choice([-1, 1])), 1)
    apart = kind in ("podcast", "band", "panned", "flat")
    found = bsscli.separate(scene.mixture, RATE, method, count, mic="all" if apart else 0, **_unlearned(method))
    mics, at = np.unique([source["mic"] - 1 for source in found.report["sources"]], return_inverse=True)
    signals = scene.mixture, found.sources[:, mics] if apart else found.sources[:, None], scene.references[:, mics]
    x, images, references = (np.asarray(part / scene.mixture.std(), np.float16) for part in signals)
    return Result(x, mics, at, images, references, is_speech, found.report["method"], found.report["domain"])


def results(material: Material, work: Path, share: float) -> list[Result]:
    return made(partial(result, material, False), round(share * _SCENES), work / "results")


def _unlearned(method: str) -> dict[str, Any]:
    return {"learned": False} if method == "auto" else {}
