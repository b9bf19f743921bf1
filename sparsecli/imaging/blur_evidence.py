"""The last adjustment of a blur, by the exact evidence of a stationary Gaussian picture.

Edges tell which way a blur runs, but noise inflates their estimate of its middle tap. The spectrum cannot
tell a blur from its mirror image, and shows exactly which frequencies it has wiped out.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse
from scipy.optimize import minimize

from sparsecli.core.arrays import Array

# The sharp picture's spectrum is a power law, times a factor for each of this many directions.
ANGLES = 36
# Lower frequencies, in cycles a pixel, follow the subject and not the blur.
MIN_FREQUENCY = 0.02
# Below about this size, the prior on a tap stops pulling harder.
SMALL_TAP = 1e-3
SPECTRUM_STEPS, STEPS = 15, 120
# Puts the spectrum's parameters on the scale of the taps, for the optimiser.
_STRETCH = 10


@dataclass(frozen=True, eq=False)
class BlurCandidate:
    """`cost` is minus the log posterior, for each frequency."""

    blur: Array
    cost: float


class BlurEvidence:
    """The periodogram of a picture, as a judge of blurs of one size."""

    def __init__(self, plane: Array, noise: float, side: int, min_noise: float = 0) -> None:
        from scipy.signal.windows import tukey

        window = np.outer(*(tukey(length, 0.3) for length in plane.shape))
        frequencies = fft.fftfreq(plane.shape[0]), fft.rfftfreq(plane.shape[1])
        down, across = np.meshgrid(*frequencies, indexing="ij")
        self._used = used = np.hypot(down, across) > MIN_FREQUENCY
        spectrum = fft.rfft2(window * (plane - plane.mean()))[used]
        added = max(min_noise**2 - noise**2, 0)
        self._power = (np.abs(spectrum) ** 2 / np.sum(window**2) + added) / (noise**2 + added)
        radius = np.log(np.hypot(down, across)[used] / MIN_FREQUENCY)
        self._typical = 5 - 2 * radius
        parts = [
            _hats(np.arctan2(across, down)[used] / np.pi * ANGLES, ANGLES),
            _hats(radius / radius.max(), 2),
        ]
        self._basis = _STRETCH * sparse.hstack(parts, format="csr")
        self._rows, self._columns = (np.exp(-2j * np.pi * np.outer(f, np.arange(side))) for f in frequencies)

    @property
    def above_noise(self) -> float:
        """The share of the frequencies that hold more than noise."""
        return float(np.mean(self._power > 3))

    def best_near(self, blur: Array, sparsity: float) -> BlurCandidate:
        """Climb from `blur`, under the prior exp(−sparsity·Σ√tap) for each frequency."""
        values = np.append(blur, np.zeros(self._basis.shape[1]))
        for taps, steps in ([(tap, tap) for tap in blur.flat], SPECTRUM_STEPS), ([(0, 1)] * blur.size, STEPS):
            bounds = taps + [(-2, 2)] * self._basis.shape[1]
            found = minimize(
                self._cost, values, (sparsity,), "L-BFGS-B", True, bounds=bounds, options={"maxiter": steps}
            )
            values = found.x
        return BlurCandidate(values[: blur.size].reshape(blur.shape) / values[: blur.size].sum(), found.fun)

    def _cost(self, values: Array, sparsity: float) -> tuple[float, Array]:
        """The mean of ln(s + 1) + power/(s + 1), with s = |K|²·spectrum, plus the prior; and its slope."""
        side = self._rows.shape[1]
        total = values[: side**2].sum() + 1e-12
        taps = values[: side**2].reshape(side, side) / total
        response = (self._rows @ taps @ self._columns.T)[self._used]
        sharp = np.exp(self._basis @ values[side**2 :] + self._typical)
        signal, roots = np.abs(response) ** 2 * sharp, np.sqrt(taps + SMALL_TAP)
        cost = np.mean(np.log1p(signal) + self._power / (signal + 1)) + sparsity * roots.sum()

        by_signal = (1 - self._power / (signal + 1)) / (signal + 1) / len(signal)
        by_response = np.zeros(self._used.shape, complex)
        by_response[self._used] = 2 * by_signal * sharp * response.conj()
        by_tap = (self._rows.T @ by_response @ self._columns).real + sparsity / (2 * roots)
        by_tap = (by_tap - np.sum(by_tap * taps)) / total
        return float(cost), np.append(by_tap, self._basis.T @ (by_signal * signal))


def _hats(positions: Array, count: int) -> Array:
    """The weights of periodic linear interpolation between `count` knots."""
    below, share = np.divmod(positions, 1)
    entries = np.tile(np.arange(len(positions)), 2), np.append(below, below + 1).astype(int) % count
    weights: Array = sparse.csr_array((np.append(1 - share, share), entries), (len(positions), count))
    return weights
