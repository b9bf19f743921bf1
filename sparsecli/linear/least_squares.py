"""The two ways in which ADMM meets the data term ‖y − Xu‖²/2."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.admm import RELAXATION
from sparsecli.linear.operators import Operator

# The data's penalty over the prior's, in the linearised step. More fits the data sooner and the prior later.
DATA_PENALTY_RATIO = 1.5


class ExactStep:
    """M = XᴴX + ρBᵀB, where one unitary T makes both diagonal: XᴴX = Tᴴ·diag(data_spectrum)·T, and so BᵀB.

    It carries the data term itself, and costs one T and one Tᴴ.
    """

    def __init__(
        self,
        transform: Operator,
        *,
        data_spectrum: Array,
        frame_spectrum: Array | float,
        back_projection: Array,
        start: Array,
    ) -> None:
        """`back_projection` is Xᴴy, and `start` the estimate from which ADMM sets out."""
        self._transform = transform
        self._data_spectrum = data_spectrum
        self._frame_spectrum = frame_spectrum
        self._gradient = data_spectrum * transform.forward(start) - transform.forward(back_projection)

    def change(self, right_hand_side: Array, penalty: float) -> Array:
        change = self._transform.forward(right_hand_side)
        change += RELAXATION * self._gradient
        change *= 1 / (self._data_spectrum + penalty * self._frame_spectrum)
        self._gradient -= self._data_spectrum * change
        return self._transform.adjoint(change)


@dataclass(frozen=True)
class LinearisedStep:
    """M is a multiple of I that bounds the exact one, for any ‖X‖ ≤ 1 and ‖B‖ ≤ 1.

    The data enter as `Misfit` terms, one for each block of the rows of X.
    """

    def change(self, right_hand_side: Array, penalty: float) -> Array:
        right_hand_side *= 1 / (penalty * (1 + DATA_PENALTY_RATIO))
        return right_hand_side


def misfit_factors(penalty: float) -> tuple[float, float]:
    """ADMM's step for the data's multiplier is linear: λ ← kept·λ + gain·(Xu − y). These are the two."""
    penalty *= DATA_PENALTY_RATIO
    share = RELAXATION / (1 + penalty)
    return share + 1 - RELAXATION, share * penalty


class Misfit:
    """The term ‖data − operator·u‖²/2."""

    def __init__(self, operator: Operator, data: Array) -> None:
        self._operator = operator
        self._data = data
        self._multiplier = np.zeros_like(data)

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        kept, gain = misfit_factors(penalty)
        residual = self._operator.forward(estimate)
        residual -= self._data
        residual *= gain
        self._multiplier *= kept
        self._multiplier += residual
        return self._operator.adjoint(self._multiplier)


class NormalMisfit:
    """`Misfit` for an operator X that is cheaper as XᴴX. It keeps Xᴴλ in place of the multiplier λ."""

    def __init__(self, normal: Callable[[Array], Array], back_projection: Array) -> None:
        """`normal` applies XᴴX, and `back_projection` is Xᴴ·data."""
        self._normal = normal
        self._back_projection = back_projection
        self._adjoint_multiplier = np.zeros_like(back_projection)

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        kept, gain = misfit_factors(penalty)
        self._adjoint_multiplier *= kept
        gradient = self._normal(estimate)
        gradient -= self._back_projection
        gradient *= gain
        self._adjoint_multiplier += gradient
        return self._adjoint_multiplier.copy()
