"""Holding a header against its acquisitions. What is clear is mended with a note, and the rest refused."""

import dataclasses
import math

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted
from sparsecli.formats.scans.acquisitions import COUNTERS, STEPS, Acquisitions, numbered
from sparsecli.formats.scans.description import ScanDescription
from sparsecli.formats.scans.scan import MIN_SIDE

# Rounding to a multiple of the acceleration adds a few lines. Past this multiple the counter means more.
MAX_MATRIX_GROWTH = 1.25
# Off-resonance moves the echo by a few lines. The header's centre is wrong only if no line within this reach
# of it has more than this share of the strongest line's energy.
CENTRE_REACH, CENTRE_SHARE = 3, 0.1
# A free counter tells images apart if this share of the readouts would coincide without it, and not with it.
COINCIDING_SHARE = 0.9


def image_numbers(entries: Array) -> Array:
    """A number for the image that each readout belongs to."""
    return numbered(*(entries[counter] for counter in COUNTERS.values()))


def with_one_coil_array(
    acquisitions: Acquisitions, description: ScanDescription, imaging: Array, notes: list[str]
) -> Array:
    """The readouts without any whole images from other coils, such as the body coil's."""
    counts = imaging["active_channels"]
    declared = description.coils or 0
    coils = declared if declared in counts else int(np.sort(counts)[len(counts) // 2])
    is_other, images = counts != coils, image_numbers(imaging)
    is_stray = is_other & np.isin(images, images[~is_other])
    acquisitions.require(imaging, ~is_stray & (counts > 0), "active_channels", f"but the others have {coils}")
    if declared and declared != coils:
        notes.append(f"The readouts have {counted(coils, 'coil')}, though receiverChannels is {declared}.")
    if is_other.any():
        notes.append(
            f"Left out {counted(len(np.unique(images[is_other])), 'image')} from "
            f"{counted(int(counts[is_other][0]), 'coil')} in place of {coils}, as from the body coil."
        )
    return np.asarray(imaging[~is_other])


def check_counter_limits(
    acquisitions: Acquisitions, description: ScanDescription, imaging: Array, notes: list[str]
) -> None:
    """A slice or contrast past its limit is kept if it has about as many readouts as the others."""
    for counter, last in description.last_values.items():
        values, field = imaging[counter], f"encodingLimits/{counter}/maximum"
        sizes = np.bincount(values)
        is_whole = 2 * sizes[values] >= sizes.max()
        acquisitions.require(imaging, (values <= last) | is_whole, counter, f"but {field} is {last}")
        if values.max() > last:
            notes.append(f"The {counter}s go up to {values.max()}, though {field} is {last}.")


def with_free_counters(imaging: Array, notes: list[str]) -> Array:
    """Where a counter of no fixed meaning tells whole images apart, they become acquisition sets."""
    places = numbered(image_numbers(imaging), *(imaging[name] for name in (*STEPS, "average")))
    if (np.bincount(places)[places] > 1).mean() < COINCIDING_SHARE:
        return imaging
    free = {f"user[{n}]": values for n, values in enumerate(imaging["user"].T)} | {
        "segment": imaging["segment"]
    }
    telling = {
        name: values
        for name, values in free.items()
        if values.min() < values.max() and np.unique(values, return_counts=True)[1].min() >= MIN_SIDE
    }
    for names in (*([name] for name in telling), list(telling)):
        if numbered(places, *map(telling.__getitem__, names)).max() + 1 >= COINCIDING_SHARE * len(imaging):
            imaging = imaging.copy()
            imaging["set"] = numbered(imaging["set"], *map(telling.__getitem__, names))
            notes.append(f"The same lines recur under {' and '.join(names)}, taken as acquisition sets.")
            return imaging
    if not imaging["trajectory_dimensions"].any():
        notes.append("The same lines recur with no counter to tell them apart, and are averaged (--loops).")
    return imaging


def with_loops(index: Array, is_imaging: Array, loops: str, source: str) -> Array:
    """The index with the counters of nested loops, given as 'phase=256,contrast=3', outermost first."""
    lengths = {name: int(length) for name, _, length in (loop.partition("=") for loop in loops.split(","))}
    if math.prod(lengths.values()) != (count := int(is_imaging.sum())):
        raise InputError(
            f"--loops gives {math.prod(lengths.values()):,} readouts, but {source} has {count:,}."
        )
    fields = COUNTERS | {"phase": STEPS[0], "partition": STEPS[1], "average": "average"}
    places = dict(zip(lengths, np.unravel_index(np.arange(count), tuple(lengths.values())), strict=True))
    index = index.copy()
    for name, counter in fields.items():
        index[counter][is_imaging] = places.get(name, 0)
    return index


def refuse_running_counter(acquisitions: Acquisitions, imaging: Array) -> None:
    """More lines than samples, all simply counted through, hide loops that only the user knows."""
    count, samples = len(imaging), int(imaging["number_of_samples"].max())
    if count <= samples or not np.array_equal(imaging[STEPS[0]], np.arange(count)):
        return
    lines = next((n for n in (samples, samples // 2) if count % n == 0), count)
    loops = [f"phase={lines}", f"contrast={count // lines}"][: 1 + (lines < count)]
    # Where the lines are the outer loop, the ends of every image's k-space lie at the ends of the scan.
    energy = _energies(
        acquisitions, imaging[[lines // 2, count // 2 + lines // 2 * (count // lines % 2 == 0)]]
    )
    suggested = ",".join(loops if energy[0] < CENTRE_SHARE * energy[1] else loops[::-1])
    raise InputError(
        f"{acquisitions.source} has {count:,} readouts under one running line counter, "
        "as Pulseq writes them, so it does not say what its loops are. Name them, outermost first: "
        f"perhaps --loops {suggested}. If they are spokes or spiral arms, give --trajectory."
    )


def with_true_lines(
    acquisitions: Acquisitions, description: ScanDescription, imaging: Array, notes: list[str]
) -> ScanDescription:
    """A Cartesian scan's description, centred on its energy, with a matrix that holds its lines."""
    centres = [
        length // 2 if centre is None else centre
        for centre, length in zip(description.centres, description.encoded.matrix[1:], strict=True)
    ]
    slices = np.unique(imaging["slice"])
    middle = imaging[imaging["slice"] == slices[len(slices) // 2]]
    for axis, field in enumerate(STEPS):
        first, last = int(imaging[field].min()), int(imaging[field].max())
        if first == last and axis:
            continue
        kind, length = ("line", "partition")[axis], description.encoded.matrix[axis + 1]
        peak = _misplaced_peak(acquisitions, middle, axis, centres)
        if peak is not None and _side(first, last, peak) <= MAX_MATRIX_GROWTH * length:
            notes.append(f"The centre is {kind} {peak}, by its energy, and not the header's {centres[axis]}.")
            centres[axis] = peak
        if (needed := _side(first, last, centres[axis])) <= length:
            continue
        name = f"encodedSpace/matrixSize/{'yz'[axis]}"
        reach = np.abs(imaging[field].astype(np.int32) - centres[axis])
        problem = f"outside {name}, {length}, with the center at {centres[axis]}"
        acquisitions.require(imaging, 2 * reach <= MAX_MATRIX_GROWTH * length, field, problem)
        notes.append(
            f"The {kind}s need a matrix of {needed}, though {name} is {length}. Its field of view stays."
        )
        encoded, image = description.encoded.refined(axis + 1, needed), description.image
        if math.isclose(image.spacing[axis + 1], description.encoded.spacing[axis + 1]):
            image = image.refined(axis + 1, round(image.matrix[axis + 1] * needed / length))
        description = dataclasses.replace(description, encoded=encoded, image=image)
    return dataclasses.replace(description, centres=tuple(centres))


def _side(first: int, last: int, centre: int) -> int:
    """The shortest axis that holds these lines with the centre at n // 2."""
    return max(2 * (centre - first), 2 * (last - centre) + 1)


def _misplaced_peak(acquisitions: Acquisitions, entries: Array, axis: int, centres: list[int]) -> int | None:
    """The strongest line or partition, if it is far from the centre and the others are much weaker."""
    distances = np.abs(entries[STEPS[1 - axis]].astype(np.int32) - centres[1 - axis])
    order = np.argsort(distances, kind="stable")
    steps, firsts = np.unique(entries[STEPS[axis]][order], return_index=True)
    energy = _energies(acquisitions, entries[order[firsts]])
    near = energy[np.abs(steps.astype(np.int32) - centres[axis]) <= CENTRE_REACH]
    is_misplaced = max(near.max(initial=0), np.median(energy)) < CENTRE_SHARE * energy.max() < np.inf
    return int(steps[energy.argmax()]) if is_misplaced else None


def _energies(acquisitions: Acquisitions, entries: Array) -> Array:
    with np.errstate(invalid="ignore"):  # What is not finite is named later.
        return np.array([np.square(np.abs(v), dtype=float).sum() for v, _ in acquisitions.samples(entries)])
