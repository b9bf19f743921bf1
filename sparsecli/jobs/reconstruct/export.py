"""From the workers' answers to the datasets of a result, and its exports."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sparsecli.core.arrays import Array, padded_rows
from sparsecli.formats.arrays import bart
from sparsecli.formats.arrays.export import write_animation, write_montage, write_npy
from sparsecli.formats.scans.dicom import write_dicom
from sparsecli.formats.scans.inputs import ScanInputs
from sparsecli.formats.scans.nifti import write_nifti
from sparsecli.formats.scans.scan import MAP_AXES
from sparsecli.jobs.context import Exporter, Writer
from sparsecli.mri.espirit import MAX_SETS
from sparsecli.mri.images import SliceImage
from sparsecli.mri.layout import resized_image
from sparsecli.mri.pieces import PieceResult, SliceScores, score_slice
from sparsecli.mri.scores import Agreement

_PLANE = ("readout", "phase")


@dataclass(frozen=True)
class PieceRecord:
    """What is kept of a piece once its images are written."""

    sampled: float
    ignored_samples: int
    is_whitened: bool
    residuals: Array
    converged: bool
    noise: float
    signal: float
    live_coils: int
    virtual_coils: int
    map_sets: int
    calibration_lines: int
    held_out: float
    joint_frames: int
    has_pooled_maps: bool
    misfit: float
    bounds: Array
    agreement: Agreement | None

    @classmethod
    def of(cls, answer: PieceResult) -> Self:
        """The record of a worker's answer."""
        result = answer.result
        return cls(
            sampled=float(answer.mask.mean()),
            ignored_samples=answer.ignored_samples,
            is_whitened=answer.is_whitened,
            residuals=result.residuals,
            converged=result.converged,
            noise=result.noise,
            signal=result.signal,
            live_coils=result.live_coils,
            virtual_coils=result.virtual_coils,
            map_sets=result.map_sets,
            calibration_lines=result.calibration_lines,
            held_out=result.held_out,
            joint_frames=result.joint_frames,
            has_pooled_maps=result.has_pooled_maps,
            misfit=result.misfit,
            bounds=result.bounds,
            agreement=answer.agreement,
        )

    @property
    def iterations(self) -> int:
        return len(self.residuals)


