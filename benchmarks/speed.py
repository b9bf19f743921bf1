"""CPU time beside release 0.1, as whole processes: python benchmarks/speed.py [SECTION ...], in a clone."""

import compileall
import cProfile
import functools
import os
import pstats
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from forecast import write_competition
from measure import SPARSECLI, data_folder, measure, print_table, run_sections
from raw_scans import write_radial
from reconstruct import ROOT, write_volume
from restore import grey, noisy
from skimage import data, img_as_float

import sparsecli

RELEASE = "6b24e7b"
VOLUMES = ("small", 16), ("large", 8)
REPEATS = int(os.environ.get("REPEATS", "5"))
# The kernels that run the recursion. The first two also hold the gradients and the optimiser.
RECURSIONS = "method fit_weights", "method posterior", "method levinson"
HEADINGS = ["Job", "release 0.1, CPU s", "now", "times faster", "share of FFTs or the recursion"]


@functools.cache
def release(folder: Path) -> tuple[str, ...]:
    """The command that runs the release, from its commit."""
    tree = folder / "release"
    subprocess.check_call(["git", "-C", ROOT, "archive", "-o", folder / "release.tar", RELEASE, "sparsecli"])
    shutil.unpack_archive(folder / "release.tar", tree)
    compileall.compile_dir(tree, quiet=1)
    return "env", f"PYTHONPATH={tree}", *SPARSECLI


def in_turns(theirs: tuple, ours: tuple, folder: Path) -> list[str]:
    """Both medians, and their ratio. The two programs take turns, so that they meet the same noise."""
    runs = [[measure(*command, cwd=folder).cpu_seconds for command in (theirs, ours)] for _ in range(REPEATS)]
    before, now = np.median(runs, axis=0)
    return [f"{before:.2f}", f"{now:.2f}", f"{before / now:.2f}"]


def row(folder: Path, name: str, *arguments: object, share: str = "") -> list[str]:
    if arguments != ("--help",):
        arguments += "--workers", 1, "--quiet", "-o", "speed.h5"
    return [name, *in_turns((*release(folder), *arguments), (*SPARSECLI, *arguments), folder), share]


def share_of(words: tuple[str, ...], solve, *arguments: object, **keywords: object) -> str:
    """The share of a call that is spent in the compiled functions with these words in their names."""
    solve(*arguments, **keywords)  # Imports are not part of it.
    profile = cProfile.Profile()
    profile.runcall(solve, *arguments, **keywords)
    stats = pstats.Stats(profile)
    inside = sum(own for (*_, name), (_, _, own, *_) in stats.stats.items() if any(w in name for w in words))
    return f"{inside / stats.total_tt:.0%}"


def write_hourly(path: Path) -> pd.DataFrame:
    wide = pd.read_csv(data_folder() / "panels/m4_hourly_train.csv", index_col=0)
    wide.columns = pd.date_range("2020-01-01", periods=wide.shape[1], freq="h", name="ds")
    table = wide.rename_axis("unique_id").stack().dropna().rename("y").reset_index()
    table.to_csv(path, index=False)
    return table


def forecast(folder: Path) -> None:
    def rows():
        write_hourly(folder / "hourly.csv")
        write_competition("M3 monthly", folder / "monthly.csv")
        for name, file, horizon in ("M4 hourly", "hourly.csv", 48), ("M3 monthly", "monthly.csv", 18):
            table = pd.read_csv(folder / file)
            share = share_of(RECURSIONS, sparsecli.forecast, table, horizon=horizon)
            yield row(folder, name, "forecast", file, "--horizon", horizon, share=share)

    print_table("forecast", HEADINGS, rows())


def reconstruct(folder: Path) -> None:
    def rows():
        volumes = [(f"The {name} volume", write_volume(name, count, folder)) for name, count in VOLUMES]
        for name, path in *volumes, ("Radial", write_radial(folder)):
            with h5py.File(path) as file:
                given = {key: file[key][()] for key in file if key != "kspace"}
                share = share_of(("c2c",), sparsecli.reconstruct, file["kspace"][:1], **given)
            yield row(folder, name, "reconstruct", path, share=share)

    print_table("reconstruct", HEADINGS, rows())


def restore(folder: Path) -> None:
    pictures = {"grey": grey("camera", 512), "colour": img_as_float(data.astronaut())}
    for name, picture in pictures.items():
        np.save(folder / name, noisy(picture, 0.1).astype("f"))
    rows = (row(folder, f"Denoising 512 × 512, {name}", "restore", f"{name}.npy") for name in pictures)
    print_table("restore", HEADINGS, rows)

    def peer_row(name: str) -> list[str]:
        ours = *SPARSECLI, "restore", f"{name}.npy", "--workers", 1, "--quiet", "-o", "speed.h5"
        theirs = sys.executable, Path(__file__).with_name("restore_peers.py"), f"{name}.npy", 0.1
        return [name, *in_turns(theirs, ours, folder)]

    print_table("restore, against bm3d", ["Picture", "bm3d, CPU s", *HEADINGS[2:4]], map(peer_row, pictures))


def complete(folder: Path) -> None:
    with h5py.File(data_folder() / "tensor/hangzhou_metro.h5") as file:
        truth = file["tensor"][()]
    hidden = np.round(np.random.RandomState(1000).rand(*truth.shape) + 0.1) == 0
    np.save(folder / "hangzhou", np.where(hidden, np.nan, truth))
    print_table("complete", HEADINGS, [row(folder, "Hangzhou", "complete", "hangzhou.npy")])


def start_up(folder: Path) -> None:
    jobs = {"`--help`": ["--help"], "The sample forecast": ["forecast", ROOT / "sample_data/sales.csv"]}
    print_table("Start-up", HEADINGS, (row(folder, name, *arguments) for name, arguments in jobs.items()))


if __name__ == "__main__":
    run_sections(forecast, reconstruct, restore, complete, start_up)
