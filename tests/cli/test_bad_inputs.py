"""Every command refuses every kind of bad file at once, with exit code 2 and the cause."""

import re
import resource
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from sparsecli.options.registry import COMMANDS
from tests.forking import start_forked

# A good file for each command, its flags, and the array that its HDF5 files hold.
USES = {
    "forecast": ("sales.csv", [], None),
    "reconstruct": ("phantom.h5", [], "kspace"),
    "design": ("phantom.h5", ["--acceleration", "4"], "kspace"),
    "restore": ("cat.png", [], "image"),
    "regress": ("echo.h5", [], "x"),
    "graph": ("echo.h5", [], "x"),
    "complete": ("cat.png", [], "tensor"),
    "impute": ("sales.csv", [], None),
    "prune": ("echo.h5", [], "x"),
    "show": ("phantom.h5", [], "kspace"),
    "run": ("../recipes/quickstart.yaml", [], None),
}
CAUSES = {
    "missing": "does not exist",
    "folder": "folder|not a file",
    "empty": "empty|no job",
    "truncated": "truncated|ends in the middle|line \\d+",
    "wrong kind": "PDF|not an? |binary|not utf-8|not UTF-8",
    "all NaN": "NaN|not finite|no value|blank|0 observed|missing|no column|0 rows",
}
SPARE_MEMORY = 4_000_000_000


def write_nan(path, name, shape):
    """NaN throughout, which takes no room on the disk."""
    with h5py.File(path, "w") as file:
        dtype = "c8" if name == "kspace" else "f4"
        file.create_dataset(name, shape, dtype, fillvalue=np.array(np.nan, dtype))
        if name == "x":
            file.create_dataset("y", shape[:1], dtype, fillvalue=np.nan)


def cap_memory():
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_MEMORY,) * 2)


def test_every_command_is_covered():
    assert set(USES) == {*COMMANDS, "show", "run"}


@pytest.mark.parametrize("command", USES)
@pytest.mark.parametrize("fault", CAUSES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(cli, sample_data, command, fault):
    good, flags, array = USES[command]
    content, path = (sample_data / good).read_bytes(), Path("bad" + Path(good).suffix)
    if fault == "folder":
        path.mkdir()
    elif fault == "all NaN" and array:
        write_nan(path := Path("bad.h5"), array, (40, 32))
    elif fault == "all NaN":
        path.write_text(
            "jobs: .nan\n"
            if command == "run"
            else "day,units\n" + "".join(f"2025-01-0{n},NaN\n" for n in "123")
        )
    elif fault == "truncated":
        cut = dict.fromkeys(("forecast", "impute"), content.find(b",tea"))
        cut |= {"run": content.find(b", ../sample")}
        path.write_bytes(content[: cut.get(command, 3000)])
    elif fault != "missing":
        path.write_bytes(b"" if fault == "empty" else b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n" + bytes(range(256)))
    finished = cli(command, path, *flags)
    assert finished.code == 2
    assert path.name in finished.err
    assert re.search(
        "must be a list" if (command, fault) == ("run", "all NaN") else CAUSES[fault], finished.err
    )
    assert set(Path().iterdir()) <= {path}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize("command", USES)
def test_an_oversized_file_is_refused_under_a_memory_cap(tmp_path, command):
    good, flags, array = USES[command]
    path = tmp_path / ("huge.h5" if array else "huge" + Path(good).suffix)
    if array:
        write_nan(path, array, (10**6, 10**6))
    else:
        with path.open("wb") as file:
            file.write(b"day,units\n")
            file.truncate(20 * 10**9)  # A hole, which takes no disk.
    run = start_forked(
        "sparsecli", command, path.name, *flags, cwd=tmp_path, preexec_fn=cap_memory, stderr=subprocess.PIPE
    )
    _, err = run.communicate()
    path.unlink()
    assert run.returncode == 2
    assert re.search(rf"{path.name}.*(memory|limit|larger)", err)
