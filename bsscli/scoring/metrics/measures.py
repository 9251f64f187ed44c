"""Measures that allow an estimate only a gain, and the pairing of estimates with references.

The functions of signals take (source, sample) arrays, remove means, and pair the rows themselves.
"""

import numpy as np

from bsscli.arrays import Array, unit
from bsscli.errors import InputError

CEILING_DB = 100.0  # every figure lies within ± this: beyond it, energies differ only by rounding
_LEAST = 10 ** (-CEILING_DB / 10)


def ratio_db(wanted: Array | float, unwanted: Array | float) -> Array:
    """wanted / unwanted in dB, within ±CEILING_DB. Without anything wanted, that is the floor."""
    wanted = np.maximum(wanted, 0)
    ratio = wanted / np.maximum(unwanted, wanted * _LEAST + np.finfo(float).tiny)
    figures: Array = 10 * np.log10(np.maximum(ratio, _LEAST))
    return figures


def best_pairing(table: Array) -> Array:
    """The column for each row of `table` that makes the sum largest, and -1 for rows that are left over."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(table, maximize=True)
    pairing = np.full(len(table), -1)
    pairing[rows] = columns
    return pairing


def si_sdr_of(correlation: Array) -> Array:
    """The scale-invariant SDR that a correlation coefficient ρ amounts to: ρ² / (1 - ρ²)."""
    return ratio_db(correlation**2, 1 - correlation**2)


def si_sdr(references: Array, estimates: Array) -> Array:
    """Scale-invariant SDR in dB for each reference (Le Roux et al., 2019)."""
    return si_sdr_of(pcc(references, estimates))


def pcc(references: Array, estimates: Array) -> Array:
    """The size of Pearson's correlation for each reference (Wang and Ohtsuki, eq. 28), paired for the best SI-SDR."""
    table = _correlations(references, estimates)
    return _paired(table, si_sdr_of(table))


def nmse(references: Array, estimates: Array) -> float:
    """The mean share of a reference that its best-scaled estimate misses, in dB (Wang and Ohtsuki, eq. 29)."""
    explained = _correlations(references, estimates) ** 2
    return float(ratio_db(np.mean(1 - _paired(explained, explained)), 1))


def mixing_error(true: Array, estimated: Array) -> float:
    """The mean squared distance of unit columns in dB, whatever their order and sign or phase (Fu et al., eq. 29).

    Both are (channel, source). A true column without an estimate counts as one at right angles.
    """
    if len(true) != len(estimated):
        raise InputError(f"the mixing matrices have {len(true)} and {len(estimated)} rows")
    first, second = (unit(np.asarray(matrix, complex)) for matrix in (true, estimated))
    cosines = np.abs(first.conj().T @ second)
    return float(ratio_db(np.mean(2 - 2 * _paired(cosines, cosines)), 1))


def _correlations(references: Array, estimates: Array) -> Array:
    """|ρ| of each reference with each estimate, (reference, estimate)."""
    first, second = (np.atleast_2d(np.asarray(x, float)) for x in (references, estimates))
    if first.shape[1] != second.shape[1]:
        raise InputError(f"the references have {first.shape[1]} samples and the estimates {second.shape[1]}")
    first, second = (unit(x - x.mean(axis=1, keepdims=True), axis=1) for x in (first, second))
    table: Array = np.abs(first @ second.T)
    return table


def _paired(table: Array, merit: Array) -> Array:
    """Each row's entry under the pairing of greatest merit; 0 for a row that is left over."""
    pairing = best_pairing(merit)
    return np.where(pairing >= 0, table[np.arange(len(table)), pairing], 0.0)
