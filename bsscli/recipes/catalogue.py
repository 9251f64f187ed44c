"""Every name that `--method` takes: the default's recipes, then the published methods. It imports nothing heavy."""

from bsscli.errors import InputError, UsageError, suggestion
from bsscli.methods.registry import ANY, DETERMINED, DOMAINS, FLAT, PUBLISHED, ROOM, Method

_OURS = "this project; see docs/methods.md"
_RECIPES = (
    ("auto", "picks a recipe and its settings from the recording", DOMAINS, ANY),
    ("likelihood", "auto's recipe for panned or otherwise instantaneous mixes", FLAT, ANY),
    ("room-demix", "auto's recipe for talkers who overlap in a quiet room", ROOM, DETERMINED),
    ("room-wiener", "auto's recipe for turns, noise, movement or few microphones", ROOM, ANY),
    ("room-bleed", "auto's recipe for instruments with a close microphone each", ROOM, DETERMINED),
)
METHODS = {
    method.name: method
    for method in (
        *(Method(name, purpose, domains, limit, _OURS, __package__) for name, purpose, domains, limit in _RECIPES),
        *PUBLISHED,
    )
}


def find(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"there is no method {name!r}; {suggestion(name, list(METHODS))}")
    return METHODS[name]


def check_domain(method: Method, domain: str) -> None:
    if domain not in ("auto", *DOMAINS):
        raise UsageError(f"there is no domain {domain!r}; {suggestion(domain, ['auto', *DOMAINS])}")
    if domain not in ("auto", *method.domains):
        raise UsageError(f"{method.name} works in the {' or '.join(method.domains)} domain; for {domain}, use auto")


def check_size(method: Method, channels: int, sources: int, domain: str) -> None:
    if sources > method.limit.most(channels):
        able = [m.name for m in METHODS.values() if domain in m.domains and sources <= m.limit.most(channels)]
        raise InputError(
            f"{method.name} cannot find {sources} sources in {channels} channels ({method.limit.text}); "
            f"use {' or '.join(able[:2])}"
        )
