"""The noise model of a picture, from the picture alone."""

from dataclasses import replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.noise_curve import learn_curve
from sparsecli.imaging.noise_model import EVEN_NOISE, NoiseModel, mixed, stabilised
from sparsecli.imaging.noise_spectrum import NoiseSpectrum, measure_spectrum
from sparsecli.imaging.white_noise import noise_level

# No component counts as less noisy than this share of the noisiest.
MIN_NOISE_RATIO = 0.2
# Channels whose noise correlates less count as independent.
MIN_CHANNEL_CORRELATION = 0.25
# The correlated model must find this many times the white one's noise.
CLEARLY_MORE = 1.3

# The constants below were chosen on 15 photographs, the clean pictures of scikit-image, and smoothed noise.
# Grain up to this share of the contrast is taken for noise, whatever its distribution: JPEG makes faint noise
# heavy-tailed, and little is lost if it is texture.
FAINT = 0.011
# Stronger grain must be the more like pure noise. This is the most for its level times its texture score.
PLAUSIBLE = 0.015
# A camera that smooths its noise spares the edges, and leaves flat blocks with this excess kurtosis or more.
ADAPTIVE_KURTOSIS = 0.3
# The true level over that of the flat blocks. They hold some texture, but such a camera smooths them most.
CORRECTIONS = (0.9, 1.15)
# At its edges the noise is also finer. So the weakest frequencies, with this share of the noise between them,
# are raised to one level, unless the whole picture has over so many times the noise's power there.
RAISED_SHARE, REAL_DETAIL = 0.45, 8.0


def white_noise(pictures: Array) -> NoiseModel:
    """One level for each channel of pictures [picture, channel, row, column]."""
    return _bounded(NoiseModel.white(np.array([noise_level(planes) for planes in pictures.swapaxes(0, 1)])))


def learn_noise(pictures: Array, *, is_blurred: bool = False) -> NoiseModel:
    """For pictures [picture, channel, row, column] of unit contrast, with NaN where unmeasured.

    Blur makes texture look like noise, so a picture that `is_blurred` gets only straight noise curves.
    """
    as_given = measure_spectrum(pictures)
    # A camera that has smoothed its noise has also put it through a tone curve.
    may_bend = as_given is not None and as_given.falls_like_noise and not is_blurred
    if may_bend and (developed := _learned(pictures, as_given, may_bend=True)).is_correlated:
        return developed
    return _learned(pictures, as_given, may_bend=False)


def _learned(pictures: Array, as_given: NoiseSpectrum | None, *, may_bend: bool) -> NoiseModel:
    found = [learn_curve(planes, may_bend=may_bend) for planes in pictures.swapaxes(0, 1)]
    curves, spectrum = tuple(curve or EVEN_NOISE for curve in found) if any(found) else (), as_given
    if curves:
        pictures = stabilised(pictures, curves)
        spectrum = measure_spectrum(pictures)
    model = _shared_by_channels(pictures, spectrum) or white_noise(pictures)
    if spectrum is not None and as_given is not None and as_given.falls_like_noise:
        correlated = _correlated(spectrum, as_given.texture_score)
        is_better = correlated.levels.mean() > CLEARLY_MORE * model.levels.mean()
        model = correlated if is_better else replace(model, spared_grain=correlated.spared_grain)
    return replace(model, curves=curves)


def _shared_by_channels(pictures: Array, spectrum: NoiseSpectrum | None) -> NoiseModel | None:
    """White noise in the spectrum's components. None if that leaves the channels independent."""
    if spectrum is None or len(spectrum.unmixing) == 1:
        return None
    spectra, colours = (
        white_noise(mixed(spectrum.unmixing, pictures)).spectra,
        np.linalg.inv(spectrum.unmixing),
    )
    covariance, levels = colours * spectra.ravel() @ colours.T, _levels(spectrum.unmixing, spectra)
    is_shared = np.abs(np.triu(covariance, 1)) > MIN_CHANNEL_CORRELATION * np.outer(levels, levels)
    return NoiseModel(spectrum.unmixing, spectra, levels) if is_shared.any() else None


def _correlated(spectrum: NoiseSpectrum, texture_score: float) -> NoiseModel:
    """From what the flat blocks show to the noise of the whole picture.

    `texture_score` is from before the curves, which can make a texture look Gaussian.
    """
    adaptivity = np.clip(spectrum.excess_kurtosis / ADAPTIVE_KURTOSIS, 0, 1)
    spectra = np.interp(adaptivity, (0, 1), CORRECTIONS) ** 2 * spectrum.spectra
    level = _levels(spectrum.unmixing, spectra).mean()
    noise_share = max((PLAUSIBLE / max(level * texture_score, PLAUSIBLE)) ** 3, min(FAINT / level, 1))
    spectra *= noise_share**2
    levels = _levels(spectrum.unmixing, spectra)
    for component, total in zip(spectra, spectrum.totals, strict=True):
        rising = np.sort(component, axis=None)
        floor = rising[np.searchsorted(np.cumsum(rising), RAISED_SHARE * rising.sum())]
        exponents = adaptivity * REAL_DETAIL * component / np.maximum(total, REAL_DETAIL * component)
        component *= np.maximum(floor / component, 1) ** exponents
    return _bounded(NoiseModel(spectrum.unmixing, spectra, levels, spared_grain=level * (noise_share < 0.5)))


def _levels(unmixing: Array, spectra: Array) -> Array:
    return np.asarray(np.sqrt(np.linalg.inv(unmixing) ** 2 @ spectra.mean(axis=(1, 2))))


def _bounded(model: NoiseModel) -> NoiseModel:
    return replace(
        model, spectra=np.maximum(model.spectra, MIN_NOISE_RATIO**2 * model.spectra.min(axis=(1, 2)).max())
    )
