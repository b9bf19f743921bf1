"""netCDF variables come out as xarray gives them, and MATLAB's in the class that MATLAB shows."""

import h5py
import numpy as np
import pytest
import xarray as xr
from scipy import sparse
from scipy.io import savemat

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.files import is_array_file, open_arrays
from sparsecli.formats.arrays.masks import read_mask
from sparsecli.formats.arrays.tensors import read_array_tensor


def variable(path, values, **attributes):
    with h5py.File(path, "w") as file:
        file["v"] = values
        file["v"].attrs.update(attributes)
    with open_arrays(path) as file:
        return file.numbers("v"), file.notes


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_a_random_netcdf_file_has_the_values_and_labels_that_xarray_gives(tmp_path, engine):
    for seed in range(20):
        random, path = np.random.default_rng(seed), tmp_path / f"{seed}.nc"
        kind = random.choice(["i1", "i2", "i4", "f4", "f8"] + ["u1", "u2"] * (engine == "h5netcdf"))
        stored = random.integers(-5, 6, random.integers(2, 7, 3)).astype(kind)
        factor_type = np.dtype(random.choice(["f4", "f8"])).type
        attributes = {
            "scale_factor": factor_type(random.random()),
            "add_offset": factor_type(100 + random.random()),
            str(random.choice(["_FillValue", "missing_value"])): stored.flat[0],
        } | ({"_Unsigned": "true"} if kind[0] == "i" else {})
        attributes = {name: value for name, value in attributes.items() if random.random() < 0.6}
        if "missing_value" in attributes:  # xarray does not apply _Unsigned to this one.
            attributes.pop("_Unsigned", None)
        coordinates = {
            "depth": ("depth", np.arange(stored.shape[0], dtype="i2"), {"scale_factor": 0.5}),
            "site": ["Zürich", *"abcde"][: stored.shape[1]],
        }
        dataset = xr.Dataset({"v": (("depth", "site", "bare"), stored, attributes)}, coordinates)
        dataset.to_netcdf(path, engine=engine, unlimited_dims=["depth"][: seed % 2])
        expected, tensor = xr.load_dataset(path, engine=engine)["v"], read_array_tensor(path, None)
        np.testing.assert_allclose(tensor.values, expected, rtol=1e-6, err_msg=f"seed {seed}")
        assert tensor.values.dtype.kind == expected.dtype.kind
        assert bool(tensor.notes) == bool(attributes)
        assert tuple(mode.name for mode in tensor.modes) == expected.dims
        for mode in tensor.modes[:2]:
            assert mode.labels.tolist() == expected[mode.name].values.tolist()
        assert tensor.modes[2].labels is None


def test_packing_is_applied_to_a_slice_too_and_reported(tmp_path):
    stored = np.array([[1000, -32767], [-32767, 8000]], ">i2")
    values, notes = variable(
        tmp_path / "a.nc", stored, _FillValue=np.int16(-32767), scale_factor=0.001, add_offset=280.0
    )
    np.testing.assert_allclose(values, [[281, np.nan], [np.nan, 288]])
    assert notes == [
        "'v': unpacked with scale_factor 0.001 and add_offset 280, 2 values missing (_FillValue)"
    ]
    with open_arrays(tmp_path / "a.nc") as file:
        np.testing.assert_allclose(file.arrays["v"][1, :], [np.nan, 288])


@pytest.mark.parametrize(
    ("stored", "attributes", "expected"),
    [
        (np.int16([1, 5, 9]), {"valid_range": np.int16([2, 5]), "scale_factor": 10.0}, [np.nan, 50, np.nan]),
        (np.int16([1, 5, 9]), {"valid_range": [20.0, 60.0], "scale_factor": 10.0}, [np.nan, 50, np.nan]),
        (np.int16([1, 5, 9]), {"valid_min": 5}, [np.nan, 5, 9]),
        (np.int8([1, -56, -1]), {"valid_max": np.int8(-2), "_Unsigned": "true"}, [1, 200, np.nan]),
        (np.int16([1, 5, 9]), {"missing_value": [1, 9]}, [np.nan, 5, np.nan]),
        (np.uint8([1, 255, 25]), {"missing_value": -999}, [1, 255, 25]),
        (np.float32([1, 1e20, 2]), {"missing_value": 1e20}, [1, np.nan, 2]),
        (np.float32([1, -99.9, 2]), {"missing_value": "-99.9"}, [1, np.nan, 2]),
    ],
)
def test_every_mark_of_a_missing_value_makes_a_gap(tmp_path, stored, attributes, expected):
    np.testing.assert_array_equal(variable(tmp_path / "a.nc", stored, **attributes)[0], expected)


