"""A room's floor plan."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bsscli.errors import UsageError

_SOURCE, _MIC, _NOISE = "#c2410c", "#1d4ed8", "#57534e"


def draw(description: dict[str, Any], folder: Path) -> None:
    """plan.png: the room from above. An array that is too small to read there gets a close-up beside it."""
    if "size" not in description:
        raise UsageError("measured responses have no floor plan; leave out --plan")
    (width, depth, height), mics = description["size"], np.array(description["mics"])
    extent = float(np.ptp(mics[:, :2], axis=0).max())
    compact = 0 < extent < max(width, depth) * len(mics) / 40 and extent < max(width, depth) / 3
    figure = Figure((6.5 + 3 * compact, float(np.clip(6 * depth / width + 1, 3.4, 8))), layout="constrained")
    panels = figure.subplots(1, 1 + compact, width_ratios=[2.4, 1][: 1 + compact], squeeze=False)[0]

    whole = panels[0]
    whole.fill([0, width, width, 0], [0, 0, depth, depth], facecolor="#f5f5f4", edgecolor="black", linewidth=2)
    _mark(whole, np.array(description["at"]), "S", "o", _SOURCE, "sources")
    _mark(whole, mics, "" if compact else "M", "^", _MIC, "microphones")
    last = dict(enumerate(description["at"], 1))
    moves = [(move, line) for key, line in (("walks", "-"), ("reseats", ":")) for move in description.get(key, [])]
    for (source, *goal), style in sorted(moves, key=lambda entry: entry[0][4]):
        whole.annotate("", goal[:2], last[source][:2], arrowprops={"arrowstyle": "->", "color": _SOURCE, "ls": style})
        last[source] = goal
    if "noise_at" in description:
        _mark(whole, np.array([description["noise_at"]]), "", "x", _NOISE, "noise")
    whole.set_title(f"{width:g} × {depth:g} × {height:g} m, T60 {description['t60']:g} s")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    if compact:
        _mark(panels[1], mics, "M", "^", _MIC, None)
        x, y = (mics.min(axis=0) + mics.max(axis=0))[:2] / 2
        half = 0.75 * extent
        panels[1].set(title="the array", xlim=(x - half, x + half), ylim=(y - half, y + half))
    for panel in panels:
        panel.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    figure.savefig(folder / "plan.png", dpi=110, bbox_inches="tight")


def _mark(panel: Any, points: Any, letter: str, marker: str, colour: str, label: str | None) -> None:
    panel.scatter(points[:, 0], points[:, 1], marker=marker, color=colour, label=label, zorder=2)
    for number, point in enumerate(points if letter else [], 1):
        panel.annotate(f"{letter}{number}", point[:2], (4, 5), textcoords="offset points", color=colour)
