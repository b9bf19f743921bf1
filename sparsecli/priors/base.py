"""What a solver may ask of a prior."""

from typing import Protocol, runtime_checkable

from sparsecli.core.arrays import Array


class Prior(Protocol):
    """A density t(s) on a group of `size` real coefficients that depends on q = ‖s‖² alone.

    A complex coefficient is a group of two.
    """

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        """−log t(s), up to a constant."""

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        """E[1/γ | s] = 2·d potential/dq: the weight of the quadratic bound that touches at q."""


@runtime_checkable
class ProximalPrior(Prior, Protocol):
    """A prior whose proximal map has a closed form."""

    def prox(self, squared_norm: Array, step: float) -> Array:
        """The factor c for which s = c·v minimises step·potential(‖s‖²) + ‖s − v‖²/2, given ‖v‖²."""
