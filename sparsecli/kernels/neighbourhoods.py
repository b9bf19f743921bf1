"""A function of each coefficient's local covariance, for one band or the two components of a gradient."""

from collections.abc import Callable

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels import extension
from sparsecli.kernels.shifts import neighbourhood_sum

# The compiled kernel interpolates the function between the floats whose last 19 bits are zero, up to 2⁶⁰.
_TABULATED = (np.arange((127 + 60) << 4, dtype=np.int32) << 19).view(np.float32)


def of_covariance(
    function: Callable[[Array], Array], bands: Array, out: Array, *, unit: float, pooling: float, floor: float
) -> None:
    """Write function(C) into `out`, for C = mean₃ₓ₃(ssᵀ)/unit² + floor·I and s in `bands`.

    `bands` is [1 or 2, part, ..., row, column], and `out` [1 or 3, ...]: the diagonal, then the entry beside
    it. The function acts on the eigenvalues. Each part's C has the share `pooling` of the parts' mean.
    """
    gain = 1 / (9 * unit**2)
    if extension.compiled and bands.dtype == np.float32:
        table = function(np.maximum(_TABULATED, floor / 2)).astype(np.float32)
        shape = (bands.shape[1], -1, *bands.shape[-2:])
        planes = np.ascontiguousarray(bands).reshape(len(bands), *shape)
        extension.compiled.of_covariance(planes, gain, pooling, floor, table, out.reshape(len(out), *shape))
        return
    first = _pooled(bands[0] * bands[0], gain, pooling)
    if len(bands) == 1:
        out[0] = function(first + floor)
        return
    second, cross = (_pooled(band * bands[1], gain, pooling) for band in bands[::-1])
    mean, skew = (first + second) * 0.5 + floor, (first - second) * 0.5
    radius = np.sqrt(skew * skew + cross * cross)
    # Rounding can push the smaller eigenvalue of a strong straight edge below the floor.
    across, along = function(mean + radius), function(np.maximum(mean - radius, floor))
    # g(C) = mean(g)·I + slope·(C − mean·I), from the two eigenvalues alone.
    slope, middle = (across - along) / (2 * radius + 1e-12), (across + along) * 0.5
    out[0], out[1], out[2] = middle + slope * skew, middle - slope * skew, slope * cross


def _pooled(products: Array, gain: float, pooling: float) -> Array:
    sums = neighbourhood_sum(products)
    pooled: Array = gain * (1 - pooling) * sums + gain * pooling * sums.mean(axis=0)
    return pooled
