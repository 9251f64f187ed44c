"""L-BFGS within a box. SciPy's takes longer to import than a whole separation, and clean recordings get here too."""

from collections.abc import Callable

import numpy as np

from bsscli.arrays import TINY, Array

_MEMORY = 10  # steps
_ARMIJO = 1e-4  # the share of the promised fall that a step must bring
_SETTLED = 1e-6  # a promised fall below this ends the search


def minimise(cost: Callable[[Array], tuple[float, Array]], x: Array, limit: Array, calls: int) -> Array:
    """From `x`, with |x| <= `limit`. `cost` gives a value and its gradient."""
    (value, gradient), history, size = cost(x), list[tuple[Array, Array]](), 1.0
    for _ in range(calls):
        free = (np.abs(x) < limit) | (x * gradient > 0)
        direction = -_newton(gradient * free, history) * free
        if -gradient @ direction < _SETTLED:
            break
        trial = np.clip(x + size * direction, -limit, limit)
        lower, slope = cost(trial)
        if not lower <= value + _ARMIJO * gradient @ (trial - x):
            size /= 3
            continue
        if (trial - x) @ (slope - gradient) > TINY:
            history = [*history[1 - _MEMORY :], (trial - x, slope - gradient)]
        x, value, gradient, size = trial, lower, slope, 1.0
    return x


def _newton(gradient: Array, history: list[tuple[Array, Array]]) -> Array:
    """The gradient times the inverse Hessian, by the two-loop recursion over (step, change of gradient)."""
    if not history:
        return np.asarray(gradient / (np.linalg.norm(gradient) + TINY))
    q, alphas = gradient.copy(), []
    for s, y in reversed(history):
        alphas.append(s @ q / (s @ y))
        q -= alphas[-1] * y
    s, y = history[-1]
    q *= s @ y / (y @ y)
    for (s, y), alpha in zip(history, reversed(alphas), strict=True):
        q += (alpha - y @ q / (s @ y)) * s
    return q
