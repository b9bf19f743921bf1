"""Radial scans against BART, and the cost of reading ISMRMRD: tables of docs/benchmarks.md.

Usage: python benchmarks/raw_scans.py [SECTION ...]. Without a section it runs them all.
"""

import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path

import bart
import h5py
import numpy as np
from measure import SPARSECLI, data_folder, measure, print_table, run_sections
from scipy.io import loadmat

import sparsecli
from sparsecli.formats.scans.opening import open_scan
from sparsecli.mri.fourier import root_sum_of_squares, to_image, to_kspace
from sparsecli.mri.nufft import Nufft
from sparsecli.mri.scores import score

RAW = runpy.run_path(str(Path(__file__).resolve().parent.parent / "tests/raw_scans.py"))
SPOKES, SAMPLES = 64, 512
BART_WEIGHTS = (0.0008, 0.0017, 0.0035)
ACQUISITIONS = (5_000, 50_000)
COILS, READOUT, LINES, SLICES = 8, 128, 100, 10
REPEATS = 3
READ_ONLY = """
import pathlib, sys
from sparsecli.formats.scans.opening import open_scan
with open_scan(pathlib.Path(sys.argv[1])) as scan:
    for index in range(len(scan)):
        scan.read(index)
"""


def write_radial(folder: Path) -> Path:
    """head8's coil images on golden-angle spokes."""
    with h5py.File(data_folder() / "mri/head8.h5") as file:
        images, trajectory = to_image(file["kspace"][0]), RAW["golden_spokes"](SPOKES, SAMPLES)
    with h5py.File(folder / "radial.h5", "w") as file:
        file.update(kspace=RAW["sample_at"](images, trajectory)[None], trajectory=trajectory)
    return folder / "radial.h5"


def radial(folder: Path) -> None:
    with h5py.File(data_folder() / "mri/head8.h5") as full, h5py.File(write_radial(folder)) as file:
        reference, kspace, trajectory = (
            full["reconstruction_rss"][0],
            file["kspace"][0],
            file["trajectory"][()],
        )
    side = len(reference)
    ramp = np.minimum(1, np.maximum(side * np.linalg.norm(trajectory, axis=-1), 1 / 8) * np.pi / (2 * SPOKES))
    gridded = Nufft(trajectory.reshape(-1, 2), reference.shape).adjoint(
        (kspace * ramp).reshape(len(kspace), -1)
    )

    def row(name: str, image: np.ndarray, seconds: str) -> list[str]:
        scores = score(image, reference)
        return [name, f"{scores.psnr:.2f}", f"{scores.hfen:.3f}", seconds]

    rows = [row("gridding with the ramp", root_sum_of_squares(gridded), "")]
    bart.write_cfl(folder / "k", kspace.T[None])
    bart.write_cfl(folder / "t", side * np.pad(trajectory, [(0, 0), (0, 0), (0, 1)]).T)
    bart.write_cfl(folder / "p", np.sqrt(ramp).T[None])
    bart.write_cfl(folder / "g", to_kspace(gridded).transpose(1, 2, 0)[:, :, None])
    calibration = bart.run("ecalib", "-m1", "g", "s", folder=folder)
    command = "pics", "-d0", "-S", "-l1", "-e", "-t", "t", "-p", "p"
    bart.run(*command, "-i", 1, "k", "s", "x", folder=folder)  # Planning its FFTs is not part of it.
    for weight in BART_WEIGHTS:
        seconds = calibration + bart.run(*command, "-r", weight, "-i", 30, "k", "s", "x", folder=folder)
        image = np.abs(np.fromfile(folder / "x.cfl", np.complex64).reshape(side, side).T)
        image *= np.vdot(image, reference) / np.vdot(image, image)  # Its NUFFT has a scale of its own.
        rows.append(row(f"BART, L = {weight}", image, f"{seconds:.1f}"))

    command = (*SPARSECLI, "reconstruct", "radial.h5", "--workers", 1, "--quiet")
    seconds = np.median([measure(*command, cwd=folder).cpu_seconds for _ in range(REPEATS)])
    image = sparsecli.load(folder / "radial.reconstruct.h5")["reconstruction"][0]
    rows.append(row("sparsecli", image, f"{seconds:.1f}"))
    print_table(
        f"head8 on {SPOKES} spokes, against BART {bart.version()}", ["Method", "PSNR", "HFEN", "CPU s"], rows
    )


def convergence(folder: Path) -> None:
    """Two real scans, which have no reference image. Both hold their trajectories as complex numbers."""
    spiral, perfusion = (loadmat(data_folder() / f"mri/raw/{name}.mat") for name in ("spiral", "perfusion"))
    scans = {
        "spiral": (spiral["data"].T[None], spiral["k"].T),
        "perfusion": (perfusion["testData4D"].transpose(2, 3, 1, 0), perfusion["testTrajectory3D"].T),
    }
    rows = []
    for name, (kspace, trajectory) in scans.items():
        result = sparsecli.reconstruct(kspace, trajectory=trajectory)
        shape = " × ".join(map(str, result["reconstruction"].shape))
        rows.append([name, shape, result.metrics["iterations"], result.metrics["converged"]])
    print_table("Real scans off the grid", ["Scan", "images", "most iterations", "converged"], rows)


def ismrmrd(folder: Path) -> None:
    rows, samples = [], np.ones((COILS, READOUT), np.complex64)
    for count in ACQUISITIONS:
        # Slices are interleaved, as a scanner sends them, so no image's readouts are neighbours.
        places = np.ndindex(count // (LINES * SLICES), LINES, SLICES)
        acquisitions = [
            {"data": samples, "repetition": repetition, "kspace_encode_step_1": line, "slice": number}
            for repetition, line, number in places
        ]
        path = RAW["write_ismrmrd"](folder / "scan.h5", RAW["header"]((READOUT, LINES)), acquisitions)
        runs = [[cpu_seconds(read, path) for read in (read_bare, read_images)] for _ in range(REPEATS)]
        bare, ours = np.median(runs, axis=0)
        sizes = path.stat().st_size / 1e6, measure(sys.executable, "-c", READ_ONLY, path).peak_bytes / 1e6
        rows.append([f"{count:,}", f"{bare:.2f}", f"{ours:.2f}", f"{ours / bare:.1f}", *map(round, sizes)])
    headings = ["Acquisitions", "h5py, CPU s", "sparsecli", "ratio", "file, MB", "peak memory, MB"]
    print_table("Reading ISMRMRD", headings, rows)


def read_bare(path: Path) -> None:
    with h5py.File(path) as file:
        file["dataset/data"][()]


def read_images(path: Path) -> None:
    with open_scan(path) as scan:
        for index in range(len(scan)):
            scan.read(index)


def cpu_seconds(read: Callable[[Path], None], path: Path) -> float:
    start = time.process_time()
    read(path)
    return time.process_time() - start


if __name__ == "__main__":
    run_sections(radial, convergence, ismrmrd, packages=["h5py"])
