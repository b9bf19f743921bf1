"""Preconditioned conjugate gradients, on arrays of any shape and in their own precision.

The method is that of Hestenes and Stiefel (J. Res. National Bureau of Standards 49, 1952).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array

LinearMap = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class LinearSolution:
    """An approximate solution, and whether it met the tolerance before the steps ran out."""

    estimate: Array
    converged: bool


def conjugate_gradients(
    matrix: LinearMap,
    target: Array,
    *,
    steps: int,
    start: Array | None = None,
    precondition: LinearMap = np.copy,
    tolerance: float = 1e-6,
) -> LinearSolution:
    """Solve matrix(u) = target, until the preconditioned residual is `tolerance` times the first one."""
    solution = np.zeros_like(target) if start is None else start.copy()
    residual = target.copy() if start is None else target - matrix(start)
    direction = precondition(residual)
    size = first = _inner(residual, direction)
    for _ in range(steps):
        if size <= tolerance**2 * first:
            break
        image = matrix(direction)
        if (curvature := _inner(direction, image)) <= 0:
            break
        solution += size / curvature * direction
        residual -= size / curvature * image
        scaled = precondition(residual)
        previous, size = size, _inner(residual, scaled)
        direction *= size / previous
        direction += scaled
    return LinearSolution(solution, size <= tolerance**2 * first)


def _inner(first: Array, second: Array) -> float:
    return float(np.vdot(first, second).real)
