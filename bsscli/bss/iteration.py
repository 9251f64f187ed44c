"""Iterating until a step changes little."""

from collections.abc import Callable, Sequence

import numpy as np

from bsscli.arrays import Array


def iterate(step: Callable[[int], float], iterations: int, tolerance: float) -> None:
    """Call `step(i)` until the change that it returns is below `tolerance`."""
    for i in range(iterations):
        if step(i) < tolerance:
            break


def converge(
    step: Callable[..., Sequence[Array]],
    state: Sequence[Array],
    data: Sequence[Array],
    iterations: int,
    tolerance: float,
) -> Array:
    """Repeat `*state, change = step(*state, *data)`, and return the last `state[0]`, which is a matrix (..., n, m).

    Every array starts with the same batch axes, which `step` sees as one. A problem leaves the batch once its
    change is below `tolerance`, so its result does not depend on the others.
    """
    batch = state[0].shape[:-2]
    state, data = ([a.reshape(-1, *a.shape[len(batch) :]) for a in arrays] for arrays in (state, data))
    result, active = state[0].copy(), np.arange(len(state[0]))

    def advance(i: int) -> float:
        nonlocal state, data, active
        *state, change = step(*state, *data)
        result[active] = state[0]
        if not (going := change >= tolerance).all():
            active, state, data = active[going], [a[going] for a in state], [a[going] for a in data]
        return float(change[going].max(initial=-1))

    iterate(advance, iterations, tolerance)
    return result.reshape(*batch, *result.shape[1:])
