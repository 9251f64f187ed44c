"""Each published method's name, purpose, limits and source. Reading this list imports nothing heavy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from math import isqrt
from types import ModuleType
from typing import Any

from bsscli import limits
from bsscli.options import parse

DOMAINS = ("stft", "time", "convolutive")
FLAT = ("stft", "time")
SPECTRAL = ("stft", "convolutive")
ROOM = ("convolutive",)


@dataclass(frozen=True)
class Limit:
    """How many sources a method can find."""

    text: str
    most: Callable[[int], int]  # from the number of channels


ANY = Limit("any number of sources", lambda n: limits.MAX_SOURCES)
DETERMINED = Limit("no more sources than channels", lambda n: n)
# Stereo covariances lie in a disc, which does not pin down three directions.
COVARIANCE = Limit("up to N(N+1)/2 sources on N channels, but 2 in stereo", lambda n: n * (n + 1) // 2 if n > 2 else n)
# For real mixing: the largest K with K(K-1)/2 <= N²(N²-1)/12.
TENSOR = Limit(
    "2 sources on 2 channels, 4 on 3, 6 on 4, 10 on 5, 15 on 6",
    lambda n: (1 + isqrt(1 + 2 * n * n * (n * n - 1) // 3)) // 2,
)
SUBSETS = Limit("up to 10 sources, or as many as channels", lambda n: max(n, 10))  # every subset of them is tried
FEW = Limit("no more sources than channels, and at most 6", lambda n: min(n, 6))


@dataclass(frozen=True)
class Method:
    name: str
    purpose: str
    domains: tuple[str, ...]  # the first that suits the recording is the default
    limit: Limit
    source: str
    package: str | None = __package__

    @property
    def module(self) -> ModuleType:
        """Holds the method's `Options` dataclass and, but for `auto`, `separate(problem, options)`."""
        return import_module(f"{self.package}.{self.name.replace('-', '_')}")

    def options(self, given: Mapping[str, object]) -> Any:
        return parse(self.module.Options, given, self.name)


_FU = "Fu, Ma, Huang and Sidiropoulos 2015"
_WANG = "Wang and Ohtsuki 2019"
PUBLISHED = (
    Method("spa", "picks the frames where one source dominates", DOMAINS, COVARIANCE, f"{_FU}, Algorithm 1"),
    Method("prospa", "SPA after suppressing cross-correlations", DOMAINS, DETERMINED, f"{_FU}, IV-C"),
    Method("volmin-ao", "smallest simplex around the covariances", DOMAINS, DETERMINED, f"{_FU}, Algorithm 2"),
    Method("volmin-sisal", "the same with outliers, for more sources", DOMAINS, COVARIANCE, f"{_FU}, V-C"),
    Method("kubss", "sparse separation in a kernel's feature space", ("stft",), SUBSETS, _WANG),
    Method("slow-features", "slowest kernel features, for smooth sources", ("time",), FEW, "Harmeling et al. 2003"),
    Method("auxiva", "independent vector analysis; the quickest for rooms", ROOM, DETERMINED, "Ono 2011"),
    Method("ilrma", "demixing with low-rank spectra", ROOM, DETERMINED, "Kitamura et al. 2016"),
    Method("fastmnmf2", "full-rank sources with low-rank spectra", ROOM, ANY, "Sekiguchi et al. 2020"),
    Method("cacgmm", "masks from clustering directions", ROOM, ANY, "Ito, Araki and Nakatani 2016"),
    Method("cluster", "clusters the rank-one frames", DOMAINS, ANY, f"{_FU}, III"),
    Method("ffdiag", "joint diagonalisation", DOMAINS, DETERMINED, "Ziehe et al. 2004"),
    Method("bgwedge", "weighted joint diagonalisation", DOMAINS, DETERMINED, "Tichavský and Yeredor 2009"),
    Method("fastica", "most non-Gaussian outputs", ("time", *SPECTRAL), DETERMINED, "Hyvärinen 1999"),
    Method("parafac-sd", "tensor decomposition", DOMAINS, TENSOR, "De Lathauwer and Castaing 2008"),
    Method("tifrom", "zones where channel ratios are steady", ("stft",), ANY, "Abrard and Deville 2005"),
    Method("tifcor", "zones where channels are correlated", ("stft",), ANY, "Deville and Puigt 2007"),
    Method("tf-ubss", "one source at each time-frequency point", SPECTRAL, ANY, "Aïssa-El-Bey et al. 2007"),
    Method("sparse-ubss", "sparse coding, then a few sources at each point", ("stft",), SUBSETS, "Zhen et al. 2017"),
    Method("ucbss", "posterior means under a super-Gaussian prior", SPECTRAL, SUBSETS, "Cho and Yoo 2015"),
)
