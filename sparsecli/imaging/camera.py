"""How a scene becomes frames: each is shifted, blurred, averaged over the sensor's pixels and masked."""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array

# Unmeasured pixels around a picture, beyond any blur's reach, in which its opposite sides can meet.
SLACK = 8


@dataclass(frozen=True, eq=False)
class Optics:
    """`blur` is in the scene's pixels, `factor` of which span one of a frame's.

    Frame n shows at each of its pixels what the first shows `shifts[n]` pixels further down and right.
    """

    blur: Array | None = None
    factor: int = 1
    shifts: Array = field(default_factory=lambda: np.zeros((1, 2)))

    @property
    def mixes_pixels(self) -> bool:
        """Whether a frame's pixel is anything but one pixel of the scene."""
        return self.blur is not None or self.factor > 1 or len(self.shifts) > 1

    @property
    def reach(self) -> int:
        """How far from a frame's pixel, in its own units, the scene shows in it."""
        return 0 if self.blur is None else -(-max(self.blur.shape) // (2 * self.factor))


class Camera:
    """The operator from a scene [channel, row, column] to frames [frame, channel, row, column].

    Real blur is not periodic, so both are wider than the picture by a border that counts as unmeasured.
    """

    def __init__(self, measured: Array, optics: Optics) -> None:
        self.optics, self._factor = optics, optics.factor
        border = optics.reach + -(-SLACK // optics.factor)
        lengths = measured.shape[2:]
        sizes = [fft.next_fast_len(n + 2 * border, real=True) for n in lengths]
        self._padding = [(border, size - border - n) for size, n in zip(sizes, lengths, strict=True)]
        self.measured = np.pad(measured, [(0, 0), (0, 0), *self._padding]).astype(np.float32)
        self.shape = (self._factor * sizes[0], self._factor * sizes[1])
        self._transfer = self._transfers() if optics.mixes_pixels else None

    def forward(self, scene: Array) -> Array:
        if self._transfer is None:
            return np.asarray(self.measured * scene)
        step = self._factor
        # Dropping rows folds their spectrum, which shortens the inverse transforms.
        spectra = (self._transfer * fft.rfft2(scene)).reshape(
            *self.measured.shape[:2], step, -1, self.shape[1] // 2 + 1
        )
        rows = fft.irfft2(spectra.mean(axis=2), (self.shape[0] // step, self.shape[1]))
        return np.asarray(self.measured * rows[..., ::step])

    def adjoint(self, frames: Array) -> Array:
        if self._transfer is None:
            return np.asarray(self.measured[0] * frames[0])
        rows = np.zeros((*frames.shape[:3], self.shape[1]), frames.dtype)
        rows[..., :: self._factor] = self.measured * frames
        spectra = np.tile(fft.rfft2(rows), (self._factor, 1)) * self._transfer.conj()
        return np.asarray(fft.irfft2(spectra.sum(axis=0), self.shape))

    def normal(self, scene: Array) -> Array:
        """XᵀX·scene."""
        return self.adjoint(self.forward(scene))

    def diagonal(self) -> Array:
        """About the diagonal of XᵀX."""
        if self._transfer is None:
            return np.asarray(self.measured[0])
        kernel = fft.irfft2(self._transfer[0, 0], self.shape)
        return np.asarray(np.maximum(self.adjoint(self.measured), 0) * np.sum(kernel**2))

    def pad_frames(self, frames: Array) -> Array:
        """Frames with the border, and with zeros wherever they are unmeasured."""
        return np.pad(np.nan_to_num(frames), [(0, 0), (0, 0), *self._padding])

    def pad_scene(self, picture: Array) -> Array:
        """A picture with its edges continued into the border."""
        return np.pad(picture, [(0, 0), *(self._factor * np.array(self._padding))], "edge")

    def crop(self, scene: Array) -> Array:
        """The inverse of `pad_scene`."""
        (top, bottom), (left, right) = self._factor * np.array(self._padding)
        return scene[:, top : self.shape[0] - bottom, left : self.shape[1] - right]

    def _transfers(self) -> Array:
        """[frame, 1, row, column]: each frame's filter, as `rfft2` lays it out."""
        filters = []
        for frequencies, shifts in zip(
            (fft.fftfreq(self.shape[0]), fft.rfftfreq(self.shape[1])), self.optics.shifts.T, strict=True
        ):
            taps = self._factor * shifts[:, None] + np.arange(self._factor)
            box = np.exp(2j * np.pi * taps[..., None] * frequencies).mean(axis=1)
            # At the highest frequency a real signal has no phase to shift.
            filters.append(np.where(np.abs(frequencies) == 0.5, box.real, box))
        transfer = filters[0][:, :, None] * filters[1][:, None]
        if (blur := self.optics.blur) is not None:
            transfer = transfer * blur_spectrum(blur, self.shape)
        return np.asarray(transfer[:, None], np.complex64)


def blur_spectrum(blur: Array, shape: tuple[int, ...]) -> Array:
    """The transform of a blur whose centre is its middle tap, as `scipy.ndimage.convolve` takes it."""
    padded = np.pad(blur, [(0, size - length) for size, length in zip(shape, blur.shape, strict=True)])
    return np.asarray(fft.rfft2(np.roll(padded, [-(length // 2) for length in blur.shape], (0, 1))))
