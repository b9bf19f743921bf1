"""The arrays that flow through a network, and cheap noise for them."""

import math

import numpy as np

from sparsecli.core.arrays import Array

Shape = tuple[int, ...]

# Spare draws in a pool. More makes two slices overlap less often, and takes longer to draw.
POOL_SPARE = 1 << 18


def rows_last(rows: Array) -> Array:
    """[row, ...] as [..., row]."""
    return rows.T if rows.ndim == 2 else np.ascontiguousarray(np.moveaxis(rows, 0, -1))


def root_mean_square(values: Array) -> float:
    """The RMS of all entries; 1 if they are all zero, so that it can serve as a unit."""
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64)))) or 1.0


def sigmoid(values: Array) -> Array:
    """1/(1 + exp(−x)), without overflow."""
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * values)
    return result


class NoiseSource:
    """Random arrays cut from a pool at random places. Fresh draws would cost more than the layers do."""

    def __init__(self, *seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self._pools: dict[str, Array] = {}

    def draw(self, law: str, shape: Shape) -> Array:
        """A read-only sample of the standard `normal`, `logistic` or `gumbel` law."""
        size = math.prod(shape)
        if len(self._pools.get(law, ())) < size + POOL_SPARE // 2:
            self._pools[law] = getattr(self.random, law)(size=size + POOL_SPARE).astype(np.float32)
            self._pools[law].flags.writeable = False
        start = self.random.integers(len(self._pools[law]) - size)
        return self._pools[law][start : start + size].reshape(shape)
