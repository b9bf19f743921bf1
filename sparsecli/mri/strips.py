"""The data term of a scan of whole lines, as independent strips of the image's columns.

The transform along the readout is already in the data, so a column's samples depend on that column alone. A
strip stays in cache, and it is seen by fewer coils than the whole image is. So each strip has its own virtual
coils, as in geometric coil compression (Zhang et al., Magn. Reson. Med. 69, 2013). They are mixtures of the
maps and the samples alike, so the model stays exact, and only a little information is left unused.
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.least_squares import Misfit
from sparsecli.mri.coils import compression
from sparsecli.mri.encoding import SampledFourier, Sense

# Columns in a strip. Narrower ones need fewer coils, and more calls.
WIDTH = 32


class StripMisfit:
    """The term ‖data − fourier·maps·u‖²/2, for maps [coil, set, row, column] and each coil's lines."""

    def __init__(self, fourier: SampledFourier, maps: Array, data: Array) -> None:
        self._strips: list[tuple[slice, Misfit]] = []
        for first in range(0, maps.shape[-1], WIDTH):
            columns = slice(first, first + WIDTH)
            mixtures = compression(maps[..., columns].reshape(len(maps), -1), noise=0.0)
            own_maps, samples = (np.tensordot(mixtures, part[..., columns], 1) for part in (maps, data))
            self._strips.append((columns, Misfit(Sense(fourier, own_maps), samples)))

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        total = np.empty_like(estimate)
        for columns, misfit in self._strips:
            strip = np.ascontiguousarray(estimate[..., columns])
            total[..., columns] = misfit.advance(strip, penalty, reweight=reweight)
        return total
