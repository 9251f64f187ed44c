"""What the user asked for, checked before any recording is opened."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral

from bsscli import limits
from bsscli.errors import UsageError
from bsscli.recipes import catalogue


@dataclass(frozen=True)
class Settings:
    method: str = "auto"
    sources: int | None = None  # None counts them
    domain: str = "auto"
    mic: int | str = "best"  # an index from 0 among the channels given, "best" or "all"
    seed: int = 0
    dereverb: bool = False
    residual: bool = False
    options: Mapping[str, object] = field(default_factory=dict)  # the method's, typed or as text

    def __post_init__(self) -> None:
        if not (isinstance(self.method, str) and isinstance(self.domain, str)):
            raise UsageError(f"method and domain must be names or 'auto', not {self.method!r} and {self.domain!r}")
        method = catalogue.find(self.method)
        catalogue.check_domain(method, self.domain)
        method.options(self.options)
        if self.sources is not None and not _within(self.sources, 1, limits.MAX_SOURCES):
            raise UsageError(f"the number of sources must be from 1 to {limits.MAX_SOURCES}, not {self.sources!r}")
        named = isinstance(self.mic, str) and self.mic in ("best", "all")
        if not (named or _within(self.mic, 0, limits.MAX_CHANNELS - 1)):
            raise UsageError(f"mic must be 'best', 'all' or a channel, not {self.mic!r}")
        if not _within(self.seed, 0, 2**63):
            raise UsageError(f"the seed must be a whole number of 0 or more, not {self.seed!r}")

    @property
    def undistort(self) -> bool:
        return self.method == "auto" and catalogue.find("auto").options(self.options).repair


def _within(value: object, low: int, high: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high
