"""The closing summary of a reconstruction."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsecli.core.errors import counted, listing
from sparsecli.core.result import Report, Scalar
from sparsecli.jobs.mri_pieces import Answer, Inputs
from sparsecli.linear.operators import Array
from sparsecli.mri.scores import Score
from sparsecli.options.reconstruct import ReconstructOptions

_UNSCORED = Score(psnr=math.nan, hfen=math.nan)


@dataclass(frozen=True)
class SliceRecord:
    """What is kept of a slice once its images are written."""

    sampled: float
    ignored_samples: int
    residuals: Array
    converged: bool
    noise: float
    signal: float
    live_coils: int
    virtual_coils: int
    map_sets: int
    calibration_lines: int
    psnr: float
    hfen: float
    zero_filled_psnr: float
    zero_filled_hfen: float

    @classmethod
    def of(cls, answer: Answer) -> Self:
        """The record of a worker's answer."""
        result, score, baseline = (
            answer.result,
            answer.score or _UNSCORED,
            answer.zero_filled_score or _UNSCORED,
        )
        return cls(
            sampled=float(answer.mask.mean()),
            ignored_samples=answer.ignored_samples,
            residuals=result.residuals,
            converged=result.converged,
            noise=result.noise,
            signal=result.signal,
            live_coils=result.live_coils,
            virtual_coils=result.virtual_coils,
            map_sets=result.map_sets,
            calibration_lines=result.calibration_lines,
            psnr=score.psnr,
            hfen=score.hfen,
            zero_filled_psnr=baseline.psnr,
            zero_filled_hfen=baseline.hfen,
        )

    @property
    def iterations(self) -> int:
        return len(self.residuals)

    @property
    def is_scored(self) -> bool:
        return not math.isnan(self.psnr)


def summarise(inputs: Inputs, options: ReconstructOptions, records: list[SliceRecord]) -> Report:
    """The report on a volume of which at least one slice is not empty."""
    slices, coils, readout, phase = inputs.scan.kspace.shape
    filled = [record for record in records if record.signal]
    sampled = float(np.mean([record.sampled for record in filled]))
    noise, signal = np.median([(record.noise, record.signal) for record in filled], axis=0)
    metrics: dict[str, Scalar] = {
        "slices": slices,
        "coils": coils,
        "acceleration": 1 / sampled,
        "noise": float(noise),
        "virtual_coils": max(record.virtual_coils for record in filled),
        "map_sets": max(record.map_sets for record in filled),
        "iterations": max(record.iterations for record in filled),
        "converged": all(record.converged for record in filled),
    }
    read = [
        f"{counted(slices, 'slice')}, {counted(coils, 'coil')}, {readout} readout × {phase} phase samples",
        f"{sampled:.0%} of k-space (R = {1 / sampled:.1f}); {_mask_origin(inputs)}",
    ]
    assumed = [f"k-space is centred, with the axes [{', '.join(inputs.scan.kspace.stored_axes)}]"]
    learned = [f"noise σ = {noise:.3g} per sample, {noise / signal:.1%} of bright tissue"]
    if metrics["iterations"] == 0:
        border = "" if sampled == 1 else " inside a border of zeros"
        learned.append(f"fully sampled{border}, so the image is the plain root sum of squares")
    else:
        frame = f"{options.wavelet} and finite differences" if options.wavelet else "undecimated Haar bands"
        weight = (
            "the automatic weight"
            if options.weight_scale == 1
            else f"{options.weight_scale:g} times the automatic weight"
        )
        assumed.append(f"a {options.prior} prior on {frame}, with {weight}")
        learned += _calibration_lines(inputs, filled)
        outcome = "converged" if metrics["converged"] else "stopped"
        learned.append(f"{outcome} after {_span(record.iterations for record in filled)} iterations")
    if scored := [record for record in records if record.is_scored]:
        for name in "psnr", "hfen", "zero_filled_psnr", "zero_filled_hfen":
            metrics[name] = float(np.mean([getattr(record, name) for record in scored]))
        learned.append(
            f"against the {'reference' if inputs.reference is not None else 'full scan'}: "
            f"PSNR {metrics['psnr']:.2f} dB, HFEN {metrics['hfen']:.3f} "
            f"(zero-filled: {metrics['zero_filled_psnr']:.2f} dB, {metrics['zero_filled_hfen']:.3f})"
        )
    return Report(read, assumed, learned, _warnings(inputs, options, records), metrics=metrics)


def _mask_origin(inputs: Inputs) -> str:
    if inputs.undersample is not None:
        return "thinned from the full scan"
    if inputs.mask is not None:
        return "the measured samples that the given mask keeps"
    return "zeros count as unmeasured" if inputs.scan.mask is None else "the mask came with the scan"


def _calibration_lines(inputs: Inputs, filled: list[SliceRecord]) -> list[str]:
    coils = inputs.scan.kspace.shape[1]
    if coils == 1:
        return []
    centre = f"from {_span(record.calibration_lines for record in filled)} centre lines"
    lines = [
        f"{_span(record.virtual_coils for record in filled)} virtual coils of {coils}; "
        f"coil maps {centre if inputs.maps is None else 'as given'}"
    ]
    if inputs.maps is None and (folded := sum(record.map_sets > 1 for record in filled)):
        lines.append(
            f"a second set of maps in {counted(folded, 'slice')}, for anatomy that folds over or moved"
        )
    return lines


def _warnings(inputs: Inputs, options: ReconstructOptions, records: list[SliceRecord]) -> list[str]:
    warnings = []
    if empty := [index for index, record in enumerate(records) if not record.signal]:
        warnings.append(f"Empty slices give images of zeros: {listing(empty)}.")
    if dead := max(inputs.scan.kspace.shape[1] - record.live_coils for record in records if record.signal):
        warnings.append(f"Left out {counted(dead, 'dead coil')}.")
    if ignored := sum(record.ignored_samples for record in records):
        warnings.append(f"Ignored {counted(ignored, 'sample')} with data outside the scan's own mask.")
    if unsettled := [index for index, record in enumerate(records) if not record.converged]:
        remedy = "Give more --iterations" + (", or leave the flag out." if options.iterations else ".")
        warnings.append(
            f"Did not converge in {counted(len(unsettled), 'slice')} ({listing(unsettled)}). {remedy}"
        )
    if inputs.reference is not None and not any(record.is_scored for record in records):
        warnings.append("The reference is zero throughout, so nothing was scored.")
    return warnings


def _span(values: Iterable[int]) -> str:
    distinct = sorted(set(values))
    return str(distinct[0]) if len(distinct) == 1 else f"{distinct[0]} to {distinct[-1]}"
