"""Options of `sparsecli design`."""

from pathlib import Path

from sparsecli.options.base import SolverOptions, flag
from sparsecli.options.reconstruct import Axes


class DesignOptions(SolverOptions):
    """Choose the phase-encode lines that a faster scan should measure, from fully sampled ones.

    The posterior proposes masks, and the best on the training scans is kept. Give it to reconstruct --mask.
    """

    command = "design"
    input_name = "KSPACE"
    input_help = "A fully sampled Cartesian 2-D scan, in any format that reconstruct reads."
    exports = (".csv", ".npy")
    examples = (
        "sparsecli design full.h5 --acceleration 6 --plot design.png",
        "sparsecli design first.h5 --train 'more/*.h5' -o lines.h5 -o lines.csv",
    )

    acceleration: float = flag(4.0, "Keep one line in R.", metavar="R", gt=1, le=64)
    train: tuple[Path, ...] = flag((), "A further full scan with as many lines, or a glob.", panel="Scan")
    dataset: str | None = flag(
        None, "The dataset or variable that holds k-space.", metavar="NAME", panel="Scan"
    )
    axes: Axes | None = flag(
        None, "The order of its axes, such as coil,readout,phase.", metavar="NAMES", panel="Scan"
    )

    def memory_per_worker(self, input_bytes: int) -> int:
        # The first worker holds the chosen slices and a posterior, and the others one slice.
        return 500_000_000 + min(30 * input_bytes, 1_000_000_000)
