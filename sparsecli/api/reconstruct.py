"""`sparsecli.reconstruct`."""

from numpy.typing import ArrayLike

from sparsecli.api.arguments import with_nan, with_zeros
from sparsecli.api.calls import MemoryWriter, solved
from sparsecli.core.errors import InputError
from sparsecli.core.progress import OrderedMap, Progress
from sparsecli.core.result import Datasets, Report, Result
from sparsecli.formats.arrays.views import with_pairs_joined
from sparsecli.formats.scans.inputs import ScanInputs
from sparsecli.formats.scans.kspace import array_scan
from sparsecli.formats.scans.parts import NamedArray
from sparsecli.formats.scans.trajectory import radial_scan, trajectory_scan
from sparsecli.jobs.reconstruct.read import scan_choices
from sparsecli.jobs.reconstruct.solve import reconstruct_scan
from sparsecli.options.reconstruct import ReconstructOptions


def reconstruct(
    kspace: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    prior: str = "student-t",
    weight_scale: float = 1.0,
    wavelet: str | None = None,
    iterations: int | None = None,
    undersample: float | None = None,
    reference: ArrayLike | None = None,
    axes: str | None = None,
    trajectory: ArrayLike | None = None,
    matrix: int | None = None,
    spokes_per_frame: int | None = None,
    spoke_angle: float | None = None,
    trajectory_unit: str = "auto",
    gradient_delays: str = "auto",
    domain: str = "auto",
    joint: str = "auto",
    inference: str = "map",
    maps: ArrayLike | None = None,
    save_maps: bool = False,
    uncertainty: bool = False,
    seed: int = 0,
    workers: int = 1,
) -> Result:
    """Reconstruct MRI images from undersampled k-space, as `sparsecli reconstruct` does.

    Args:
        kspace: Complex samples [slice, coil, readout, phase], or one plane. With a `trajectory` they are
            [slice, coil, shot, sample]. Masked samples were not measured.
        mask: True where measured. Without it, zeros count as unmeasured.
        prior: student-t, laplace (the classical ℓ1), normal-jeffreys, generalised-hyperbolic, horseshoe,
            spike-and-slab, exponential-power or gaussian.
        weight_scale: A multiple of the automatic weight. More is smoother.
        wavelet: Use this orthonormal wavelet, such as db4, with finite differences. Without it: undecimated
            Haar.
        iterations: Run exactly this many iterations. Without it: until the residuals are small.
        undersample: Keep one line in R of a full scan, and score against the full one.
        reference: Images, or full k-space, to score the result against.
        axes: The order of the axes, such as "coil,readout,phase". Three axes need it.
        trajectory: The positions [shot, sample, 2 or 3] of radial or spiral samples.
        matrix: The side of a radial or spiral scan's image. Without it: from the header or the samples'
            spacing.
        spokes_per_frame: Cut a radial or spiral scan into frames of this many spokes.
        spoke_angle: In place of a trajectory: the lines are spokes, each so many degrees past the last.
        trajectory_unit: cycles/pixel, half-cycles/pixel, radians/pixel, cycles/fov, 1/m, 1/mm or rad/m. auto
            tells it from the reach.
        gradient_delays: auto corrects those that the spokes show; ignore takes the trajectory as it is.
        domain: Whether the array is kspace or a complex image. auto tells by its energy.
        joint: auto solves a series' frames, or a volume's planes, together; never solves each alone.
        inference: map finds the mode. variational goes on to the posterior mean and its own `std`.
        maps: Coil maps, in place of those from the centre of k-space.
        save_maps: Keep the coil maps in the result.
        uncertainty: Give each pixel a standard deviation, calibrated on held-out samples.
        seed: The seed of every random choice.
        workers: The processes to use.

    Returns:
        The datasets of a result file. `result["reconstruction"]` is [slice, readout, phase].

    Raises:
        ValueError: The input or a keyword is wrong.
    """
    options = ReconstructOptions.from_values(
        {
            "prior": prior,
            "weight_scale": weight_scale,
            "wavelet": wavelet,
            "iterations": iterations,
            "undersample": undersample,
            "axes": axes,
            "matrix": matrix,
            "spokes_per_frame": spokes_per_frame,
            "spoke_angle": spoke_angle,
            "trajectory_unit": trajectory_unit,
            "gradient_delays": gradient_delays,
            "domain": domain,
            "joint": joint,
            "inference": inference,
            "save_maps": save_maps,
            "uncertainty": uncertainty,
            "seed": seed,
            "workers": workers,
        }
    )
    if mask is not None and undersample is not None:
        raise InputError("mask and undersample both choose the samples; give only one of them.")
    samples = NamedArray(with_pairs_joined(with_zeros(kspace)), "The k-space")
    if options.spoke_angle is not None:
        if trajectory is not None:
            raise InputError("trajectory and spoke_angle both place the samples; give only one of them.")
        scan = radial_scan(samples, options.spoke_angle, options.axes, "array")
    elif (positions := _named(trajectory, "The trajectory")) is None:
        scan = array_scan(samples, options.axes, "array")
    else:
        scan = trajectory_scan(samples, positions, options.axes, "array")
    inputs = ScanInputs.gather(
        scan,
        scan_choices(options),
        mask=None if mask is None else NamedArray(with_zeros(mask), "The mask"),
        maps=_named(maps, "The coil maps"),
        reference=_named(reference, "The reference"),
    )

    def solve(map_pieces: OrderedMap, progress: Progress) -> tuple[Datasets, Report]:
        writer = MemoryWriter()
        report = reconstruct_scan(
            inputs, options, writer, map_pieces=map_pieces, threads=options.workers or 1, progress=progress
        )
        return writer.datasets(), report

    return solved(options, solve)


def _named(values: ArrayLike | None, name: str) -> NamedArray | None:
    return None if values is None else NamedArray(with_nan(values), name)
