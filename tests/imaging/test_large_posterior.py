"""NumPy reuses the memory of a temporary array from 256 KiB on, which small pictures never reach."""

import numpy as np
import pytest
from skimage import data

from sparsecli.imaging.camera import Camera, Optics
from sparsecli.imaging.haar_posterior import HaarPosterior


def test_a_large_pictures_variances_match_those_of_its_repeated_part():
    def mean_variance(repeats):
        random = np.random.default_rng(0)
        measured = np.tile(random.random((64, 64)) < 0.5, (1, 1, repeats, repeats))
        camera = Camera(measured, Optics())
        part = data.camera()[100:164, 200:264].astype(np.float32) / 255
        (scene,) = camera.pad_frames(np.tile(part, (1, 1, repeats, repeats)))
        return camera.crop(HaarPosterior("student-t").variance(camera, scene, 0.05, random)).mean()

    assert mean_variance(4) == pytest.approx(mean_variance(2), rel=0.15)
