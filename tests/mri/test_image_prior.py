import numpy as np
import pytest

from sparsecli.linear.frame_prior import HAAR
from sparsecli.linear.operators import OnParts
from sparsecli.linear.penalties import HaarPenalty, Penalty
from sparsecli.mri.image_prior import image_prior, penalty_of


@pytest.mark.parametrize("has_centre", [True, False])
def test_the_fused_penalty_advances_as_the_general_one(has_centre):
    prior = image_prior(HAAR, "student-t", noise=0.5, weight_scale=1, is_real=True, has_centre=has_centre)
    fused, general = penalty_of(prior), Penalty(OnParts(HAAR), prior.shrinkages())
    assert isinstance(fused, HaarPenalty)
    images = np.random.default_rng(0).standard_normal((3, 2, 20, 54), "f").view(np.complex64)
    for image, reweight in zip(images, (True, False, True), strict=True):
        got, expected = (term.advance(image, 0.1, reweight=reweight) for term in (fused, general))
        np.testing.assert_allclose(got, expected, atol=1e-5)
