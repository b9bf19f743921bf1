"""Error bars, and the posterior under lines that they share with the design."""

import numpy as np
import pytest
from scipy import ndimage, stats

import sparsecli
from sample_data.make_scan import full_scan, root_sum_of_squares
from sparsecli.linear.frame_prior import HAAR, FramePrior
from sparsecli.mri import uncertainty
from sparsecli.mri.encoding import SampledFourier, Sense
from sparsecli.mri.fourier import to_image, to_kspace
from sparsecli.mri.layout import Layout
from sparsecli.mri.line_posterior import RIDGE, LinePosterior
from sparsecli.mri.sampling import centre_lines, thinned_lines
from sparsecli.mri.scores import foreground, foreground_coverage
from sparsecli.priors import StudentT
from tests.raw_scans import golden_spokes, header, readouts, sample_at, write_ismrmrd

SHAPE = (80, 96)
LINES = thinned_lines(SHAPE[1], 3)
SCATTERED = np.random.default_rng(0).random(SHAPE) < 0.2
SCATTERED[32:48, 40:56] = True
PRIOR = FramePrior(StudentT(), unit=1.0, weight=0.3, coarse=(StudentT(), 0.1))


def small_posterior(length):
    """With an image of zeros, so that each band has one weight."""
    random = np.random.default_rng(0)
    maps = (random.normal(size=(2, length, 3, 2)) @ [1, 1j]).astype(np.complex64) / 2
    return maps, LinePosterior(maps, np.zeros((length, 3), np.complex64), PRIOR)


def dense_precision(maps, lines, column):
    """From the solver's own operator."""
    length = len(lines)
    sense = Sense(SampledFourier(lines[:, None]), maps[:, None, :, [column]])
    units = np.vstack([np.eye(length), 1j * np.eye(length)]).astype(np.complex64)
    samples = np.array([sense.forward(unit[None, :, None]).ravel() for unit in units])
    bands = HAAR.forward(np.eye(length)[..., None])[..., 0]
    weights = PRIOR.weights(np.zeros((len(bands), 2, 3, 3)))[:, 0, 0, 0]
    prior = RIDGE * np.eye(length) + np.einsum("b,bit,bjt->ij", weights, bands, bands)
    return (samples.conj() @ samples.T).real + np.kron(np.eye(2), prior)


@pytest.mark.parametrize("length", [12, 13])
def test_the_variances_under_lines_are_those_of_the_dense_posterior(length):
    (maps, posterior), lines = small_posterior(length), np.isin(np.arange(length), (1, 5, 6, 7, 9))
    expected = np.linalg.inv(dense_precision(maps, lines, 1)).diagonal()[:length]
    np.testing.assert_allclose(posterior.variances(lines, np.array([1]))[:, 0], expected, rtol=1e-3)


@pytest.mark.parametrize("coils", [1, 6])
@pytest.mark.parametrize(
    "mask", [LINES, SCATTERED, thinned_lines(SHAPE[0], 3)], ids=["lines", "2-D", "turned"]
)
def test_intervals_hold_and_the_image_stays(mask, coils):
    full = full_scan(SHAPE, coils)[None]
    plain, result = (
        sparsecli.reconstruct(full, mask=mask, reference=full, uncertainty=on) for on in (False, True)
    )
    np.testing.assert_array_equal(result["image"], plain["image"])
    assert "std" not in plain
    assert 0.8 < result.metrics["coverage_90"] < 0.98
    inside, error = foreground(result["reference"][0]), np.abs(result["reconstruction"] - result["reference"])
    smoothed = (ndimage.uniform_filter(values[0], 5)[inside] for values in (result["std"], error))
    assert stats.spearmanr(*smoothed).statistic > 0.2


def test_draws_stand_in_where_there_are_too_many_lines(monkeypatch):
    full = full_scan(SHAPE, 6)[None]
    exact = sparsecli.reconstruct(full * LINES, uncertainty=True)["std"]
    monkeypatch.setattr(uncertainty, "MAX_EXACT_LINES", 10)
    ratio = sparsecli.reconstruct(full * LINES, uncertainty=True)["std"] / exact
    assert ratio.std() > 0
    assert np.median(ratio[0][foreground(sparsecli.reconstruct(full)["reconstruction"][0])]) == pytest.approx(
        1, abs=0.3
    )


def test_std_has_the_units_of_the_scan_and_an_empty_slice_has_none():
    thinned = full_scan((40, 48), 4) * thinned_lines(48, 2)
    std = sparsecli.reconstruct(np.stack([thinned, 2.0**-40 * thinned, 0 * thinned]), uncertainty=True)["std"]
    np.testing.assert_allclose(std[1], 2.0**-40 * std[0], rtol=1e-3)
    assert std[0].all()
    assert not std[2].any()


