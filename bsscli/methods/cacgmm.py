"""cACGMM (Ito, Araki and Nakatani 2016): masks from clustering the directions of each bin's points."""

from dataclasses import dataclass

import numpy as np

from bsscli.bss.cacgmm import cluster, random_masks
from bsscli.bss.iteration import iterate
from bsscli.bss.model import Model, Problem
from bsscli.bss.permutation import alignment, reordered
from bsscli.bss.spectral import Masked, UsualOptions, usual_stft
from bsscli.dsp.regress import whitened
from bsscli.options import tolerance_option

_ROUNDS = 10  # between looks at the tolerance


@dataclass(frozen=True)
class Options(UsualOptions):
    tolerance: float = tolerance_option(1e-3)


def separate(problem: Problem, options: Options) -> Model:
    stft = usual_stft(problem, options)
    x = stft.forward(problem.x, padded=True)
    z, masks = whitened(x)[0], random_masks(problem.rng(), problem.sources, *x.shape[1:])

    def step(i: int) -> float:
        before = masks.copy()
        masks[:] = cluster(z, masks, min(_ROUNDS, options.iterations - i * _ROUNDS))
        return float(np.abs(masks - before).mean()) / _ROUNDS

    iterate(step, -(-options.iterations // _ROUNDS), options.tolerance)
    return Masked(stft, problem.length, x, reordered(masks, alignment(masks, x, stft.hertz(problem.rate))))
