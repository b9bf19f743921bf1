import h5py
import numpy as np
import pytest
import xarray

from sparsecli.core.errors import InputError
from sparsecli.core.result import Report
from sparsecli.formats import machine
from sparsecli.formats.arrays.files import open_arrays
from sparsecli.formats.faults import parsing
from sparsecli.formats.results.files import create_result, load_result


@pytest.fixture
def written(tmp_path):
    path = tmp_path / "result.h5"
    with create_result(path) as writer:
        writer.put("series", np.array(["a/b", "Größe"]), ("series",))
        for row in ([[1.0, 2, 3]], [[4.0, 5, 6]]):
            writer.append("forecast", np.array(row), ("series", "step"))
        writer.put("history/value", np.arange(4.0), ("observation",))
        report = Report(read=["two series"], metrics={"error": 0.5, "converged": True, "prior": "laplace"})
        writer.finish("forecast", report, {"seed": 3, "options": {"horizon": 3}})
    return path


def test_a_result_comes_back_whole(written):
    result = load_result(written)
    assert set(result) == {"series", "forecast", "history/value"}
    assert result["series"].tolist() == ["a/b", "Größe"]
    assert result["forecast"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert result.axes["forecast"] == ("series", "step")
    assert result.metrics == {"error": 0.5, "converged": True, "prior": "laplace"}
    assert result.provenance == {"seed": 3, "options": {"horizon": 3}}
    assert result.report.read == ["two series"]


def test_xarray_sees_named_axes(written):
    with xarray.open_dataset(written, engine="h5netcdf") as dataset:
        assert dataset["forecast"].sel(series="Größe").isel(step=1) == 5


def test_a_later_format_is_refused_by_name(written):
    with h5py.File(written, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="newer sparsecli"):
        load_result(written)


def link(file):
    file["data"] = h5py.ExternalLink("other.h5", "/data")


def storage(file):
    file.create_dataset("data", (4,), "f4", external=[("other.bin", 0, 16)])


def virtual(file):
    layout = h5py.VirtualLayout((4,), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "data", (4,))
    file.create_virtual_dataset("data", layout)


def huge(file):
    file.create_dataset("data", (10**6, 10**6), "f8", chunks=(10, 10))


@pytest.mark.parametrize(
    ("fill", "message"),
    [(link, "external link"), (storage, "external storage"), (virtual, "virtual"), (huge, "8,000.0 GB")],
)
def test_dangerous_datasets_are_refused_unread(tmp_path, fill, message):
    with h5py.File(tmp_path / "input.h5", "w") as file:
        fill(file)
    with pytest.raises(InputError, match=message), open_arrays(tmp_path / "input.h5") as file:
        file.numbers("data")


def test_a_result_opens_while_the_caller_has_it_open(written):
    with h5py.File(written):
        assert load_result(written).command == "forecast"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/cpu.max": "100000 100000", "job/memory.max": "5000000", "job/step/memory.max": "max"},
        ),
        (
            "2:cpu,cpuacct:/job\n1:memory:/job",
            {
                "cpu,cpuacct/job/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "5000000",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_control_groups_limit_cores_and_memory(tmp_path, monkeypatch, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda pid: range(8), raising=False)
    assert (machine.usable_cores.__wrapped__(), machine.usable_memory.__wrapped__()) == (1, 5_000_000)


def test_a_lack_of_memory_is_not_blamed_on_the_file():
    with pytest.raises(MemoryError), parsing("scan.h5"):
        raise MemoryError
