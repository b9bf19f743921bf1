"""Seeded property tests: whatever is written comes back, and damage gives a message and never a crash."""

import csv
import datetime
import functools
import gzip
import io
import json
import os
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml
from PIL import Image
from scipy.io import savemat

from sparsecli.batch.recipe import read_recipe
from sparsecli.core.errors import InputError
from sparsecli.core.result import Report
from sparsecli.formats.arrays.files import open_arrays
from sparsecli.formats.arrays.frostt import read_frostt
from sparsecli.formats.onnx.opening import NetworkFile, running_files
from sparsecli.formats.pictures.files import is_tiff_stack, read_picture
from sparsecli.formats.pictures.stack import open_tiff_stack
from sparsecli.formats.results.files import create_result, load_result
from sparsecli.formats.scans.survey import survey
from sparsecli.formats.tables.dates import read_dates
from sparsecli.formats.tables.reading import read_table
from tests.raw_scans import header, readouts, write_ismrmrd

# Raise it for a longer search.
MUTATIONS = int(os.environ.get("SPARSECLI_MUTATIONS", "60"))
AWKWARD = [
    "007",
    "a,b",
    "a;b",
    'say "hi"',
    "two\nlines",
    "=1+1",
    "Zürich",
    "東京",
    "[bold]",
    "$5",
    "x/y",
    "tab\there",
]
TOKENS = [
    b"",
    b"-1",
    b"0",
    b"1e999",
    b"9" * 30,
    b"nan",
    b'"',
    b",",
    b";",
    b"\n",
    b"\0",
    b"\xff\xff\xff\x7f",
    b"[",
    b"*a",
    b": ",
    b"{",
]


@pytest.fixture(params=range(12))
def random(request):
    return np.random.default_rng(request.param)


def test_a_table_comes_back_in_any_dialect(tmp_path, random):
    rows, separator = int(random.integers(3, 40)), random.choice([",", ";", "\t", "|"])
    names = random.choice(AWKWARD, rows).tolist()
    numbers = np.round(random.normal(size=rows) * 10.0 ** random.integers(-2, 7), 4)
    mark = "," if separator != "," and random.random() < 0.5 else "."
    text = io.StringIO()
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item()
    writer = csv.writer(
        text, delimiter=separator, quoting=quoting, lineterminator=random.choice(["\n", "\r\n"])
    )
    writer.writerows(
        [("name", "amount"), *zip(names, (f"{n:.4f}".replace(".", mark) for n in numbers), strict=True)]
    )
    content = text.getvalue().encode(random.choice(["utf-8", "utf-8-sig"]))
    (tmp_path / "t.csv").write_bytes(gzip.compress(content) if random.random() < 0.3 else content)
    table = read_table(tmp_path / "t.csv")
    assert table.columns[0].cells == names
    np.testing.assert_allclose(table.numbers(table.columns[1]), numbers)


def test_dates_come_back_in_any_spelling(random):
    start = datetime.datetime(1975, 1, 1) + datetime.timedelta(days=int(random.integers(18_000)))
    times = [
        start + datetime.timedelta(days=3 * day, minutes=int(random.integers(1440))) for day in range(20)
    ]
    for day in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"):
        for clock, unit in ("", "D"), (" %H:%M", "m"), (" %I:%M:%S %p", "m"):
            (reading,) = read_dates([time.strftime(day + clock) for time in times])
            np.testing.assert_array_equal(
                reading.clock.astype("M8[us]"), np.array(times, f"M8[{unit}]"), err_msg=day + clock
            )


def test_a_recipes_values_come_back_in_any_style(tmp_path, random):
    column, seed, scale = (
        str(random.choice([*AWKWARD, "no", "1e3", "null", "010"])),
        int(random.integers(99)),
        10.0 ** -int(random.integers(4)),
    )
    jobs = [
        {"command": "forecast", "input": "a.csv", "time": column, "seed": seed},
        {"command": "reconstruct", "input": "a.h5", "weight_scale": scale},
    ]
    recipe, flow = {"version": 1, "jobs": jobs}, random.choice([None, True, False])
    text = (
        json.dumps(recipe)
        if flow is None
        else yaml.safe_dump(recipe, default_flow_style=flow, allow_unicode=True)
    )
    (tmp_path / "r.yaml").write_text(text, encoding="utf-8")
    forecast, reconstruct = (next(job.variants()) for job in read_recipe(tmp_path / "r.yaml").jobs)
    assert (forecast.time, forecast.seed, reconstruct.weight_scale) == (column, seed, scale)


