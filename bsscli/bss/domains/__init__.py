"""Turn an estimator into a separator. The three domains differ only in which samples make one problem.

- time: the recording's real samples, with one real mixing matrix.
- stft: all time-frequency points together, with one real mixing matrix.
- convolutive: each frequency bin alone, with a complex mixing matrix. Bins are the estimator's batch axis,
  and their sources are then put in one order and projected back.
"""

from bsscli.bss.domains.domain import Domain, SpectralOptions
from bsscli.bss.domains.estimators import CovarianceOptions, from_covariances, from_points, from_samples
from bsscli.bss.domains.zones import ZoneOptions, from_zones

__all__ = [
    "CovarianceOptions",
    "Domain",
    "SpectralOptions",
    "ZoneOptions",
    "from_covariances",
    "from_points",
    "from_samples",
    "from_zones",
]
