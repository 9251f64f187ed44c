"""The lasso by homotopy (Osborne, Presnell and Turlach 2000), for a batch of small problems."""

import numpy as np

from bsscli.arrays import Array

_RIDGE = 1e-12  # keeps nearly parallel atoms solvable
_AT_REST = 1e-9  # so a copy of an active atom never joins


def lasso(atoms: Array, targets: Array, penalty: float) -> Array:
    """The codes c (problem, atom) that minimise |target - c @ atoms|² / 2 + penalty |c|₁.

    `atoms` is (problem, atom, dimension), and `targets` is (problem, dimension). The solution is piecewise linear in
    the penalty. Each step lowers that from where c = 0 until an atom joins or leaves, or the goal is reached.
    """
    eye = np.eye(atoms.shape[1])
    gram, matches = atoms @ atoms.mT + _RIDGE * eye, np.einsum("pad,pd->pa", atoms, targets)
    codes, level = np.zeros_like(matches), np.abs(matches).max(axis=1)
    active = eye[np.abs(matches).argmax(axis=1)] > 0
    for _ in range(4 * len(eye)):
        (going,) = np.nonzero(level > penalty * (1 + 1e-9))
        if not len(going):
            break
        on, now = active[going], level[going, None]
        left = matches[going] - np.einsum("pab,pb->pa", gram[going], codes[going])  # correlation with the residual
        system = np.where(on[:, :, None] & on[:, None], gram[going], eye)
        direction = np.linalg.solve(system, (np.sign(left) * on)[..., None])[..., 0]
        rate = np.einsum("pab,pb->pa", gram[going], direction)
        joins = np.minimum(_time(now - left, 1 - rate), _time(now + left, 1 + rate))
        events = np.where(on, _time(np.abs(codes[going]), -np.sign(left) * direction), joins)
        step = np.minimum(events.min(axis=1), level[going] - penalty)
        active[going] ^= (eye[events.argmin(axis=1)] > 0) & (events <= step[:, None])
        codes[going] = (codes[going] + step[:, None] * direction) * active[going]
        level[going] -= step
    return np.asarray(codes)


def _time(gap: Array, speed: Array) -> Array:
    """How long until a gap closes."""
    return np.where(speed > _AT_REST, np.maximum(gap, 0) / np.maximum(speed, _AT_REST), np.inf)
