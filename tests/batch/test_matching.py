"""Which files are inputs: symbolic links, and globs that match earlier outputs."""

import glob
import shutil
from pathlib import Path

import numpy as np
import pytest

from sparsecli.batch.links import expand_glob
from sparsecli.batch.receipts import Fingerprint, was_written_by_sparsecli
from sparsecli.batch.recipe import plan_recipe
from sparsecli.batch.task import Target
from sparsecli.options.registry import COMMANDS

BESIDE = ("forecast", "in/*.csv", "--period", 1, "-o", "in/{stem}-fc.csv")


def names(folder):
    return sorted(path.name for path in Path(folder).glob("[!.]*"))


@pytest.mark.parametrize("inputs", [["in/[al]*.csv"], ["in/a.csv", "in/link.csv"]])
def test_an_input_and_a_link_to_it_both_get_their_outputs(cli, folder, inputs):
    Path("in/link.csv").symlink_to("a.csv")
    assert cli("forecast", *inputs, "-o", "out/").code == 0
    assert names("out") == ["a.forecast.h5", "link.forecast.h5"]


def test_two_names_that_lead_to_the_same_output_are_one_task(run_recipe):
    Path("alias").symlink_to("in")
    job = "jobs: [{command: forecast, input: '**/a.csv', output: 'out/%s.h5'}]"
    assert len(run_recipe(job % "{stem}").records) == 1
    assert run_recipe(job % "{parent}").code == 0
    assert names("out") == ["a.h5", "alias.h5", "in.h5"]


@pytest.mark.parametrize(
    "pattern",
    ["**/*.csv", "in/**", "*/**/?.csv", "**/deep/**/*.csv", "no/**/*", "in/**/.*.csv", "**/**/c.csv"],
)
def test_without_loops_a_glob_finds_what_pythons_does(folder, pattern):
    for copy in ("in/deep/er [1]", ".hidden", "other/deep"):
        shutil.copytree("in", copy, ignore=shutil.ignore_patterns("deep"))
    Path("in/.d.csv").touch()
    Path("in/link").symlink_to("../other")
    expected = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    assert set(filter(Path.is_file, expand_glob(Path(pattern)))) == set(filter(Path.is_file, expected))


def test_planning_ends_among_loops_and_names_broken_links(run_recipe):
    for name, target in {
        "here": ".",
        "again": ".",
        "up": "..",
        "self.csv": "self.csv",
        "gone.csv": "x",
    }.items():
        Path("in", name).symlink_to(target)
    for one in range(12):
        Path(f"in/{one}").mkdir()
        for other in range(12):
            Path(f"in/{one}/to{other}").symlink_to(f"../{other}")
    finished = run_recipe("jobs: [{command: forecast, input: 'in/**/*.csv', output: out/}]")
    assert finished.statuses == [(f"{name}.csv", "done") for name in "abc"]
    assert "Skipped 2 symbolic links to no file: in/gone.csv, in/self.csv." in finished.err


@pytest.mark.parametrize(
    "arguments",
    [
        ("forecast", "loop.csv"),
        ("forecast", "loop.csv/*.csv"),
        ("forecast", "in/a.csv", "-o", "loop.csv"),
        ("forecast", "in/a.csv", "--plot", "loop.csv/a.png"),
        ("forecast", "in/a.csv"),
        ("complete", "in/a.csv", "--mask", "loop.csv"),
        ("show", Path(__file__).parents[1] / "release/0.1/results/sales.h5", "-o", "loop.csv"),
    ],
)
def test_a_link_to_itself_is_wrong_input(cli, folder, arguments):
    for name in ("loop.csv", "a.forecast.h5"):
        Path(name).symlink_to(name)
    finished = cli(*arguments)
    assert (finished.code, "loop of symbolic links" in finished.err) == (2, True)


