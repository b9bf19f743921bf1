"""What reaches a terminal or a figure is text, and a stream that fails loses no work."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

LABEL, SHOWN_LABEL = "\x1b[2J\x9b\u202e", r"\x1b[2J\x9b\u202e"
STEM, SHOWN_STEM = f"a{LABEL}\udce9\r", rf"a{SHOWN_LABEL}\xe9\r"
RELEASE = Path(__file__).parent.parent / "release" / "0.1"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, and any bytes in a name")


def assert_is_text(text):
    assert not set(text) & set("\x1b\x9b\u202e\udce9\r"), ascii(text)


def write_table(path):
    random = np.random.default_rng(0)
    x = random.normal(size=60)
    columns = {f"x{LABEL}": x, f"y{LABEL}": 2 * x + random.normal(0, 0.1, 60), "z": random.normal(size=60)}
    pd.DataFrame(columns).to_csv(path, index=False)


def write_series(path):
    pd.DataFrame({"t": range(30), f"y{LABEL}": 9 + np.sin(np.arange(30))}).to_csv(path, index=False)


def write_cells(path):
    cells = [(f"{LABEL}{row}", f"c{column}", row * column + 1.5) for row in range(8) for column in range(8)]
    pd.DataFrame(cells[1:], columns=[f"shop{LABEL}", "item", "value"]).to_csv(path, index=False)


def run(*arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}  # What stays in a buffer fails again at the exit.
    return subprocess.run([sys.executable, "-m", "sparsecli", *arguments], text=True, env=buffered, **streams)


@pytest.fixture
def two_series(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_series(f"{name}.csv")
    return ["forecast", "a.csv", "b.csv", "--workers", "1"]


@pytest.mark.parametrize(
    ("command", "write", "flags"),
    [
        ("forecast", write_series, []),
        ("regress", write_table, ["--target", f"y{LABEL}"]),
        ("graph", write_table, []),
        ("complete", write_cells, []),
    ],
)
def test_names_and_labels_are_text_in_summaries_and_plots(cli, command, write, flags):
    write(f"{STEM}.csv")
    done = cli(command, f"{STEM}.csv", *flags, "--plot", "plot.svg", "--json")
    assert done.code == 0, done.err
    assert json.loads(done.out)["input"] == f"{STEM}.csv"
    shown = cli("show", f"{STEM}.{command}.h5")
    for text in done.err, shown.out:
        assert SHOWN_STEM in text
        assert_is_text(text)

    ElementTree.parse("plot.svg")
    assert SHOWN_LABEL in Path("plot.svg").read_text()


def test_such_labels_are_drawn_in_the_other_formats_too(cli):
    write_table(f"{STEM}.csv")
    assert cli("graph", f"{STEM}.csv").code == 0
    for extension, signature in ("png", b"\x89PNG"), ("pdf", b"%PDF"):
        assert cli("show", f"{STEM}.graph.h5", "--plot", f"plot.{extension}").code == 0
        assert Path(f"plot.{extension}").read_bytes().startswith(signature)


@pytest.mark.parametrize(
    ("command", "source", "flags"),
    [
        ("reconstruct", "scan.h5", []),
        ("design", "scan.h5", ["--acceleration", 2]),
        ("restore", "cat.png", []),
        ("prune", "flats.csv", ["--target", "rent", "--hidden", 4, "--keep", 0.5, "--epochs", 1]),
    ],
)
def test_the_other_commands_take_any_file_name(cli, draft_plots, command, source, flags):
    name = shutil.copy(RELEASE / source, STEM + Path(source).suffix)
    done = cli(command, name, *flags, "--plot", "plot.svg")
    assert done.code == 0, done.err
    assert SHOWN_STEM in done.err
    assert_is_text(done.err)
    ElementTree.parse("plot.svg")


def test_errors_the_closing_table_and_a_dry_run_are_text(cli):
    Path(f"{STEM}.csv").write_text("")
    write_series("good.csv")
    Path("recipe.yaml").write_text("version: 1\njobs:\n  - {command: forecast, input: '*.csv'}\n")
    listed, done = cli("run", "recipe.yaml", "--dry-run"), cli("run", "recipe.yaml")
    assert done.code == 3
    assert f"error: {SHOWN_STEM}.csv" in done.err
    assert SHOWN_STEM in listed.out
    assert_is_text(listed.out + done.err)


def test_a_terminal_gets_text_in_bars_and_data_and_a_pipe_gets_the_data_unchanged(cli):
    write_series(f"{STEM}.csv")
    terminal, theirs = os.openpty()
    command = [sys.executable, "-m", "sparsecli", "forecast", f"{STEM}.csv", "-o", "-"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # Reading fails once the process has closed the terminal.
            while chunk := os.read(terminal, 65536):
                shown += chunk
    os.close(terminal)
    assert process.returncode == 0
    assert f"{SHOWN_STEM}.csv \x1b" in shown.decode()
    assert f"y{SHOWN_LABEL},30," in shown.decode()
    assert not any(part in shown.decode() for part in ("\x1b[2J", "\x9b", "\u202e"))
    assert f"y{LABEL},30," in cli("forecast", f"{STEM}.csv", "-o", "-").out


@pytest.mark.parametrize("fault", ["full disk", "closed pipe", "closed"])
def test_a_batch_finishes_when_standard_error_fails(two_series, fault):
    reader, writer = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("w") as full:
        streams = {
            "full disk": {"stderr": full},
            "closed pipe": {"stderr": writer},
            "closed": {"preexec_fn": lambda: os.close(2)},
        }
        done = run(*two_series, "--json", **streams[fault])
    os.close(writer)
    assert done.returncode == 0
    assert [json.loads(line)["status"] for line in done.stdout.splitlines()] == ["done", "done"]


@pytest.mark.parametrize(
    "arguments", [("forecast", "a.csv", "-o", "-"), ("show", str(RELEASE / "results" / "sales.h5"))]
)
def test_a_full_disk_under_standard_output_is_one_error(two_series, arguments):
    with Path("/dev/full").open("w") as full:
        done = run(*arguments, stdout=full)
    assert done.returncode == 1
    assert done.stderr == "error: writing to standard output failed: No space left on device.\n"
