"""Benchmarks of `sparsecli run`: python benchmarks/batch.py."""

import sys
from pathlib import Path

import numpy as np
from measure import SPARSECLI, measure, print_table, run_sections

FILES = 1000
LOOPED_FILES = 20
RECIPE = "jobs:\n  - {command: forecast, input: 'in/*.csv', output: 'out/{stem}.h5'}\n"
PLAN = (
    "import pathlib, time, tracemalloc; from sparsecli.batch.recipe import plan_recipe\n"
    "recipe = pathlib.Path('recipe.yaml'); start = time.perf_counter(); plan_recipe(recipe)\n"
    "seconds = time.perf_counter() - start; tracemalloc.start(); plan_recipe(recipe)\n"
    "pathlib.Path('cost').write_text(f'{seconds:.2f} {tracemalloc.get_traced_memory()[1] / 1e6:.1f}')"
)


def write_inputs(folder: Path, count: int) -> None:
    """Monthly series of five years, one to a file."""
    (folder / "in").mkdir(parents=True)
    (folder / "recipe.yaml").write_text(RECIPE)
    random, months = np.random.default_rng(0), np.datetime64("2020-01") + np.arange(60)
    for number in range(count):
        values = 100 + 10 * np.sin(np.arange(60) * np.pi / 6) + random.normal(size=60).cumsum()
        rows = "".join(f"{month}-01,{value:.2f}\n" for month, value in zip(months, values, strict=True))
        (folder / "in" / f"{number}.csv").write_text("month,sales\n" + rows)


def throughput(folder: Path) -> None:
    write_inputs(folder, FILES)
    commands = (
        (*SPARSECLI, "forecast", f"in/{n}.csv", "--quiet", "-o", "loop/") for n in range(LOOPED_FILES)
    )
    loop = np.mean([measure(*command, cwd=folder).wall_seconds for command in commands]) * FILES
    first, second = (
        measure(*SPARSECLI, "run", "recipe.yaml", "--quiet", cwd=folder).wall_seconds for _ in range(2)
    )
    rows = [
        [f"a shell loop (from {LOOPED_FILES} files)", f"{loop:.0f}", ""],
        ["one recipe", f"{first:.1f}", f"{first / loop:.3f}"],
        ["the same recipe again", f"{second:.1f}", f"{second / first:.3f}"],
    ]
    print_table(f"{FILES:,} small files", ["Way", "wall seconds", "over the row above"], rows)


def start_up(folder: Path) -> None:
    (folder / "bare.py").write_text("import typer\ntyper.run(lambda name: None)\n")
    programs = SPARSECLI, (sys.executable, "bare.py")
    runs = [[measure(*program, "--help", cwd=folder).wall_seconds for program in programs] for _ in range(15)]
    ours, bare = np.median(runs, axis=0)
    print_table(
        "--help",
        ["sparsecli, s", "a bare Typer app", "ratio"],
        [[f"{v:.2f}" for v in (ours, bare, ours / bare)]],
    )


def planning(folder: Path) -> None:
    rows = []
    for count in (1000, 10_000):
        write_inputs(folder / str(count), count)
        measure(sys.executable, "-c", PLAN, cwd=folder / str(count))
        rows.append([f"{count:,}", *(folder / str(count) / "cost").read_text().split()])
    print_table("Planning", ["Tasks", "seconds", "MB allocated at the peak"], rows)


if __name__ == "__main__":
    run_sections(throughput, planning, start_up, packages=["typer"])
