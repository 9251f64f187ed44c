"""Settle whatever the user left open: the domain, the number of sources and the recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bsscli.analysis.recording import Analysis
from bsscli.arrays import Array
from bsscli.bss.model import Model, Notes
from bsscli.methods import registry
from bsscli.options import fft_size_option, hop_option, iterations_option, option, tolerance_option
from bsscli.recipes import catalogue


@dataclass(frozen=True)
class Options:
    repair: bool = option(True, "undo clipping, saturation and one-sided distortion where they are found")
    iterations: int | None = iterations_option(None)
    tolerance: float | None = tolerance_option(None)
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()


@dataclass(frozen=True)
class Choice:
    method: registry.Method
    domain: str
    sources: int
    options: Any
    why: list[str]
    warnings: list[str]
    instantaneous: bool  # whether the recording is, whatever the method assumes
    notes: Notes = field(default_factory=Notes)
    mixing: Array | None = None  # (channel, source), where the model is instantaneous

    def settled_by(self, model: Model) -> "Choice":
        """With the options that the method found for itself fixed, for later clips of the recording."""
        found = {name: value for name, value in model.notes.options.items() if hasattr(self.options, name)}
        return replace(self, options=replace(self.options, **found), notes=model.notes, mixing=model.mixing)


def choose(analysis: Analysis, name: str, domain: str, options: Mapping[str, object]) -> Choice:
    """The choice, given what the user fixed."""
    method, sources, channels, why, warnings = catalogue.find(name), analysis.sources, analysis.channels, [], []
    if domain == "auto" and len(method.domains) == 1:
        domain = method.domains[0]
    instantaneous = domain != "convolutive"
    if channels == 1 or domain == "auto" or analysis.counted:
        instantaneous = analysis.mixing.instantaneous
        why.append(analysis.mixing.why)
    if domain == "auto":
        domain = "convolutive" if not instantaneous and "convolutive" in method.domains else method.domains[0]
    if analysis.counted:
        why.append(f"Sound comes from {sources} direction{'s' * (sources > 1)}.")
        if sources > (most := method.limit.most(channels)):
            warnings.append(
                f"{sources} sources were counted, but {name} finds at most {most} here; auto finds them all"
            )
            sources = most
    if name == "auto":
        method, options = _recipe(domain, sources <= channels, method.options(options).repair, options, why)
    catalogue.check_size(method, channels, sources, domain)
    return Choice(method, domain, sources, method.options(options), why, warnings, instantaneous)


def _recipe(
    domain: str, determined: bool, repair: bool, given: Mapping[str, object], why: list[str]
) -> tuple[registry.Method, Mapping[str, object]]:
    """The method that `auto` stands for, and its options."""
    options = {key: value for key, value in given.items() if key != "repair"}
    if domain != "convolutive":
        return catalogue.find("likelihood"), {**options, "unbend": repair}
    if determined:
        why.append("There are channels enough to cancel each source from the others.")
        return catalogue.find("room-demix"), options
    why.append("There are more sources than channels, so they are told apart point by point.")
    return catalogue.find("room-wiener"), options
