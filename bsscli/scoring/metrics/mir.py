"""BSS Eval by mir_eval itself, for a second opinion."""

import warnings

import numpy as np

from bsscli.arrays import Array
from bsscli.errors import InputError
from bsscli.scoring.metrics.measures import CEILING_DB

FILTER_LENGTH = 512  # it has no other
_MAX_SIGNALS = 16  # it holds the whole Gram matrix of the references' channels,
_MAX_SAMPLES = 1 << 26  # and several spectra of all their samples


def check_size(signals: int, length: int) -> None:
    if signals > _MAX_SIGNALS or signals * length > _MAX_SAMPLES:
        raise InputError("this would take mir_eval many gigabytes of memory; use the default engine")


def mir_eval(references: Array, estimates: Array) -> dict[str, Array]:
    """Estimate k against reference k, both (source, channel, sample) and none silent."""
    from mir_eval import separation

    with warnings.catch_warnings(), np.errstate(divide="ignore"):
        warnings.simplefilter("ignore", FutureWarning)  # that the module is to be removed
        try:
            if references.shape[1] == 1:
                names, figures = "sdr sir sar", separation.bss_eval_sources(references[:, 0], estimates[:, 0], False)
            else:
                names, figures = "sdr isr sir sar", separation.bss_eval_images(references.mT, estimates.mT, False)
        except (ValueError, AttributeError) as error:  # under numpy 2, its handler for a singular matrix is broken
            raise InputError("mir_eval cannot score these references; use the default engine") from error
    return {name: np.clip(row, -CEILING_DB, CEILING_DB) for name, row in zip(names.split(), figures, strict=False)}