class ReconstructionOutput:
    """Takes the answers in order. It holds back one volume, or one entry of the result's first axis."""

    def __init__(self, writer: Writer, inputs: ScanInputs) -> None:
        self._writer, self._inputs = writer, inputs
        self._series = {axis: length for axis, length in inputs.lengths.items() if axis not in _PLANE}
        self._planes: list[PieceResult] = []
        self._held: dict[str, list[Array]] = {}
        self.records: list[PieceRecord] = []
        self.scores: list[SliceScores | None] = []

    def add(self, answer: PieceResult) -> None:
        """Take the next piece's answer."""
        self.records.append(PieceRecord.of(answer))
        if not self._inputs.scan.is_volume:
            self._write_slice(answer)
            self._write_mask(answer.mask, _PLANE, (*self._series.values(),))
            return
        self._planes.append(answer)
        if len(self._planes) == self._inputs.pieces_per_frame:
            for restacked in _as_slices(self._planes):
                self._write_slice(restacked)
            self._write_mask(answer.mask, ("phase", "partition"), (*self._inputs.scan.counts.values(),))
            self._planes = []

    def finish(self) -> None:
        """Write what has one value for each slice or piece, and the geometry."""
        scan, records, put = self._inputs.scan, self.records, self._writer.append
        axes, shape = tuple(self._series), tuple(self._series.values())
        if any(self.scores):
            for name in "psnr", "hfen":
                values = [math.nan if s is None else getattr(s.achieved, name) for s in self.scores]
                put(name, np.reshape(values, shape), axes)
        if scan.is_volume:
            axes, shape = (*axes[:-1], "plane"), (*shape[:-1], -1)
        for name in "noise", "iterations", "converged":
            put(name, np.reshape([getattr(record, name) for record in records], shape), axes)
        if longest := max(record.iterations for record in records):
            for column, name in enumerate(("primal_residual", "dual_residual")):
                residuals = padded_rows([record.residuals[:, column] for record in records])
                put(name, residuals.astype(np.float32).reshape(*shape, longest), (*axes, "iteration"))
        if any(len(record.bounds) for record in records):
            bounds = padded_rows([record.bounds for record in records])
            put("bound", bounds.reshape(*shape, bounds.shape[1]), (*axes, "outer_iteration"))
        if (geometry := scan.geometry) is not None:
            put("voxel_size", geometry.voxel_size, ("image_axis",))
            if geometry.directions is not None and geometry.positions is not None:
                put("direction", geometry.directions, ("image_axis", "patient_axis"))
                put("position", geometry.positions, ("slice", "patient_axis"))

    def _write_slice(self, answer: PieceResult) -> None:
        result, inputs = answer.result, self._inputs
        self.scores.append(answer.scores)
        images = {
            "reconstruction": result.magnitude,
            "image": result.image,
            "zero_filled": result.zero_filled,
            "std": result.std,
        }
        axes, shape = tuple(self._series), tuple(self._series.values())
        for name, image in (images | {"reference": answer.reference}).items():
            if image is not None:
                self._write(name, image, (*axes, *_PLANE), shape)
        if result.maps is not None:
            sets = MAX_SETS if inputs.maps is None else inputs.maps.shape[1]
            maps = resized_image(result.maps, inputs.map_plane)
            maps = np.pad(maps, [(0, sets - len(maps)), (0, 0), (0, 0), (0, 0)])
            self._write(
                "maps", maps, (*axes, *MAP_AXES[1:3], *self._named(_PLANE, maps.shape[2:], "map")), shape
            )

    def _write_mask(self, mask: Array, axes: tuple[str, ...], series: tuple[int, ...]) -> None:
        *outer, _ = self._series
        last = "slab" if self._inputs.scan.is_volume else "slice"
        self._write("mask", mask, (*outer, last, *self._named(axes, mask.shape, "encoded")), series)

    def _named(self, axes: tuple[str, ...], shape: tuple[int, ...], prefix: str) -> list[str]:
        """One name means one length, so an axis that is longer or shorter than the image's gets another."""
        lengths = self._inputs.lengths
        return [a if lengths.get(a, n) == n else f"{prefix}_{a}" for a, n in zip(axes, shape, strict=True)]

    def _write(self, name: str, values: Array, axes: tuple[str, ...], series: tuple[int, ...]) -> None:
        held = self._held.setdefault(name, [])
        held.append(values)
        if len(held) == math.prod(series[1:]):
            self._writer.append(name, np.reshape(held, (1, *series[1:], *values.shape)), axes)
            held.clear()


def _as_slices(planes: list[PieceResult]) -> Iterator[PieceResult]:
    """A volume's planes [phase, partition] as its slices [readout, phase], scored."""
    references = [plane.reference for plane in planes if plane.reference is not None]
    for partition in range(planes[0].result.magnitude.shape[1]):
        images: dict[str, Any] = {
            name: np.stack([getattr(plane.result, name)[:, partition] for plane in planes])
            for name in ("magnitude", "image", "zero_filled", "std")
            if getattr(planes[0].result, name) is not None
        }
        result = SliceImage(**images)
        reference = np.stack([plane[:, partition] for plane in references]) if references else None
        yield PieceResult(result, planes[0].mask, reference, score_slice(result, reference))


EXPORTERS: dict[str, Exporter] = {
    ".npy": lambda result, path: write_npy(result["reconstruction"], path),
    ".png": lambda result, path: write_montage(result["reconstruction"], path),
    ".gif": lambda result, path: write_animation(result["reconstruction"], path),
    ".nii": functools.partial(write_nifti, compressed=False),
    ".nii.gz": functools.partial(write_nifti, compressed=True),
    ".dcm": write_dicom,
    ".cfl": lambda result, path: bart.write_data(result["image"], result.axes["image"], path),
    ".hdr": lambda result, path: bart.write_header(result["image"].shape, result.axes["image"], path),
}
