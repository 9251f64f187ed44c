"""The kinds of scene that can be drawn, each as the odds of its settings. The command line imports this at start."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Span:
    low: float
    high: float
    odds: float = 1  # that the setting is there at all


@dataclass(frozen=True)
class Kind:
    layout: str  # "array"; "close": channel k is the microphone of source k; or without a room, "pan" or "matrix"
    odds: dict[str, Any]  # for each setting a Span, a dict of its values' weights, or its one value


SHAPES = ("linear", "circular", "spaced")
BACKGROUNDS = ("steady", "fan", "babble", "white", "none")

_ROOM = {
    "t60": Span(0.15, 0.8),
    "spread": Span(1, 5),
    "sway": Span(0.01, 0.06, 0.6),
    "margin": Span(0.1, 1, 0.5),
    "background": {"steady": 6, "fan": 2, "babble": 1, "none": 1},
    "snr": Span(10, 40),
    "hiss": Span(25, 60),
    "mismatch": Span(0.3, 2.5),
    "shadow": Span(0, 12, 0.5),
    "overlap": Span(0.15, 0.85),
    "turns": False,
}
_ARRAY = _ROOM | {
    "channels": {2: 6, 3: 2, 4: 6, 5: 1, 6: 2, 7: 1, 8: 2},
    "shape": {"linear": 4, "circular": 5, "spaced": 1},
    "width": Span(0.03, 0.3),
    "distance": Span(0.6, 2.8),
    "in_line": 0.12,
    "handheld": Span(0.005, 0.04, 0.07),
}
_CLOSE = _ROOM | {"snr": Span(25, 50), "hiss": Span(40, 70), "mismatch": Span(1, 4), "shadow": Span(0, 15, 0.7)}

KINDS = {
    "meeting": Kind("array", _ARRAY | {"sources": Span(2, 6), "turns": True, "reseat": {True: 1, False: 15}}),
    "podcast": Kind(
        "close",
        _CLOSE
        | {"sources": Span(2, 4), "turns": True, "t60": Span(0.15, 0.6), "distance": Span(0.1, 0.4)}
        | {"sway": Span(0.01, 0.06), "width": Span(0.9, 2)},
    ),
    "alone": Kind(
        "array",
        _ARRAY
        | {"sources": 1, "turns": {True: 1, False: 1}, "distance": Span(0.4, 2.5), "snr": Span(0, 30)}
        | {"background": {"steady": 6, "fan": 2, "babble": 1, "white": 1}, "handheld": Span(0.005, 0.04, 0.2)},
    ),
    "together": Kind("array", _ARRAY | {"sources": {2: 4, 3: 2, 4: 1}}),
    "cafe": Kind(
        "array",
        _ARRAY
        | {"sources": {1: 2, 2: 2, 3: 1}, "turns": {True: 1, False: 2}, "background": "babble", "snr": Span(0, 15)}
        | {"distance": Span(0.5, 1.6), "t60": Span(0.3, 0.9)},
    ),
    "walk": Kind("array", _ARRAY | {"sources": {1: 1, 2: 3, 3: 1}, "turns": {True: 1, False: 2}, "walk": Span(1, 4)}),
    "band": Kind(
        "close",
        _CLOSE
        | {"sources": Span(2, 6), "spread": Span(2, 7), "distance": Span(0.05, 0.45), "width": Span(1.5, 3.2)}
        | {"sway": Span(0.005, 0.02, 0.2), "background": {"steady": 1, "none": 1}, "snr": Span(40, 60), "margin": None},
    ),
    "panned": Kind(
        "pan",
        {"sources": Span(2, 4), "spread": Span(0, 7), "width": Span(0.35, 1), "snr": Span(50, 90)}
        | {"reverb": Span(-25, -8, 0.5), "t60": Span(0.5, 2)},
    ),
    "flat": Kind("matrix", {"sources": Span(2, 5), "channels": Span(2, 6), "spread": 0, "snr": Span(20, 60)}),
    "textbook": Kind(
        "array",
        {"sources": Span(2, 3), "channels": Span(2, 4), "shape": "circular", "width": Span(0.05, 0.2), "spread": 0}
        | {"distance": Span(1, 1.8), "t60": Span(0.15, 0.6), "background": "white", "snr": Span(30, 60), "arc": 110},
    ),
}