def test_k_space_is_found_in_any_order_of_axes_and_any_container(tmp_path, random):
    sizes = {"slice": 2, "coil": 3, "readout": 24, "phase": 20}
    kspace = (random.normal(size=(*sizes.values(), 2)) @ [1, 1j]).astype(random.choice(["c8", "c16", ">c8"]))
    order = random.permutation(4)
    stored, axes = kspace.transpose(order), ",".join(np.array(list(sizes))[order])
    np.save(tmp_path / "plain.npy", kspace)
    np.save(tmp_path / "k.npy", stored)
    savemat(tmp_path / "k.mat", {"raw": stored.astype("c16")})
    with h5py.File(tmp_path / "k.h5", "w") as file:
        file["kspace"] = stored
    expected = survey(tmp_path / "plain.npy", dataset=None, axes=None).metrics
    for name in ("k.npy", "k.mat", "k.h5"):
        found = survey(tmp_path / name, dataset=None, axes=axes).metrics
        assert found | {"format": "", "axes": ""} == expected | {"format": "", "axes": ""}


def test_a_result_comes_back_whole(tmp_path, random):
    datasets = {}
    for number, kind in enumerate(["f4", "f8", "c8", "i8", "u1", "?", "U"]):
        shape = tuple(random.integers(0, 4, random.integers(0, 4)).tolist())
        values = random.choice(AWKWARD, shape) if kind == "U" else (9 * random.random(shape))
        name = f"{random.choice(['', 'group/'])}data{number}"
        datasets[name] = np.asarray(values, kind), tuple(f"axis{number}_{n}" for n in range(len(shape)))
    report = Report(
        read=AWKWARD, metrics={"text": str(random.choice(AWKWARD)), "number": random.random(), "flag": True}
    )
    with create_result(tmp_path / "r.h5") as writer:
        writer.put_all(datasets)
        writer.finish("complete", report, {"seed": 3})
    result = load_result(tmp_path / "r.h5")
    assert (result.report, set(result)) == (report, set(datasets))
    for name, (values, axes) in datasets.items():
        np.testing.assert_array_equal(result[name], values)
        assert result.axes[name] == axes


def whole_table(path):
    table = read_table(path)
    return [
        table.dates(c) if c.kind == "date" else table.numbers(c) for c in table.columns if c.kind != "text"
    ]


def all_arrays(path):
    with open_arrays(path) as file:
        return [file.numbers(name) for name in file.arrays]


def scan(path):
    return survey(path, dataset=None, axes=None)


def network(path):
    with running_files(path):
        return NetworkFile.load(path).open(np.ones((3, 1, 10, 10), np.float32))


def whole_recipe(path):
    return [list(job.variants()) for job in read_recipe(path).jobs]


def write_bart(path):
    path.with_suffix(".cfl").write_bytes(np.ones(16 * 16 * 2, "c8").tobytes())
    path.write_text("# Dimensions\n16 16 1 2 1\n")


def copier(name):
    return functools.partial(shutil.copy, Path(__file__).parents[2] / name)


SALES = pd.DataFrame({"day": pd.date_range("2025-01-01", periods=14), "units": np.arange(14) * 1.5})
PIXELS = np.arange(16 * 16 * 3).reshape(16, 16, 3)
PAGES = np.arange(2 * 2 * 6 * 6, dtype="u2").reshape(2, 2, 6, 6)


def whole_stack(path):
    if not is_tiff_stack(path):
        return read_picture(path)
    with open_tiff_stack(path) as stack:
        return [stack.page(index) for index in np.ndindex(stack.counts)]


