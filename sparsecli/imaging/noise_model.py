"""Noise as cameras make it, and the change of variables that turns it into white noise of one level.

    y = u + s(u)·n

The standard deviation s follows each channel's brightness. The field n is stationary and Gaussian, and is the
sum of independent components, each with its own colour and its own spectrum.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array

# Correlated noise leaves broad blotches that no patch's posterior knows of. So the error's variance is these
# shares of the posterior's and of the noise's, which were chosen on six photographs.
POSTERIOR_SHARE, NOISE_LEFT = 0.6, 0.15


@dataclass(frozen=True, eq=False)
class NoiseCurve:
    """How one channel's noise follows its brightness: `scales` is s at each of the rising `values`.

    Outside the values s stays as it is at the nearer end.
    """

    values: Array
    scales: Array

    def scale(self, plane: Array) -> Array:
        """s at each pixel."""
        return np.interp(plane, self.values, self.scales).astype(np.float32)

    def stabilised(self, plane: Array) -> Array:
        """∫du/s(u), under which the noise is even. For photons it is Anscombe's transform."""
        return _continued(plane, self.values, self._integrals, 1 / self.scales[[0, -1]])

    def restored(self, plane: Array, noise_variance: float) -> Array:
        """The u for which `plane` is the mean of the stabilised y. The transform bends, which biases that."""
        bias = noise_variance * np.gradient(self.scales**2, self.values) / 4
        plain = _continued(plane, self._integrals, self.values, self.scales[[0, -1]])
        return np.asarray(plain + np.interp(plain, self.values, bias), np.float32)

    @property
    def _integrals(self) -> Array:
        steps = 2 * np.diff(self.values) / (self.scales[1:] + self.scales[:-1])
        return np.asarray(self.values[0] + np.append(0, np.cumsum(steps)))


EVEN_NOISE = NoiseCurve(np.array([0.0, 1.0]), np.ones(2))


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The noise of pictures [..., channel, row, column].

    `unmixing` [component, channel] separates the components. `spectra` [component, row, column] are their
    variances at the frequencies of a small block's cosine transform. White noise has a block of one pixel.
    """

    unmixing: Array
    spectra: Array
    levels: Array
    """Each channel's standard deviation where s is 1, which is its root mean square."""
    curves: tuple[NoiseCurve, ...] = ()
    spared_grain: float = 0.0
    """The level of coarse grain that was taken for texture, although it may be noise."""

    @classmethod
    def white(cls, levels: Array) -> "NoiseModel":
        """Even noise, independent between pixels and channels."""
        return cls(np.eye(len(levels)), levels[:, None, None] ** 2, levels)

    @property
    def is_correlated(self) -> bool:
        """Between neighbouring pixels."""
        return len(self.spectra[0]) > 1

    @property
    def mixes_channels(self) -> bool:
        """Whether the components are anything but the channels."""
        return bool(np.count_nonzero(self.unmixing) > len(self.unmixing))

    @property
    def level(self) -> float:
        """The standard deviation of the whitened noise, chosen so that the picture keeps its contrast."""
        return float(np.sqrt(self.spectra.mean(axis=(1, 2))).mean())

    def scales(self, picture: Array) -> Array:
        """s at each value."""
        if not self.curves:
            return np.ones_like(picture)
        return np.stack([curve.scale(picture[..., n, :, :]) for n, curve in enumerate(self.curves)], axis=-3)

    def whitened(self, picture: Array, factor: int = 1) -> Array:
        """With white noise of `level`. The picture has `factor` pixels to each one of the frames."""
        return self._filtered(mixed(self.unmixing, stabilised(picture, self.curves)), factor, -1)

    def restored(self, whitened: Array, factor: int = 1) -> Array:
        """From an estimate of the whitened picture to one of the picture."""
        picture = mixed(np.linalg.inv(self.unmixing), self._filtered(whitened, factor, 1))
        for n, curve in enumerate(self.curves):
            picture[..., n, :, :] = curve.restored(picture[..., n, :, :], self.levels[n] ** 2)
        return picture

    def restored_variance(self, variance: Array, picture: Array) -> Array:
        """From the variance of a whitened estimate to that of the restored `picture`.

        The error is taken to have the noise's spectrum, as both lie mostly at low frequencies.
        """
        powers = self._powers
        gains = np.sum(powers**2, axis=(1, 2)) / np.sum(powers, axis=(1, 2))
        variance = mixed(np.linalg.inv(self.unmixing) ** 2 * gains, variance)
        if self.is_correlated:
            variance = POSTERIOR_SHARE * variance + NOISE_LEFT * self.levels.astype("f")[:, None, None] ** 2
        return np.asarray(variance * self.scales(picture) ** 2)

    @property
    def _powers(self) -> Array:
        return self.spectra / self.level**2 if self.level else np.ones_like(self.spectra)

    def _filtered(self, picture: Array, factor: int, exponent: int) -> Array:
        """The cosine transform mirrors the borders, as the patches do."""
        gains, side = np.sqrt(self._powers).astype(np.float32), self.spectra.shape[1]
        if not self.is_correlated:
            return np.asarray(picture * gains**exponent)
        places = (np.minimum(np.arange(n) * factor * side / n, side - 1) for n in picture.shape[-2:])
        down, across = (np.maximum(1 - np.abs(at[:, None] - np.arange(side)), 0, dtype="f") for at in places)
        spectrum = fft.dctn(picture, axes=(-2, -1)) * (down @ gains @ across.T) ** exponent
        return np.asarray(fft.idctn(spectrum, axes=(-2, -1)))


def stabilised(picture: Array, curves: tuple[NoiseCurve, ...]) -> Array:
    """A picture [..., channel, row, column] with the same noise at every brightness."""
    if not curves:
        return picture
    return np.stack([curve.stabilised(picture[..., n, :, :]) for n, curve in enumerate(curves)], axis=-3)


def mixed(matrix: Array, picture: Array) -> Array:
    """The matrix times each pixel of a picture [..., channel, row, column]."""
    pixels = picture.reshape(*picture.shape[:-2], -1)
    return np.asarray(matrix.astype(np.float32) @ pixels).reshape(picture.shape)


def _continued(plane: Array, knots: Array, values: Array, end_slopes: Array) -> Array:
    """Linear interpolation that goes on straight past both ends."""
    below, above = np.minimum(plane - knots[0], 0), np.maximum(plane - knots[-1], 0)
    return np.asarray(np.interp(plane, knots, values) + end_slopes[0] * below + end_slopes[1] * above, "f")
