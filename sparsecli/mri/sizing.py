"""What a trajectory [shot, sample, axis] says about its own unit, and about the size of the image."""

import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.mri.trajectories import (
    OVERSHOOT,
    partition_levels,
    sample_step,
    spoke_directions,
    supported_side,
)

UNITS = {
    "cycles/pixel": "cycles per pixel",
    "half-cycles/pixel": "half-cycles per pixel",
    "radians/pixel": "radians",
    "cycles/fov": "cycles per field of view",
    "1/m": "1/m",
    "1/mm": "1/mm",
    "rad/m": "rad/m",
    "samples": "samples of the encoded matrix",
    "unknown": "some unit, and its reach is the edge of k-space",
}
_PER_PIXEL = {"cycles/pixel": 1.0, "half-cycles/pixel": 2.0, "radians/pixel": 2 * math.pi}
_PER_MILLIMETRE = {"1/m": 1000.0, "1/mm": 1.0, "rad/m": 2000 * math.pi}
# A readout takes a sample in every cell of k-space, or more. Steps that are longer than this are no cells.
MAX_CELLS_PER_STEP = 1.25


@dataclass(frozen=True)
class EncodedGrid:
    """What a header says of the grid that a trajectory fills."""

    image: tuple[int, ...]
    spacing: tuple[float, ...]
    """Of the image, in millimetres; 0 where the header does not say."""
    zoom: float
    """The image's pixel over the encoded one."""
    samples: int
    """The longer side of the encoded matrix."""


@dataclass(frozen=True)
class Sizing:
    """How a scan's positions become cycles per pixel of its image."""

    shape: tuple[int, ...]
    period: tuple[float, ...]
    """The width of k-space along each axis, in the trajectory's unit."""
    unit: str
    """One of `UNITS`."""
    is_guessed: bool

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The pixel's sides in millimetres, if the unit is one of length."""
        factor = _PER_MILLIMETRE.get(self.unit)
        return None if factor is None else tuple(factor / width for width in self.period)


def find_sizing(
    kspace: Array, trajectory: Array, shape: tuple[int, ...] | None, unit: str, grid: EncodedGrid | None
) -> Sizing:
    """Tell an `auto` unit from the trajectory's reach, and the plane's `shape` if nothing gives it."""
    plane = trajectory[..., :2]
    reach = float(np.abs(plane).max())
    if not (reach > 0 and np.isfinite(trajectory).all()):
        raise InputError("The trajectory is zero throughout, or not finite.")
    shape = shape or (grid.image[:2] if grid else None)
    periods = _periods(reach, shape, grid)
    if unit == "auto":
        unit = _likely_unit(plane, periods, grid, is_sized=shape is not None)
    period = periods.get(unit, np.full(2, 2 * reach))
    if (np.abs(plane).max(axis=(0, 1)) > OVERSHOOT * period / 2).any():
        raise InputError(
            f"The trajectory reaches {reach:.4g}, and in {UNITS[unit]} k-space ends at "
            f"{period.min() / 2:.4g}. Check --trajectory-unit."
        )
    is_guessed = shape is None and unit != "cycles/fov"
    if shape is None:
        shots = trajectory if partition_levels(trajectory) is None else plane
        side = supported_side(kspace, shots / period[0]) if is_guessed else round(period[0])
        if (
            is_guessed
            and unit not in _PER_PIXEL
            and trajectory.shape[-1] == 2
            and spoke_directions(plane) is None
        ):
            # A spiral's arms may lie closer than its samples. Together they fill a disc.
            side = max(side, 2 * math.ceil(math.sqrt(kspace[0].size / math.pi)))
        shape = side, side
    if trajectory.shape[-1] == 2:
        return Sizing(shape, tuple(period), unit, is_guessed)
    depth, width = _depth(trajectory, shape[0], float(period[0]), unit, grid)
    return Sizing((*shape, depth), (*period, width), unit, is_guessed)


def _periods(reach: float, shape: tuple[int, ...] | None, grid: EncodedGrid | None) -> dict[str, Array]:
    """The width of the image's k-space along both axes, in each unit for which something tells it."""
    zoom = 1.0 if grid is None else grid.zoom
    periods = {unit: np.full(2, width / zoom) for unit, width in _PER_PIXEL.items()}
    sides = grid.image[:2] if grid else shape or (2 * math.ceil(reach - 0.01),) * 2
    periods["cycles/fov"] = np.array(sides, float)
    if grid is not None:
        periods["samples"] = np.full(2, grid.samples / zoom)
    if grid is not None and all(grid.spacing[:2]):
        periods |= {unit: factor / np.array(grid.spacing[:2]) for unit, factor in _PER_MILLIMETRE.items()}
    return periods


def _likely_unit(plane: Array, periods: dict[str, Array], grid: EncodedGrid | None, *, is_sized: bool) -> str:
    reaches = np.abs(plane).max(axis=(0, 1))
    filled = {unit: float((2 * reaches / period).max()) for unit, period in periods.items()}
    if grid is not None:
        misses = {unit: abs(math.log(share / grid.zoom)) for unit, share in filled.items()}
        # Units that agree to within rounding are told apart by their order.
        best = min(misses, key=lambda unit: round(misses[unit], 2))
        if misses[best] <= math.log(OVERSHOOT):
            return best
    fitting = next((unit for unit, share in filled.items() if share <= OVERSHOOT), "unknown")
    is_readout = (step := sample_step(plane)) < 0.1 * reaches.max()
    has_long_steps = fitting == "cycles/fov" and not is_sized and is_readout and step > MAX_CELLS_PER_STEP
    return "unknown" if has_long_steps else fitting


def _depth(
    trajectory: Array, side: int, period: float, unit: str, grid: EncodedGrid | None
) -> tuple[int, float]:
    """The number of slices, and the width of k-space across them."""
    stated = grid.image[2] if grid and len(grid.image) == 3 else 0
    if (found := partition_levels(trajectory)) is not None:
        levels, step = found
        if unit == "cycles/fov" and math.isclose(step, round(step)):
            levels, step = levels * step, 1.0
        depth = max(round(max(-2 * levels.min(), 2 * levels.max() + 1)), stated)
        return depth, depth * step
    ratio = float(np.abs(trajectory[..., 2]).max() / np.abs(trajectory[..., :2]).max())
    ratio = 1.0 if 1 / OVERSHOOT < ratio < OVERSHOOT else ratio
    depth = stated or (side if ratio == 1 else 2 * math.ceil(side * ratio / 2))
    return depth, period * (ratio * grid.zoom if grid and stated else depth / side)