def test_a_second_run_needs_no_receipts(cli, folder, series_writer):
    assert cli(*BESIDE).code == 0
    before = Path("in/a-fc.csv").read_text()
    series_writer("in/a.csv", seed=9)
    assert cli(*BESIDE, "--resume").code == 0
    assert Path("in/a-fc.csv").read_text() != before
    shutil.rmtree("in/.sparsecli")
    assert cli(*BESIDE, "--resume").code == 0
    Path("in/a-fc.csv").write_bytes(bytes(64))
    assert cli(*BESIDE, "--resume").code == 0
    assert Path("in/a-fc.csv").read_text().startswith("series,")
    assert names("in") == [f"{name}{tag}.csv" for name in "abc" for tag in ("-fc", "")]


def test_data_with_the_name_of_an_output_is_kept(cli, folder):
    shutil.copyfile("in/b.csv", "in/a-fc.csv")
    finished = cli(*BESIDE)
    assert (finished.code, "is also an input" in finished.err) == (2, True)
    assert Path("in/a-fc.csv").read_bytes() == Path("in/b.csv").read_bytes()


def test_an_array_without_a_receipt_is_replaced_by_the_same_bytes_only(cli):
    values = np.outer(np.arange(1.0, 9), np.arange(1.0, 7))
    values[2, 3] = np.nan
    np.save("x.npy", values)
    command = ("complete", "*.npy", "-o", "{stem}-full.npy")
    assert [cli(*command).code, cli(*command).code, names(".")] == [0, 0, ["x-full.npy", "x.npy"]]
    np.save("x-full.npy", -values)
    finished = cli(*command)
    assert (finished.code, "is also an input" in finished.err) == (2, True)
    assert np.load("x-full.npy")[0, 0] == -1


def test_a_glob_does_not_match_what_a_later_job_wrote(run_recipe):
    recipe = (
        "jobs:\n  - {command: forecast, input: 'in/a*.csv', output: out/}\n"
        "  - {command: forecast, input: in/b.csv, output: in/another.csv}\n"
    )
    assert run_recipe(recipe).code == 0
    assert run_recipe(recipe).statuses == [("a.csv", "up_to_date"), ("b.csv", "up_to_date")]


def test_every_csv_export_is_known_by_its_header(cli):
    commands = set()
    for path in Path(__file__).parents[1].glob("release/0.1/results/*.h5"):
        if cli("show", path, "-o", "export.csv").code == 0:
            target = Target(Path("export.csv"), ".csv")
            (command,) = [name for name in COMMANDS if was_written_by_sparsecli(target, name)]
            commands.add(command)
    assert commands == {name for name, model in COMMANDS.items() if ".csv" in model.exports} - {"impute"}


def test_a_filled_table_without_a_receipt_is_replaced_by_the_same_bytes_only(cli):
    rows = [f"{row},{'' if row % 9 == 4 else 2 * row + row % 3}" for row in range(60)]
    Path("x.csv").write_text("\n".join(["load,heat", *rows]))
    command = ("impute", "x*.csv", "-o", "{stem}-full.csv")
    assert [cli(*command).code, cli(*command).code, names(".")] == [0, 0, ["x-full.csv", "x.csv"]]
    shutil.copyfile("x.csv", "x-full.csv")
    finished = cli(*command)
    assert (finished.code, "is also an input" in finished.err) == (2, True)
    assert Path("x-full.csv").read_bytes() == Path("x.csv").read_bytes()


def test_a_partitioned_table_is_one_input_whose_parts_are_hashed(folder):
    def add(name, content):
        Path("t.parquet", name).parent.mkdir(parents=True, exist_ok=True)
        Path("t.parquet", name).write_text(content)
        (task,) = plan_recipe(Path("r.yaml"))
        assert task.source == Path("t.parquet")
        return Fingerprint(task).value

    Path("r.yaml").write_text("jobs: [{command: forecast, input: '**/*.parquet'}]")
    values = [add("shop=a/0.parquet", "1"), add("shop=b/0.parquet", "1"), add("shop=b/0.parquet", "2")]
    assert len(set(values)) == 3
    assert add("_SUCCESS", "") == values[-1]
