"""ILRMA (Kitamura et al. 2016): demixing in every bin, with each source's spectrogram of low non-negative rank."""

from dataclasses import dataclass

from bsscli.bss.demix import at_channels, turning
from bsscli.bss.iteration import iterate
from bsscli.bss.model import Model, Problem
from bsscli.bss.nmf import IDENTITY, LowRank
from bsscli.bss.spectral import Demixed, UsualOptions, usual_stft
from bsscli.dsp.regress import whitened
from bsscli.options import option


@dataclass(frozen=True)
class Options(UsualOptions):
    rank: int = option(2, "spectral patterns of each source", low=1, high=64)


def separate(problem: Problem, options: Options) -> Model:
    stft = usual_stft(problem, options)
    z, colour = whitened(stft.forward(problem.x, padded=True))
    fit = LowRank.start(z, problem.sources, options.rank, IDENTITY, problem.rng())
    fit.step(demix=False, keep=False)

    def step(i: int) -> None:
        fit.step(demix=True, keep=options.tolerance > 0 or i == options.iterations - 1)

    iterate(turning(step, fit.mixing, options.tolerance), options.iterations, options.tolerance)
    return Demixed(stft, problem.length, fit.outputs, at_channels(colour, fit.mixing))
