"""The noise level of data that has unit mean square."""

import math
from dataclasses import dataclass

# The precision that a fit starts with. Learned from the start, the noise would swallow weak components.
STARTING_PRECISION = 10.0
# Beyond this, the residual is lost in rounding.
MAX_PRECISION = 1e11


@dataclass(frozen=True)
class NoisePrecision:
    """1/variance, learned unless it is `fixed`."""

    precision: float = STARTING_PRECISION
    fixed: bool = False

    def updated(self, count: int, error: float, *, warming: bool = False) -> "NoisePrecision":
        """The best precision for an expected squared `error` over `count` cells."""
        if self.fixed:
            return self
        best = count / max(error, count / MAX_PRECISION)
        return NoisePrecision(max(best, STARTING_PRECISION) if warming else best)

    def log_likelihood(self, count: int, error: float) -> float:
        """The data's term of the ELBO."""
        return (count * math.log(self.precision) - self.precision * error) / 2
