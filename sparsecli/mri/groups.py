"""From the samples of a group of frames to their images. A lone slice is a group of one."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.core.progress import Progress
from sparsecli.mri.cartesian import grid_frames
from sparsecli.mri.frames import Frame, ScanPiece
from sparsecli.mri.images import SliceImage, empty_slice, finish
from sparsecli.mri.solver import Fit, ReconstructionSettings, solve


def reconstruct_group(
    pieces: Sequence[ScanPiece],
    wanted: Sequence[int],
    settings: ReconstructionSettings,
    *,
    keep_maps: bool,
    threads: int,
    progress: Progress,
) -> dict[int, SliceImage]:
    """The images of the pieces at the places `wanted`."""
    filled = [place for place, piece in enumerate(pieces) if piece.samples.any()]
    images = {place: _empty(pieces[place], settings, keep_maps) for place in wanted if place not in filled}
    if len(images) == len(wanted):
        return images
    frames = dict(zip(filled, _calibrated([pieces[place] for place in filled]), strict=True))
    unsolved = []
    for place in filter(frames.__contains__, wanted):
        if pieces[place].is_complete:
            images[place] = _plain(frames[place], settings, keep_maps)
        else:
            unsolved.append(place)
    for together in [filled] if settings.is_joint and unsolved else [[place] for place in unsolved]:
        kept = [index for index, place in enumerate(together) if place in unsolved]
        solved = _solved([frames[place] for place in together], kept, settings, keep_maps, threads, progress)
        images |= zip((together[index] for index in kept), solved, strict=True)
    return images


def _calibrated(pieces: Sequence[ScanPiece]) -> list[Frame]:
    if pieces[0].trajectory is None:
        return grid_frames(pieces)
    from sparsecli.mri.noncartesian import shot_frames

    try:
        return shot_frames(pieces)
    except InputError as error:
        raise InputError(f"{pieces[0].name}: {error}") from error


def _empty(piece: ScanPiece, settings: ReconstructionSettings, keep_maps: bool) -> SliceImage:
    zeros = piece.layout.plain_image(np.zeros((1, *piece.mask.shape), np.complex64))
    empty = empty_slice(zeros, (len(piece.samples), *piece.mask.shape) if keep_maps else None)
    return dataclasses.replace(empty, std=zeros if settings.uncertainty else None)


def _plain(frame: Frame, settings: ReconstructionSettings, keep_maps: bool) -> SliceImage:
    """A fully sampled frame needs no solver."""
    image = finish(frame, frame.encoding.transform.adjoint(frame.encoding.data), None, keep_maps=keep_maps)
    if not settings.uncertainty:
        return image
    from sparsecli.mri.uncertainty import noise_variance

    return dataclasses.replace(image, std=_deviation(frame, noise_variance(frame)))


def _solved(
    frames: Sequence[Frame],
    kept: Sequence[int],
    settings: ReconstructionSettings,
    keep_maps: bool,
    threads: int,
    progress: Progress,
) -> Iterator[SliceImage]:
    fit, uncertainty = solve(frames, settings, threads=threads, progress=progress), None
    if settings.is_variational:
        yield _inferred(fit, settings, keep_maps)
        return
    if settings.uncertainty:
        from sparsecli.mri.uncertainty import pixel_uncertainty

        uncertainty = pixel_uncertainty(fit, settings, threads=threads)
    for index in kept:
        coil_images, misfit = fit.coil_images(index)
        image = finish(frames[index], coil_images, fit.solution, keep_maps=keep_maps)
        image = dataclasses.replace(image, joint_frames=len(frames), misfit=misfit)
        if uncertainty is not None:
            std = _deviation(frames[index], uncertainty.variance[index])
            image = dataclasses.replace(image, std=std, held_out=uncertainty.held_out)
        yield image


def _inferred(start: Fit, settings: ReconstructionSettings, keep_maps: bool) -> SliceImage:
    from sparsecli.mri.inference import infer

    posterior, (frame,) = infer(start, settings.seed), start.frames
    coil_images, misfit = posterior.fit.coil_images(0)
    return dataclasses.replace(
        finish(frame, coil_images, posterior.fit.solution, keep_maps=keep_maps),
        misfit=misfit,
        noise=posterior.noise * frame.calibration.scale,
        std=_deviation(frame, posterior.variance),
        bounds=posterior.bounds,
    )


def _deviation(frame: Frame, variance: Array) -> Array:
    """The standard deviation in the input's units, from the solver's variance."""
    layout = frame.layout
    deviation = layout.gain * frame.calibration.scale * np.sqrt(layout.of_variance(layout.turn(variance)))
    return np.asarray(deviation, np.float32)
