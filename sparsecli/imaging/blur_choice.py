"""The choice between candidate blurs, by how well each predicts pixels that were hidden from it.

Under each candidate the scene is estimated without those pixels, and blurred again. A blur that is too wide
predicts almost as well as the true one, and yet ruins the picture, while one that is too narrow only leaves
some blur in. So width counts against a candidate.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsecli.core.arrays import Array
from sparsecli.core.scores import rmse
from sparsecli.imaging.camera import Camera, Optics
from sparsecli.imaging.fill import smooth_fill
from sparsecli.imaging.haar_posterior import HaarPosterior

# A square of HOLE pixels a side is hidden in the middle of each square of PITCH.
HOLE, PITCH = 2, 8
# A candidate's error is multiplied by this power of its area. Chosen on shaken and defocused pictures.
AREA_EXPONENT = 0.07
# A candidate of less area, in pixels, has shrunk to no blur.
MIN_AREA = 3.5
# A blur explains the picture if its error is within these factors of no blur's, and of the best linear
# interpolation's. That one knows the picture's spectrum, but not that the scene has sharp edges.
BEHIND_NO_BLUR, BEHIND_LINEAR = 1.05, 1.2
# A wrong blur harms the more, the wider it is. So past this area the second allowance shrinks in proportion.
THIN_AREA = 12


def best_on_hidden_pixels(plane: Array, noise: float, candidates: list[Array]) -> Array | None:
    """None if no candidate explains the grey picture."""
    hidden = np.logical_and.outer(
        *(np.abs(np.arange(n) % PITCH - PITCH / 2 + 0.5) < HOLE / 2 for n in plane.shape)
    )
    unblurred, linear = _error(plane, hidden, noise, np.ones((1, 1))), _linear_error(plane)
    scores = {}
    for number, blur in enumerate(candidates):
        area = 1 / np.sum(blur**2)
        limit = min(BEHIND_NO_BLUR * unblurred, (1 + (BEHIND_LINEAR - 1) * min(THIN_AREA / area, 1)) * linear)
        if area >= MIN_AREA and (error := _error(plane, hidden, noise, blur)) < limit:
            scores[number] = error * area**AREA_EXPONENT
    return candidates[min(scores, key=scores.__getitem__)] if scores else None


def _error(plane: Array, hidden: Array, noise: float, blur: Array) -> float:
    frames, optics = np.where(hidden, np.float32(np.nan), plane)[None, None], Optics(blur)
    camera = Camera(~np.isnan(frames), optics)
    back_projection, start = (
        camera.adjoint(camera.pad_frames(frames)),
        camera.pad_scene(smooth_fill(frames[0])),
    )
    scene = HaarPosterior("normal-jeffreys").estimate(camera, back_projection, start, noise)
    (predicted,) = camera.crop(Camera(np.ones(frames.shape, bool), optics).forward(scene)[0])
    return rmse((predicted - plane)[hidden])


def _linear_error(plane: Array) -> float:
    """Of the regression of a hole on the pixels around it, over the whole picture."""
    in_hole = np.pad(np.ones((HOLE, HOLE), bool), PITCH // 2)
    windows = sliding_window_view(plane - plane.mean(dtype=float), in_hole.shape)[::2, ::2]
    around, holes = (windows[..., part].reshape(-1, part.sum()) for part in (~in_hole, in_hole))
    return rmse(holes - around @ np.linalg.lstsq(around.T @ around, around.T @ holes)[0])
