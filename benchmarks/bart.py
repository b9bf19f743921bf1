"""Running whichever `bart` is on the path, with its files in a scratch folder."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from measure import measure

# The arguments of `pics -R`, before the weight: ℓ₁ on wavelets, and total variation, in the image's plane.
WAVELETS, TOTAL_VARIATION = "W:3:0", "T:3:0"


@functools.cache
def version() -> str:
    if shutil.which("bart") is None:
        sys.exit("This section needs BART's program `bart` on the path.")
    return subprocess.check_output(["bart", "version"], text=True).strip()


def run(*arguments: object, folder: Path) -> float:
    """The CPU seconds of one command. FFTW's plans are kept from one to the next, which saves much time."""
    version()
    # BART keeps the plans under its toolbox path, and nowhere if that is not set.
    (folder / "save/fftw").mkdir(parents=True, exist_ok=True)
    os.environ.update(BART_USE_FFTW_WISDOM="1", BART_TOOLBOX_PATH=str(folder))
    return measure("bart", *arguments, cwd=folder).cpu_seconds


def write_cfl(path: Path, values: np.ndarray) -> None:
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, values.shape))}\n")
    values.astype(np.complex64).T.tofile(path.with_suffix(".cfl"))


def calibrate(kspace: np.ndarray, folder: Path, sets: int = 1) -> float:
    """Write k-space [coil, readout, phase] and ESPIRiT's maps for `solve`. Gives the CPU seconds."""
    write_cfl(folder / "k", kspace.transpose(1, 2, 0)[:, :, None])
    if len(kspace) == 1:  # One coil needs no map, and BART 1.0's ecalib does not end on it.
        return run("ones", 2, *kspace.shape[1:], "s", folder=folder)
    return run("ecalib", "-d0", f"-m{sets}", "k", "s", folder=folder)


def solve(regulariser: str, weight: float, iterations: int, folder: Path) -> tuple[np.ndarray, float]:
    """The magnitude image of the scan that was calibrated last, and the CPU seconds."""
    flags = "-d0", "-S", "-R", f"{regulariser}:{weight}", "-i", iterations
    if regulariser == TOTAL_VARIATION:  # ADMM converges in far fewer steps with these than with its defaults.
        flags += "-C", 3, "-u", 10 * weight
    seconds = run("pics", *flags, "k", "s", "x", folder=folder)
    height, width = map(int, (folder / "x.hdr").read_text().splitlines()[1].split()[:2])
    sets = np.fromfile(folder / "x.cfl", np.complex64).reshape(-1, width, height)
    return np.linalg.norm(sets, axis=0).T, seconds