def test_a_full_scan_has_its_noise_alone():
    noisy, clean = (full_scan(SHAPE, 4, noise=noise)[None] for noise in (0.03, 0))
    assert sparsecli.reconstruct(noisy, reference=clean, uncertainty=True).metrics[
        "coverage_90"
    ] == pytest.approx(0.9, abs=0.05)


def test_a_scan_with_nothing_to_hold_out_says_so():
    result = sparsecli.reconstruct(
        full_scan(SHAPE, 4)[None], mask=centre_lines(96, 32, 0.2), uncertainty=True
    )
    assert np.isfinite(result["std"]).all()
    assert any("calibrate std" in warning for warning in result.report.warnings)


def test_a_variance_is_laid_out_as_its_image_is():
    layout, spot = Layout(padded=(32, 36), shape=(20, 30)), np.zeros((16, 18))
    spot[5, 12] = 1
    variance, image = layout.of_variance(spot), np.abs(layout.apply(spot)) ** 2
    assert (variance.shape, variance.argmax()) == (image.shape, image.argmax())
    assert variance.max() == pytest.approx(image.max())


@pytest.mark.parametrize(
    ("coils", "mask", "keywords"),
    [
        (1, LINES, {"prior": "laplace", "wavelet": "db4"}),
        (6, np.arange(96) > 34, {}),
        (6, np.outer(np.arange(80) > 20, LINES), {}),
    ],
    ids=["complex image", "partial Fourier", "asymmetric echo"],
)
def test_other_scans_and_priors(coils, mask, keywords):
    full = full_scan(SHAPE, coils)[None]
    result = sparsecli.reconstruct(full, mask=mask, reference=full, uncertainty=True, **keywords)
    assert 0.8 < result.metrics["coverage_90"] < 0.995


def test_given_maps_that_are_cropped_and_no_centre():
    full = full_scan(SHAPE, 6)[None]
    maps = sparsecli.reconstruct(full, save_maps=True)["maps"] * foreground(root_sum_of_squares(full[0]))
    result = sparsecli.reconstruct(
        full, mask=np.arange(96) % 3 == 0, maps=maps, reference=full, uncertainty=True
    )
    assert 0.8 < result.metrics["coverage_90"] < 0.995


def test_a_whitened_scan_with_an_oversampled_readout(cli):
    random, colouring = np.random.default_rng(0), np.diag([0.01, 0.02, 0.04, 0.01])

    def noise(*shape):
        return np.tensordot(colouring, random.normal(size=(4, *shape, 2)) @ [1, 1j], 1) / 2**0.5

    images = np.pad(to_image(full_scan(SHAPE, 4, noise=0)), [(0, 0), (40, 40), (0, 0)])
    full = to_kspace(images) + noise(160, 96)
    acquisitions = [{"data": noise(4000), "flag": 19}, *readouts(full * LINES)]
    scan = write_ismrmrd("scan.h5", header((160, 96), SHAPE), acquisitions)
    assert cli("reconstruct", scan, "--uncertainty").code == 0
    result = sparsecli.load("scan.reconstruct.h5")
    assert (
        0.8
        < foreground_coverage(
            result["reconstruction"][0], result["std"][0], root_sum_of_squares(full)[40:120]
        )
        < 0.98
    )


def test_a_volume_has_std_in_the_axes_of_its_images():
    planes = np.stack([to_image(full_scan((40, 32), 4, seed=seed)) for seed in range(8)], axis=1)
    volume, axes = to_kspace(planes, (1, 2, 3)), "coil,readout,phase,partition"
    result = sparsecli.reconstruct(volume, axes=axes, undersample=2, uncertainty=True)
    assert result["std"].shape == result["reconstruction"].shape == (32, 8, 40)
    assert 0.8 < result.metrics["coverage_90"] < 0.98
    with pytest.raises(ValueError, match="is a 3-D scan"):
        sparsecli.design(volume, axes=axes)


def test_a_radial_scan_has_error_bars():
    spokes, full = golden_spokes(24, 128), full_scan((64, 64), 4, noise=0.03)
    samples = sample_at(to_image(full), spokes)[None]
    reference = root_sum_of_squares(full)[None]
    result = sparsecli.reconstruct(samples, trajectory=spokes, reference=reference, uncertainty=True)
    assert 0.8 < result.metrics["coverage_90"] < 0.97
