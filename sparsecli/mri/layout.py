"""From the grid on which a slice is solved to the images that a header asks for, and finding its centre."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.mri.fourier import coil_combined, root_sum_of_squares, to_image, to_kspace

# An axis starts at its zero frequency if its ends hold this many times the energy of any middle line.
CORNER_DOMINANCE = 10
# Along an axis of k-space the strongest line has at least this many times the energy of the weakest.
MIN_CONTRAST = 3
# The share of the energy in the strongest hundredth of the cells: little in an image, and most in k-space.
MAX_IMAGE_SHARE, MIN_KSPACE_SHARE = 0.3, 0.6


@dataclass(frozen=True)
class Layout:
    """Lines outside `acquired` are zeroed, k-space padded to `padded`, and the image cropped to `shape`."""

    padded: tuple[int, ...] | None = None
    shape: tuple[int, ...] | None = None
    acquired: Array | None = None
    is_turned: bool = False
    """Whether the solver's rows run along the readout, so that its images are [phase, readout]."""
    gain: float = 1.0
    """What keeps the transform orthonormal on the image's grid, where a larger one was solved on."""

    def turn(self, planes: Array) -> Array:
        """From [..., readout, phase] to the solver's order, or back."""
        return np.ascontiguousarray(planes.swapaxes(-2, -1)) if self.is_turned else planes

    def apply(self, images: Array) -> Array:
        """Lay out complex images [..., readout, phase]."""
        padded = self.padded or images.shape[-2:]
        if self.acquired is not None or padded != images.shape[-2:]:
            kspace = to_kspace(images)
            if self.acquired is not None:
                kspace *= self.acquired
            images = to_image(resized_kspace(kspace, padded))
        return images if self.shape is None else resized_image(images, self.shape)

    def of_variance(self, variance: Array) -> Array:
        """Lay out the variance [readout, phase] of images. Padding spreads it over more pixels."""
        for axis, (old, new) in enumerate(_sides(variance, self.padded or variance.shape)):
            if new != old:
                position = (np.arange(new) - new // 2) * old / new + old // 2
                interpolate = functools.partial(np.interp, position, np.arange(old), period=old)
                variance = np.apply_along_axis(interpolate, axis, variance) * min(1, old / new)
        return variance if self.shape is None else resized_image(variance, self.shape)

    def plain_image(self, kspace: Array) -> Array:
        """The root sum of squares of k-space [coil, readout, phase] as it stands."""
        if self.padded is None and self.shape is None and self.acquired is None:
            return coil_combined(kspace)
        return root_sum_of_squares(self.apply(to_image(kspace)))


def resized_kspace(kspace: Array, shape: tuple[int, ...]) -> Array:
    """The last axes cut or padded with zeros, keeping the zero frequency at n // 2."""
    return _resized(kspace, shape, [old // 2 - new // 2 for old, new in _sides(kspace, shape)])


def resized_image(image: Array, shape: tuple[int, ...]) -> Array:
    """The last axes cropped or padded with zeros. An odd margin is split as fastMRI and ISMRMRD split it."""
    return _resized(image, shape, [int((old - new) / 2) for old, new in _sides(image, shape)])


def crop_offset(old: int, new: int) -> int:
    """How many pixels past the old centre `resized_image` leaves the new one, n // 2."""
    return int((old - new) / 2) + new // 2 - old // 2


def along_readout(kspace: Array, padded: int, length: int) -> Array:
    """K-space [coil, readout, ...] with its readout padded, transformed to image space and cropped."""
    hybrid = to_image(resized_kspace(kspace, (padded, *kspace.shape[2:])), axes=(1,))
    return resized_image(hybrid, (length, *kspace.shape[2:]))


@dataclass(frozen=True)
class Centring:
    """The axes, counted from the last, along which k-space starts at its zero frequency."""

    axes: tuple[int, ...] = ()
    moves_image: bool = False
    """Whether the image starts at its centre too, as it does after a plain FFT of a centred image."""

    def of_positions(self, values: Array) -> Array:
        """Centre a mask."""
        return fft.fftshift(values, self.axes) if self.axes else values

    def of_kspace(self, kspace: Array) -> Array:
        """Centre k-space, and its image."""
        for axis in self.axes if self.moves_image else ():
            length = kspace.shape[axis]
            ramp = np.exp(2j * np.pi * fft.fftfreq(length) * (length // 2)).astype(np.complex64)
            kspace = kspace * ramp.reshape(-1, *[1] * (-1 - axis))
        return self.of_positions(kspace)


def find_centring(kspace: Array) -> Centring:
    """How finite k-space [coil, readout, phase(, partition)] is to be shifted."""
    magnitude = np.abs(kspace).max(axis=0)
    power, axes = np.square(magnitude / (magnitude.max() or 1)), []
    for axis in range(-power.ndim, 0):
        profile = np.moveaxis(power, axis, 0).reshape(power.shape[axis], -1).sum(axis=1)
        end, quarter = max(1, len(profile) // 16), len(profile) // 4
        if np.roll(profile, end)[: 2 * end].max() > CORNER_DOMINANCE * profile[quarter:-quarter].max():
            axes.append(axis)
    if not axes:
        return Centring()
    # Of the two places where the body could be, it is at the brighter.
    centred = fft.fftshift(kspace, axes)
    centre = resized_kspace(centred, tuple(min(32, length) for length in power.shape))
    image = root_sum_of_squares(to_image(centre, axes=tuple(range(-power.ndim, 0))))
    middle, corner = (
        resized_image(values, tuple(length // 4 for length in image.shape)).mean()
        for values in (image, fft.fftshift(image, axes))
    )
    return Centring(tuple(axes), moves_image=bool(corner > middle))


def _sides(values: Array, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    return list(zip(values.shape[-len(shape) :], shape, strict=True))


def _resized(values: Array, shape: tuple[int, ...], starts: list[int]) -> Array:
    """The window of this shape at `starts`, which is zero where it lies outside."""
    window = [slice(max(0, start), start + length) for start, length in zip(starts, shape, strict=True)]
    inside = values[(slice(None),) * (values.ndim - len(shape)) + tuple(window)]
    if inside.shape[-len(shape) :] == shape:
        return inside
    margins = [
        (max(0, -s), new - old - max(0, -s))
        for s, (old, new) in zip(starts, _sides(inside, shape), strict=True)
    ]
    return np.pad(inside, [(0, 0)] * (values.ndim - len(shape)) + margins)


def without_oversampling(kspace: Array, length: int) -> Array:
    """K-space [coil, readout, phase] without the margins of the image along its readout."""
    lines = np.flatnonzero(kspace.any(axis=(0, 1)))
    trimmed = np.zeros((len(kspace), length, kspace.shape[2]), np.complex64)
    if len(lines):
        trimmed[..., lines] = to_kspace(along_readout(kspace[..., lines], kspace.shape[1], length), axes=(1,))
    return trimmed


def flat_axis(kspace: Array) -> int | None:
    """An axis of the grid [coil, ...] along which the energy has no peak, though it has one along another."""
    power = np.square(np.abs(kspace / np.abs(kspace).max(initial=1e-30))).sum(axis=0)
    profiles = [
        np.moveaxis(power, axis, 0).reshape(length, -1).sum(axis=1) for axis, length in enumerate(power.shape)
    ]
    flat = [axis for axis, profile in enumerate(profiles) if profile.max() < MIN_CONTRAST * profile.min()]
    is_peaked = any(profile.max() >= MIN_CONTRAST**2 * np.median(profile) for profile in profiles)
    return flat[-1] if flat and is_peaked else None


def is_image(values: Array) -> bool:
    """Whether [coil, ...] spreads its energy over many cells, and its transform gathers that in a few."""
    values = values / np.abs(values).max(initial=1e-30)

    def gathered(planes: Array) -> float:
        power = np.sort(np.square(np.abs(planes)).sum(axis=0), axis=None)
        return float(power[-max(1, len(power) // 100) :].sum() / power.sum())

    if not values.any() or gathered(values) > MAX_IMAGE_SHARE:
        return False
    return (
        gathered(fft.fftn(values, axes=range(1, values.ndim))) > MIN_KSPACE_SHARE
        and flat_axis(values) is None
    )
