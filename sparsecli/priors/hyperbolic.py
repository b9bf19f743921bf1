"""The generalised hyperbolic prior, of which Laplace, Student's t and normal-Jeffreys are limits."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array

# From this order on K overflows for small arguments, and its expansion is right to 1e-7.
_LARGE_ORDER = 20


@dataclass(frozen=True)
class GeneralisedHyperbolic:
    """p(γ) ∝ γ^(index − 1)·exp(−(rate²·γ + scale²/γ)/2), the generalised inverse Gaussian.

    With r = √(scale² + ‖s‖²) and p = index − size/2, t = r^p·K_p(tail_rate·r). `scale` rounds the peak and
    `tail_rate` cuts the tail. The default index gives the normal-inverse Gaussian.
    """

    index: float = -0.5
    tail_rate: float = 1.0
    scale: float = 1.0

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        order, radius = self.index - size / 2, np.sqrt(self.scale**2 + squared_norm)
        argument = self.tail_rate * radius
        potential: Array = -order * np.log(radius) - _log_bessel(order, argument)
        return potential

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        order, radius = self.index - size / 2, np.sqrt(self.scale**2 + squared_norm)
        argument = self.tail_rate * radius
        ratio = np.exp(_log_bessel(order - 1, argument) - _log_bessel(order, argument))
        precision: Array = self.tail_rate / radius * ratio
        return precision


def _log_bessel(order: float, argument: Array) -> Array:
    """ln K_order(z), for a group of any size."""
    from scipy.special import kve

    order, argument = abs(order), np.asarray(argument, np.float64)
    if order < _LARGE_ORDER:
        return np.asarray(np.log(kve(order, argument)) - argument)
    # Debye's uniform expansion.
    radius = np.hypot(order, argument)
    p = (order / radius) ** 2
    terms = [(3 - 5 * p) / 24, (81 - 462 * p + 385 * p**2) / 1152]
    terms.append((30375 - 369603 * p + 765765 * p**2 - 425425 * p**3) / 414720)
    series = sum(term / (-radius) ** power for power, term in enumerate(terms, 1))
    leading = np.log(np.pi / (2 * radius)) / 2 - radius + order * np.log((order + radius) / argument)
    return np.asarray(leading + np.log1p(series))
