"""Settle whatever the user left open: the domain, the number of sources and the recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bsscli.analysis.recording import Analysis
from bsscli.arrays import Array
from bsscli.bss.mixing_kind import Evidence
from bsscli.bss.model import Notes
from bsscli.methods import registry
from bsscli.options import fft_size_option, hop_option, iterations_option, option, tolerance_option
from bsscli.recipes import catalogue

_OVERLAP = 0.3  # the share of the time from which long linear filters may repay their cost


@dataclass(frozen=True)
class Options:
    repair: bool = option(True, "undo clipping, saturation and one-sided distortion where they are found")
    learned: bool = option(True, "apply the learned post-filter to speech that is in doubt")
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
    guided: bool  # whether the method takes the seats and turns of the analysis
    learned: bool  # whether the learned post-filter may run
    notes: Notes = field(default_factory=Notes)
    mixing: Array | None = None  # (channel, source), where the model is instantaneous

    def settled_by(self, notes: Notes, mixing: Array | None) -> "Choice":
        """With the options that the method found for itself fixed, for later clips of the recording."""
        found = {name: value for name, value in notes.options.items() if hasattr(self.options, name)}
        options = self.options if self.guided else replace(self.options, **found)
        return replace(self, options=options, notes=notes, mixing=mixing)


def domain_for(name: str, domain: str, mixing: Evidence) -> str:
    domains = catalogue.find(name).domains
    if domain != "auto":
        return domain
    return "convolutive" if not mixing.instantaneous and "convolutive" in domains else domains[0]


def is_guided(name: str, domain: str, mixing: Evidence) -> bool:
    """Whether the method takes the seats and turns of the analysis."""
    return (name == "auto" or name.startswith("room-")) and domain_for(name, domain, mixing) == "convolutive"


def choose(analysis: Analysis, name: str, domain: str, options: Mapping[str, object]) -> Choice:
    """The choice, given what the user fixed."""
    method, channels, (least, most) = catalogue.find(name), analysis.channels, analysis.bounds
    guided, why, warnings = is_guided(name, domain, analysis.mixing) and channels > 1, [analysis.mixing.why], []
    domain, sources = domain_for(name, domain, analysis.mixing), max(analysis.sources, least)
    if analysis.counted:
        why.append(f"Sound comes from {analysis.sources} place{'s' * (analysis.sources > 1)}.")
    if analysis.sittings or (guided and not analysis.points):
        why.append("The recording is long, so it was separated piece by piece.")
    learned = name == "auto" and guided and not analysis.instruments and method.options(options).learned
    if name == "auto":
        method, options = _recipe(analysis, domain, method.options(options), why)
    elif not guided:
        sources = min(sources, most)
        if least <= (able := method.limit.most(channels)) < sources:
            warnings.append(
                f"{sources} sources were counted, but {name} finds at most {able} here; auto finds them all"
            )
            sources = able
    catalogue.check_size(catalogue.find(name), channels, least if guided else sources, domain)
    warnings += analysis.warnings if guided or analysis.sittings else []
    return Choice(
        method, domain, sources, method.options(options), why, warnings, analysis.mixing.instantaneous, guided, learned
    )


def _recipe(
    analysis: Analysis, domain: str, given: Options, why: list[str]
) -> tuple[registry.Method, Mapping[str, object]]:
    """The method that `auto` stands for, and its options."""
    options = {key: value for key, value in vars(given).items() if key not in ("repair", "learned")}
    if domain != "convolutive":
        return catalogue.find("likelihood"), {**options, "unbend": given.repair, "reverb": analysis.mixing.panned}
    if analysis.instruments:
        why.append("Each instrument has a close microphone, from which only the others' bleed is taken.")
        return catalogue.find("room-bleed"), options
    if 1 < analysis.sources <= analysis.channels and analysis.overlap > _OVERLAP:
        why.append(f"Sources overlap {analysis.overlap:.0%} of the time, and there are channels enough to cancel each.")
        return catalogue.find("room-demix"), options
    why.append("Each source is taken point by point, within its turns.")
    return catalogue.find("room-wiener"), options
