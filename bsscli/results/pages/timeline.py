"""The page of one recording: its tracks on one time axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bsscli.dsp.signal import Picked, Signal, Window
from bsscli.kernels.threads import each
from bsscli.results.pages import activity, pictures
from bsscli.results.pages.players import addresses
from bsscli.results.pages.render import data_url, render

_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


@dataclass(frozen=True)
class Lane:
    name: str
    signal: Signal
    channels: Sequence[int]  # those to show, one or two; a signal of one channel has no choice
    path: Path | None  # a file that holds just this
    role: str  # "mixture", "source" or "reference"
    facts: list[str] = field(default_factory=list)
    scores: dict[str, Any] = field(default_factory=dict)
    curve: Sequence[tuple[float, float | None]] = ()  # SDR at moments, in seconds
    confidence: float | None = None
    doubt: str | None = None


def write_timeline(
    path: Path, lanes: Sequence[Lane], stand_in: Callable[[int], str], rttm: Path, **values: object
) -> None:
    """Write the page. Long lanes without a file get an MP3 beside it, which `stand_in` names by their index."""
    rate, length = lanes[0].signal.rate, lanes[0].signal.length
    seconds = length / rate
    signals = [
        Window(Picked(lane.signal, lane.channels) if lane.signal.channels > 1 else lane.signal, 0, length)
        for lane in lanes
    ]
    powers = [pictures.spectrogram(signal) for signal in signals]
    loudest = max(float(np.quantile(power, 0.9995)) for power in powers)
    sources = [index for index, lane in enumerate(lanes) if lane.role == "source"]
    found = activity.turns_of([lanes[n].name for n in sources], [signals[n] for n in sources], rttm)
    turns = dict(zip(sources, found, strict=True))
    numbers = np.cumsum([lane.role != "reference" for lane in lanes]) - (lanes[0].role == "mixture")
    images = each(lambda power: data_url("image/png", pictures.png(power, loudest)), powers)
    shown = [
        vars(lane)
        | {
            "number": int(numbers[n]),  # its key and its colour: 0 for the mixture; a reference has its estimate's
            "picture": images[n],
            "addresses": addresses(signals[n], lane.path, path.with_name(stand_in(n))),
            "bars": activity.bars(turns.get(n, []), seconds),
            "active_seconds": activity.active_seconds(turns.get(n, []), seconds),
            "curve": _curve(lane.curve, seconds),
        }
        for n, lane in enumerate(lanes)
    ]
    step = next((step for step in _TICK_SECONDS if seconds / step <= 10), seconds / 10)
    axes = {"times": np.arange(0, seconds * 0.96, step).tolist(), "pitches": pictures.ticks(rate)}
    scales = {"seconds": seconds, "columns": pictures.COLUMNS, "range_db": pictures.RANGE_DB}
    render("tracks.html", path, lanes=shown, **scales, **axes, **values)


def _curve(points: Sequence[tuple[float, float | None]], seconds: float) -> dict[str, Any] | None:
    """Bars from 0 to 100 across and down. Windows that share a bar show their worst."""
    worst: dict[int, float] = {}
    count = min(len(points), 200)
    for index, (_, figure) in enumerate(points):
        if figure is not None:
            bar = index * count // len(points)
            worst[bar] = min(worst.get(bar, figure), figure)
    if not worst:
        return None
    low, high = min(0, *worst.values()), max(0, *worst.values())
    step = (points[-1][0] - points[0][0]) / (len(points) - 1) if points[1:] else seconds
    width, left = step * len(points) / count / seconds * 100, (points[0][0] - step / 2) / seconds * 100
    scale = 100 / (high - low or 1)
    bars = [(left + bar * width, (high - max(dB, 0)) * scale, width, abs(dB) * scale, dB) for bar, dB in worst.items()]
    return {"bars": bars, "least": min(worst.values()), "most": max(worst.values())}


def outermost(channels: Sequence[int]) -> list[int]:
    """Of the microphones in use, the two that stand for the mixture."""
    return sorted({min(channels), max(channels)})
