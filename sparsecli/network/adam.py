"""Adam (Kingma and Ba, ICLR 2015), on arrays that may shrink while they learn."""

import numpy as np

from sparsecli.core.arrays import Array

MOMENTUM = 0.9
MEMORY = 0.995
# Added to both moments. It keeps those of a dead unit from decaying into denormals, which are very slow.
FLOOR = 1e-18


class Parameter:
    """An array with its two moments. `rate` is about the largest change of an entry in one step."""

    def __init__(self, value: Array, rate: float) -> None:
        self.state = np.stack([value, np.zeros_like(value), np.zeros_like(value)])
        self.rate = rate

    @property
    def value(self) -> Array:
        """The array itself, as a view."""
        value: Array = self.state[0]
        return value

    def descend(self, gradient: Array, step: int, learning_rate_factor: float) -> None:
        """Take step number `step`, from 1, at this multiple of the rate. It overwrites the gradient."""
        value, momentum, energy = self.state
        gradient += FLOOR
        momentum *= MOMENTUM
        momentum += gradient
        gradient *= gradient
        gradient += FLOOR
        energy *= MEMORY
        energy += gradient
        # The moments are decaying sums; these factors turn them into unbiased means.
        unbias = (1 - MOMENTUM) / (1 - MOMENTUM**step) * ((1 - MEMORY**step) / (1 - MEMORY)) ** 0.5
        np.sqrt(energy, out=gradient)
        np.divide(momentum, gradient, out=gradient)
        gradient *= self.rate * learning_rate_factor * unbias
        value -= gradient