def camera_tags():
    exif = Image.Exif()
    exif.update({271: "Maker", 34665: {33434: 0.01, 34855: 3200}, 34853: {1: "N", 2: (48.0, 8.0, 0.0)}})
    return exif.tobytes()


READERS = {
    "t.csv": (whole_table, lambda path: SALES.to_csv(path, index=False)),
    "t.csv.gz": (whole_table, lambda path: SALES.to_csv(path, compression={"method": "gzip", "mtime": 0})),
    "t.xlsx": (whole_table, SALES.to_excel),
    "t.parquet": (whole_table, SALES.to_parquet),
    "r.yaml": (whole_recipe, copier("recipes/prune.yaml")),
    "t.tns": (
        lambda path: read_frostt(path, "utf-8"),
        lambda path: path.write_text("1 2 3 0.5\n2 1 1 4\n" * 3),
    ),
    "a.npy": (all_arrays, lambda path: np.save(path, np.eye(3))),
    "a.npz": (all_arrays, lambda path: np.savez_compressed(path, x=np.eye(3), y=np.ones(3))),
    "k.hdr": (scan, write_bart),
    "p.png": (read_picture, Image.fromarray(PIXELS.astype("u1")).save),
    "p.jpg": (read_picture, Image.fromarray(PIXELS.astype("u1")).save),
    "p.tif": (read_picture, lambda path: tifffile.imwrite(path, PIXELS.astype("u2"), compression="zlib")),
    "s.tif": (whole_stack, lambda path: tifffile.imwrite(path, PAGES, imagej=True, resolution=(2, 2))),
    "s.ome.tif": (
        whole_stack,
        lambda path: tifffile.imwrite(path, PAGES, compression="zlib", metadata={"UUID": "0"}),
    ),
    "exif.jpg": (
        read_picture,
        lambda path: Image.fromarray(PIXELS.astype("u1")).save(path, exif=camera_tags()),
    ),
    "n.onnx": (network, copier("tests/formats/onnx/exports/lenet-script.onnx")),
}


def mutated(content, random):
    data = bytearray(content)
    for _ in range(random.integers(1, 4)):
        start, kind = int(random.integers(len(data) + 1)), random.integers(5)
        if kind == 0:
            del data[start:]
        elif kind == 1:
            data[start : start + random.integers(4)] = TOKENS[random.integers(len(TOKENS))]
        elif kind == 2:
            data[start:start] = data[random.integers(len(data) + 1) :][:20]
        else:
            data[start : start + 1] = random.bytes(1)
    return data


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    (read, write), path, refused = READERS[name], tmp_path / name, 0
    write(path)
    assert read(path)
    content = path.read_bytes()
    for seed in range(MUTATIONS):
        path.write_bytes(mutated(content, np.random.default_rng(seed)))
        try:
            read(path)
        except InputError:
            refused += 1
    assert refused


def test_an_ismrmrd_scan_with_wrong_fields_is_read_or_refused(tmp_path):
    kspace = np.random.default_rng(0).normal(size=(2, 16, 12)) + 1j
    sizes = [0, 1, 2, 7, 15, 17, 300, 65535]
    fields = ["number_of_samples", "active_channels", "discard_pre", "discard_post", "center_sample", "slice"]
    fields += ["kspace_encode_step_1", "kspace_encode_step_2", "encoding_space_ref", "trajectory_dimensions"]
    refused = 0
    for seed in range(MUTATIONS):
        random, lines = np.random.default_rng(seed), readouts(kspace)
        parts = re.split(r"(?<=>)([\d.]+)(?=<)", header((16, 12)))
        if seed % 2:
            parts[2 * random.integers(len(parts) // 2) + 1] = str(
                random.choice([*sizes, -1, 0.4, 1e9, np.nan])
            )
        else:
            change = {str(random.choice(fields)): random.choice(sizes), "flag": int(random.integers(16, 25))}
            for line in lines[:: random.choice([1, 5, 12])]:
                line |= change
        try:
            scan(write_ismrmrd(tmp_path / "scan.h5", "".join(parts), lines))
        except InputError:
            refused += 1
    assert 0 < refused < MUTATIONS
