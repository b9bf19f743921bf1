"""Options of `sparsecli reconstruct`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from sparsecli.core.errors import suggestion
from sparsecli.options.base import SolverOptions, flag

AXES = ("repetition", "contrast", "cardiac_phase", "slice", "coil", "readout", "phase", "partition")
LOOPS = (
    "repetition",
    "contrast",
    "cardiac_phase",
    "acquisition_set",
    "slice",
    "average",
    "phase",
    "partition",
)

PriorName = Literal[
    "student-t",
    "laplace",
    "normal-jeffreys",
    "generalised-hyperbolic",
    "horseshoe",
    "spike-and-slab",
    "exponential-power",
    "gaussian",
]


def _known_axes(axes: str) -> str:
    names = [name.strip() for name in axes.split(",")]
    for name in names:
        if name not in AXES:
            raise ValueError(f"'{name}' is not an axis. {suggestion(name, AXES)}")
    if len(set(names)) < len(names) or not {"readout", "phase"} <= set(names):
        raise ValueError("must name readout and phase, and no axis twice.")
    return ",".join(names)


def _known_loops(loops: str) -> str:
    parts = [loop.partition("=") for loop in loops.replace(" ", "").split(",")]
    for name, _, length in parts:
        if name not in LOOPS:
            raise ValueError(f"'{name}' is not a loop. {suggestion(name, LOOPS)}")
        if not (length.isdecimal() and 0 < int(length) < 65_536):
            raise ValueError(f"{name} needs a length from 1 to 65535, as in {name}=4.")
    if len({name for name, _, _ in parts}) < len(parts):
        raise ValueError("must name no loop twice.")
    return ",".join(map("".join, parts))


Axes = Annotated[str, AfterValidator(_known_axes)]
Loops = Annotated[str, AfterValidator(_known_loops)]
TrajectoryUnit = Literal[
    "auto", "cycles/pixel", "half-cycles/pixel", "radians/pixel", "cycles/fov", "1/m", "1/mm", "rad/m"
]


class ReconstructOptions(SolverOptions):
    """Reconstruct images from undersampled Cartesian, radial or spiral k-space.

    The mask, the noise, the coil maps and the prior's weight are found from the scan.
    """

    command = "reconstruct"
    input_name = "KSPACE"
    input_help = "K-space: Siemens .dat, ISMRMRD, fastMRI or other HDF5, BART .cfl, NumPy or MATLAB."
    exports = (".npy", ".png", ".gif", ".nii.gz", ".nii", ".dcm", ".cfl")
    examples = (
        "sparsecli reconstruct scan.h5 --plot scan.png",
        "sparsecli reconstruct full.h5 --undersample 4",
        "sparsecli reconstruct scan.h5 --uncertainty --plot scan.png",
        "sparsecli reconstruct cine.h5 --axes repetition,coil,readout,phase -o cine.gif",
        "sparsecli reconstruct meas.dat -o meas.dcm -o meas.nii.gz",
        "sparsecli reconstruct scans/*.h5 -o images/",
    )

    prior: PriorName = flag(
        "student-t",
        "student-t, laplace (the classical ℓ1), normal-jeffreys, generalised-hyperbolic, horseshoe, "
        "spike-and-slab, exponential-power or gaussian.",
        metavar="NAME",
    )
    joint: Literal["auto", "never"] = flag(
        "auto", "auto solves a series' frames, or a volume's planes, together; never solves each alone."
    )
    inference: Literal["map", "variational"] = flag(
        "map",
        "map finds the mode. variational goes on to the posterior mean and its own std, and learns the noise "
        "and the prior's scale from a bound on the evidence.",
    )
    weight_scale: float = flag(1.0, "A multiple of the automatic weight. More is smoother.", ge=1e-4, le=1e4)
    wavelet: str | None = flag(
        None,
        "Use this orthonormal wavelet, such as db4, with finite differences. Without it: undecimated Haar.",
        metavar="NAME",
    )
    iterations: int | None = flag(
        None, "Run exactly this many iterations. Without it: until the residuals are small.", ge=1, le=10_000
    )
    maps: Path | None = flag(None, "Coil maps to use in place of the scan's own.")
    save_maps: bool = flag(False, "Keep the coil maps in the result.", panel="Output")
    uncertainty: bool = flag(
        False, "Give each pixel a standard deviation, calibrated on held-out samples.", panel="Output"
    )

    mask: Path | None = flag(None, "Use only these lines or samples: true where measured.", panel="Scan")
    undersample: float | None = flag(
        None,
        "Keep one line in R of a full scan, and score against the full one.",
        metavar="R",
        panel="Scan",
        ge=1,
        le=64,
    )
    reference: Path | None = flag(None, "Score against these images, or this full scan.", panel="Scan")
    dataset: str | None = flag(
        None,
        "The dataset or variable that holds k-space, or a .dat file's measurement.",
        metavar="NAME",
        panel="Scan",
    )
    axes: Axes | None = flag(
        None, "The order of its axes, such as coil,readout,phase.", metavar="NAMES", panel="Scan"
    )
    loops: Loops | None = flag(
        None,
        "A raw file's loops, outermost first, in place of its counters: phase=256,contrast=3.",
        metavar="LOOPS",
        panel="Scan",
    )
    domain: Literal["auto", "kspace", "image"] = flag(
        "auto", "Whether an array is kspace or a complex image. auto tells by its energy.", panel="Scan"
    )
    noise_scan: Literal["auto", "ignore"] = flag(
        "auto",
        "auto uses a raw file's noise scan, checked against the data; ignore leaves it out.",
        panel="Scan",
    )
    trajectory: Path | None = flag(
        None, "The samples' positions, if a radial or spiral scan's file has none.", panel="Scan"
    )
    spoke_angle: float | None = flag(
        None,
        "In place of --trajectory: the lines are spokes, each this far past the last.",
        metavar="DEGREES",
        panel="Scan",
        ge=-360,
        le=360,
    )
    trajectory_unit: TrajectoryUnit = flag(
        "auto",
        "cycles/pixel, half-cycles/pixel, radians/pixel, cycles/fov, 1/m, 1/mm or rad/m. "
        "auto tells it from the reach and the header.",
        metavar="UNIT",
        panel="Scan",
    )
    gradient_delays: Literal["auto", "ignore"] = flag(
        "auto",
        "auto corrects those that the spokes show; ignore takes the trajectory as it is.",
        panel="Scan",
    )
    matrix: int | None = flag(
        None,
        "The side of a radial or spiral scan's image. Without it: from the header or the samples' spacing.",
        metavar="N",
        panel="Scan",
        ge=8,
        le=4096,
    )
    spokes_per_frame: int | None = flag(
        None, "Cut a radial or spiral scan into frames of this many spokes.", metavar="N", panel="Scan", ge=1
    )

    @model_validator(mode="after")
    def _one_way_for_each(self) -> Self:
        if self.mask is not None and self.undersample is not None:
            raise ValueError("mask and undersample both choose the samples; give only one of them.")
        if self.trajectory is not None and self.spoke_angle is not None:
            raise ValueError("trajectory and spoke_angle both place the samples; give only one of them.")
        if self.inference == "variational" and (self.wavelet is not None or self.weight_scale != 1):
            raise ValueError(
                "variational inference learns the scale of a Haar prior; give no wavelet or weight_scale."
            )
        return self

    def memory_per_worker(self, input_bytes: int) -> int:
        # A worker holds one window of frames, however many the file has.
        return 300_000_000 + min(30 * input_bytes, 1_700_000_000)
