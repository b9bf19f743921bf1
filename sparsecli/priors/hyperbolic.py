"""The generalised hyperbolic prior, of which Laplace, Student's t and normal-Jeffreys are limits."""

from dataclasses import dataclass

import numpy as np

from sparsecli.priors.base import Reals


@dataclass(frozen=True)
class GeneralisedHyperbolic:
    """p(γ) ∝ γ^(index − 1)·exp(−(rate²·γ + scale²/γ)/2), the generalised inverse Gaussian.

    With r = √(scale² + ‖s‖²) and p = index − size/2, t = r^p·K_p(rate·r). `scale` rounds the peak and
    `rate` cuts the tail. The default index gives the normal-inverse Gaussian.
    """

    index: float = -0.5
    rate: float = 1.0
    scale: float = 1.0

    def potential(self, squared_norm: Reals, size: int = 1) -> Reals:
        order, radius = self.index - size / 2, np.sqrt(self.scale**2 + squared_norm)
        argument = self.rate * radius
        potential: Reals = argument - order * np.log(radius) - np.log(_scaled_bessel(order, argument))
        return potential

    def precision(self, squared_norm: Reals, size: int = 1) -> Reals:
        order, radius = self.index - size / 2, np.sqrt(self.scale**2 + squared_norm)
        argument = self.rate * radius
        ratio = _scaled_bessel(order - 1, argument) / _scaled_bessel(order, argument)
        precision: Reals = self.rate / radius * ratio
        return precision


def _scaled_bessel(order: float, argument: Reals) -> Reals:
    """K_order(z)·exp(z), which does not underflow in the tail."""
    from scipy.special import kve

    value: Reals = kve(order, argument.astype(np.float64))
    return value