def test_floats_that_were_never_written_are_gaps(tmp_path):
    dataset = xr.Dataset({"v": ("x", np.float32([1, 9.96921e36]))})
    dataset.to_netcdf(tmp_path / "a", engine="scipy", encoding={"v": {"_FillValue": None}})
    assert is_array_file(tmp_path / "a")
    with open_arrays(tmp_path / "a") as file:
        np.testing.assert_array_equal(file.numbers("v"), [1, np.nan])


def test_the_gaps_of_a_mask_are_unmeasured(tmp_path):
    variable(tmp_path / "a.nc", np.int8([[1, -1], [0, 1]]), _FillValue=np.int8(-1))
    np.testing.assert_array_equal(read_mask(tmp_path / "a.nc"), np.eye(2))


@pytest.mark.parametrize("attributes", [{"scale_factor": "a tenth"}, {"valid_range": [1, 2, 3]}])
def test_an_attribute_that_cannot_be_applied_is_named(tmp_path, attributes):
    with pytest.raises(InputError, match=f"The {next(iter(attributes))} of 'v'"):
        variable(tmp_path / "a.nc", np.ones(3), **attributes)


@pytest.mark.parametrize(
    ("start", "cause"),
    [(b"CDF\x05", "CDF-5"), (b"\x0e\x03\x13\x01", "HDF4"), (b"GRIB", "GRIB"), (b"CDF\x01", "damaged")],
)
def test_a_relative_of_netcdf_is_named(tmp_path, start, cause):
    (tmp_path / "a.nc").write_bytes(start + b"\x7f" * 60)
    with pytest.raises(InputError, match=cause):
        read_array_tensor(tmp_path / "a.nc", None)


@pytest.mark.parametrize(("matlab_class", "kind"), [(6, "f8"), (7, "f4"), (10, "i2")])
def test_numbers_that_matlab_stored_as_bytes_keep_their_class(tmp_path, matlab_class, kind):
    path, counts = tmp_path / "a.mat", np.arange(12, dtype="u1").reshape(3, 4)
    savemat(path, {"counts": counts})
    content = bytearray(path.read_bytes())
    content[144] = matlab_class  # After the header's 128 bytes and two tags.
    path.write_bytes(content)
    np.testing.assert_array_equal(read_array_tensor(path, None).values, counts.astype(kind), strict=True)


@pytest.mark.parametrize("kind", ["?", "u1", "f4", "c8", "c16"])
def test_both_versions_of_matlab_files_keep_type_and_precision(tmp_path, kind):
    values = (np.arange(6).reshape(2, 3) / 0.7 * (1 + 2j if kind[0] == "c" else 1)).astype(kind)
    savemat(tmp_path / "5.mat", {"v": values, "title": "text"})
    stored = values.astype("u1") if kind == "?" else values
    if kind[0] == "c":
        stored = np.rec.fromarrays([values.real, values.imag], names="real,imag")
    matlab_class = {"?": "logical", "u1": "uint8", "c16": "double"}.get(kind, "single")
    with h5py.File(tmp_path / "7.mat", "w") as file:
        file["v"], file["title"], file["none"] = stored.T, np.uint16([[104], [105]]), np.uint64([0, 0])
        file["v"].attrs["MATLAB_class"] = np.bytes_(matlab_class)
        file["title"].attrs["MATLAB_class"] = np.bytes_("char")
        file["none"].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_empty=1)
        file["links/data"] = np.ones(3)
        file["links"].attrs["MATLAB_sparse"] = 3
    for name in ("5.mat", "7.mat"):
        np.testing.assert_array_equal(read_array_tensor(tmp_path / name, None).values, values, strict=True)


def test_a_sparse_matrix_is_named_as_the_cause(tmp_path):
    savemat(tmp_path / "a.mat", {"links": sparse.csc_array(np.eye(3))})
    with pytest.raises(InputError, match=r"links \(sparse\)"):
        read_array_tensor(tmp_path / "a.mat", None)
