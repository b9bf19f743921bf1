"""The data term of a scan of whole lines, as independent strips of the image's columns.

The transform along the readout is already in the data, so a column's samples depend on that column alone. A
strip stays in cache, and it is seen by fewer coils than the whole image is. So each strip has its own virtual
coils, as in geometric coil compression (Zhang et al., Magn. Reson. Med. 69, 2013). They are mixtures of the
maps and the samples alike, so the model stays exact, and only a little information is left unused.

If the number of rows is P·Q for a large prime Q, as fastMRI's 368 and 372 are, the FFTs have length P, and
only the measured lines k get the last step (Sorensen and Burrus, IEEE Trans. Signal Processing 41, 1993):

    X[k] = Σ exp(−2πi·qk/PQ)·FFT(x[q], x[q + Q], …)[k mod P]  over q < Q
"""

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels import coils
from sparsecli.linear.least_squares import misfit_factors
from sparsecli.mri.coils import compression

# Columns in a strip. Narrower ones need fewer coils, and more calls.
WIDTH = 32


class StripMisfit:
    """The term ‖data − FFT(maps·u)[lines]‖²/2, for maps [coil, set, row, column] and those lines."""

    def __init__(self, lines: Integers, maps: Array, data: Array) -> None:
        rows = maps.shape[-2]
        self._factor = coils.direct_factor(rows)
        self._blocks = rows // self._factor
        order = np.argsort(lines % self._blocks, kind="stable")
        self._block_of = lines[order] % self._blocks
        turns = np.outer(lines[order], np.arange(self._factor)) / rows
        # They carry the scale that makes the transform orthonormal, which spares the FFTs a pass.
        self._twiddles = (np.exp(-2j * np.pi * turns) / np.sqrt(rows)).astype(maps.dtype)
        self._strips: list[tuple[int, Array, Array, Array]] = []
        for first in range(0, maps.shape[-1], WIDTH):
            all_maps, all_data = maps[..., first : first + WIDTH], data[:, order, first : first + WIDTH]
            vectors = all_maps.reshape(len(maps), -1)
            mixtures = compression(vectors, noise=0.0)
            own_maps = coils.aligned((len(mixtures), *all_maps.shape[1:]), maps.dtype)
            np.matmul(mixtures, vectors, out=own_maps.reshape(len(mixtures), -1))
            samples = np.tensordot(mixtures, all_data, 1)
            self._strips.append((first, own_maps, samples, np.zeros_like(samples)))
        self._room = coils.aligned((len(maps) * rows * WIDTH,), maps.dtype)

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        kept, gain = misfit_factors(penalty)
        total = np.zeros_like(estimate)
        for first, maps, samples, multiplier in self._strips:
            seen = self._room[: maps[:, 0].size].reshape(maps[:, 0].shape)
            coils.seen_by(maps, estimate, first, out=seen)
            work = fft.fft(seen.reshape(len(maps), self._blocks, -1), axis=1, overwrite_x=True)
            blocks = work.reshape(len(maps), self._blocks, self._factor, -1)
            coils.update_lines(self._twiddles, self._block_of, samples, kept, gain, multiplier, blocks)
            work = fft.ifft(work, axis=1, norm="forward", overwrite_x=True)
            coils.add_combined(maps, work.reshape(seen.shape), total, first)
        return total
