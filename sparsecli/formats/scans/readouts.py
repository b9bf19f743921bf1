"""One image of a raw file: its readouts put in their places, its calibration and its noise."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.machine import require_memory
from sparsecli.formats.scans.acquisitions import COUNTERS, REVERSED, STEPS, Acquisitions, has, kept_samples
from sparsecli.formats.scans.description import ScanDescription
from sparsecli.formats.scans.scan import LIMITS, MAX_IMAGES, ScanFrame
from sparsecli.mri.sampling import CALIBRATION_SIDE

# A volume whose full centre is narrower than this borrows the centre of its other repetitions.
OWN_CENTRE_LINES = 8
# Readouts averaged into each borrowed line. More lowers the maps' noise, and takes longer to read.
BORROWED_READOUTS = 4


def cartesian_places(
    acquisitions: Acquisitions, centres: tuple[int | None, ...], entries: Array, matrix: tuple[int, ...]
) -> Array:
    """Each readout's first sample, line and partition on the grid [entry, 3].

    A calibration scan may count from its own first line, so it gives no `centres`, and is taken as symmetric.
    """
    kept = kept_samples(entries)
    problem = f"more than encodedSpace/matrixSize/x, which is {matrix[0]}"
    acquisitions.require(entries, kept <= matrix[0], "number_of_samples", problem)
    centre = entries["center_sample"].astype(np.int32)
    skipped = np.where(has(entries, REVERSED), entries["discard_post"], entries["discard_pre"])
    # Some writers leave center_sample 0, and others count it from the other end.
    starts = np.where(centre == 0, matrix[0] // 2 - kept // 2, matrix[0] // 2 - centre + skipped)
    starts[(kept == matrix[0]) & (np.abs(starts) == 1)] = 0
    problem = f"which puts samples outside encodedSpace/matrixSize/x, {matrix[0]}"
    acquisitions.require(entries, (starts >= 0) & (starts + kept <= matrix[0]), "center_sample", problem)

    places = np.zeros((len(entries), 3), np.int32)
    places[:, 0] = starts
    for axis, length in enumerate(matrix[1:], start=1):
        field, middle = STEPS[axis - 1], centres[axis - 1]
        steps = entries[field].astype(np.int64)
        middle = (steps.min() + steps.max() + 1) // 2 if middle is None else middle
        lines = steps - middle + length // 2
        problem = f"outside encodedSpace/matrixSize/{'xyz'[axis]}, {length}, with the center at {middle}"
        acquisitions.require(entries, (lines >= 0) & (lines < length), field, problem)
        places[:, axis] = lines
    return places


class FrameReader:
    """Reads the frames in the order of `counts`.

    `imaging`, `separate` and `noise` are entries of the index, sorted by their counters.
    """

    def __init__(
        self,
        acquisitions: Acquisitions,
        description: ScanDescription,
        imaging: Array,
        separate: Array,
        noise: Array,
    ) -> None:
        self._acquisitions, self._description, self._centres = acquisitions, description, description.centres
        self._imaging, self._separate, self._noise = imaging, separate, noise
        self.coils = int(imaging["active_channels"][0])
        self.matrix = description.encoded.matrix[: 3 if np.ptp(imaging[STEPS[1]]) else 2]
        labels = {axis: np.unique(imaging[counter]) for axis, counter in COUNTERS.items()}
        self.counts = {
            axis: len(values) for axis, values in labels.items() if len(values) > 1 or axis == "slice"
        }
        if (images := math.prod(self.counts.values())) > MAX_IMAGES:
            raise InputError(
                f"The counters of {acquisitions.source} give {images:,} images. The limits are {LIMITS}."
            )
        ranks = [np.searchsorted(labels[axis], imaging[counter]) for axis, counter in COUNTERS.items()]
        shape = [len(values) for values in labels.values()]
        sizes = np.bincount(np.ravel_multi_index(ranks, shape), minlength=np.prod(shape))
        self._bounds = np.concatenate([[0], np.cumsum(sizes)])
        self.max_readouts = int(sizes.max())

    def cartesian(self, index: int) -> ScanFrame:
        """A frame on the encoded grid. Readouts of the same line are averaged."""
        entries = self._imaging[self._bounds[index] : self._bounds[index + 1]]
        if len(entries) == 0:
            return ScanFrame(np.zeros((self.coils, *self.matrix), np.complex64))
        places = cartesian_places(self._acquisitions, self._centres, entries, self.matrix)
        kspace, averages = self._gridded(entries, places)
        noise = self._covariance(entries)
        return ScanFrame(
            kspace,
            calibration=self._calibration(entries[0], places),
            noise=None if noise is None else noise / averages,
        )

    def non_cartesian(self, index: int, *, positions: Array | None) -> ScanFrame:
        """A frame's shots, at their own positions or at those of their lines. Averages are more shots."""
        entries = self._imaging[self._bounds[index] : self._bounds[index + 1]]
        if len(entries) == 0:
            return ScanFrame(np.zeros((self.coils, 0, 0), np.complex64), trajectory=np.zeros((0, 0, 2)))
        kept = kept_samples(entries)
        require_memory(32 * self.coils * int(kept.sum()), f"One image of {self._acquisitions.source}")
        shots = list(self._trimmed(entries, positions))
        kspace = np.concatenate([values for values, _ in shots], axis=1)
        points = np.concatenate([points[:, :3] for _, points in shots], dtype=np.float64)
        partitions = self._description.encoded.matrix[2]
        # A third number may also be a density weight, which is never negative.
        is_volume = points.shape[1] == 3 and (
            positions is not None or (partitions > 1 and points[:, 2].min() < 0)
        )
        if not is_volume:
            points = points[:, :2]
        if not is_volume and len(self.matrix) == 3:
            centre = partitions // 2 if self._centres[1] is None else self._centres[1]
            points = np.column_stack([points, np.repeat(entries[STEPS[1]] - float(centre), kept)])
        shape = (len(entries), -1) if (kept == kept[0]).all() else (1, -1)
        return ScanFrame(
            kspace.reshape(self.coils, *shape),
            noise=self._covariance(entries),
            trajectory=points.reshape(*shape, points.shape[1]),
        )

    def _trimmed(self, entries: Array, positions: Array | None = None) -> Iterator[tuple[Array, Array]]:
        spans = entries[["discard_pre", "discard_post", "trajectory_dimensions", STEPS[0]]].tolist()
        for (before, after, dimensions, line), (values, points) in zip(
            spans, self._acquisitions.samples(entries), strict=True
        ):
            kept = slice(before, values.shape[1] - after)
            points = points.reshape(-1, dimensions or 1) if positions is None else positions[line]
            yield values[:, kept], points[kept]

    def _gridded(self, entries: Array, places: Array) -> tuple[Array, float]:
        """K-space [coil, readout, phase(, partition)], and how many readouts share a sample on average."""
        readout, lines, partitions = (*self.matrix, 1)[:3]
        # Each readout is contiguous here, which makes the loop cheap beside the reading.
        rows = np.zeros((lines * partitions, self.coils, readout), np.complex64)
        numbers, starts = places[:, 1] * partitions + places[:, 2], places[:, 0]
        spans = np.column_stack([numbers, starts, starts + kept_samples(entries), has(entries, REVERSED)])
        averages = 1.0
        with np.errstate(invalid="ignore", over="ignore"):  # What is not finite is named later.
            for (number, start, stop, is_reversed), (values, _) in zip(
                spans.tolist(), self._trimmed(entries), strict=True
            ):
                target = rows[number, :, start:stop]
                target += values[:, ::-1] if is_reversed else values
            if len(np.unique(numbers)) < len(numbers):
                hits = np.zeros((len(rows), 1, readout), np.float32)
                for number, start, stop, _ in spans.tolist():
                    hits[number, 0, start:stop] += 1
                rows /= np.maximum(hits, 1)
                averages = 1 / float(np.mean(1 / hits[hits > 0]))
        return np.moveaxis(rows, 0, -1).reshape(self.coils, *self.matrix), averages

    def _calibration(self, first: Array, places: Array) -> Array | None:
        """The slice's separate calibration or, for a volume with no centre, that of its repetitions."""
        if self.coils == 1:
            return None
        entries = self._separate[self._separate["slice"] == first["slice"]]
        if len(entries):
            for counter in COUNTERS.values():
                same = entries[counter] == first[counter]
                entries = entries[same if same.any() else entries[counter] == entries[counter].min()]
            return self._gridded(
                entries, cartesian_places(self._acquisitions, (None, None), entries, self.matrix)
            )[0]
        if len(self.matrix) == 2:
            return None
        own = np.unique(places[self._is_central(places, OWN_CENTRE_LINES), 1:], axis=0)
        if len(own) == OWN_CENTRE_LINES**2:
            return None
        imaging = self._imaging
        entries = imaging[(imaging["slice"] == first["slice"]) & (imaging["contrast"] == first["contrast"])]
        pooled = cartesian_places(self._acquisitions, self._centres, entries, self.matrix)
        central = np.flatnonzero(self._is_central(pooled, CALIBRATION_SIDE))
        lines = pooled[central, 1].astype(np.int64) << 16 | pooled[central, 2]
        if len(np.unique(lines)) == self._is_central(np.unique(places, axis=0), CALIBRATION_SIDE).sum():
            return None
        order = np.argsort(lines, kind="stable")
        rank = np.arange(len(order)) - np.searchsorted(lines[order], lines[order])
        chosen = central[order[rank < BORROWED_READOUTS]]
        return self._gridded(entries[chosen], pooled[chosen])[0]

    def _is_central(self, places: Array, side: int) -> Array:
        offsets = places[:, 1 : len(self.matrix)] - np.array(self.matrix[1:]) // 2
        return np.asarray(((offsets >= -(side // 2)) & (offsets < side // 2)).all(axis=1))

    def _covariance(self, entries: Array) -> Array | None:
        """That of these readouts' samples: noise power is inversely proportional to the dwell time."""
        if self._noise_scan is None:
            return None
        dwell, noise_dwell = (float(np.median(part["sample_time_us"])) for part in (entries, self._noise))
        ratio = noise_dwell / dwell if 0 < dwell < np.inf and 0 < noise_dwell < np.inf else 1.0
        return self._noise_scan * (ratio / self._description.noise_bandwidth)

    @functools.cached_property
    def _noise_scan(self) -> Array | None:
        total, count = np.zeros((self.coils, self.coils), np.complex128), 0
        for values, _ in self._trimmed(self._noise):
            if not np.isfinite(values).all():
                raise InputError(f"The noise scan of {self._acquisitions.source} is not finite. Remove it.")
            exact = values.astype(np.complex128)
            total += exact @ exact.conj().T
            count += values.shape[1]
        if not total.any():
            return None
        # A short scan tells each coil's variance better than their correlations, so those are shrunk.
        shrinkage = self.coils / (self.coils + count)
        return ((1 - shrinkage) * total + shrinkage * np.diag(total.diagonal())) / count
