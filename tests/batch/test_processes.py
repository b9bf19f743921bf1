"""What happens to a batch when things die. Every test here runs real processes."""

import json
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from sparsecli.batch import local_pool
from sparsecli.batch.piece_map import PieceMap
from sparsecli.batch.recipe import plan_recipe
from tests.batch.conftest import write_series

RECIPE = """jobs:
  - {command: forecast, input: in/*.csv, period: 1, output: ['OUT/{stem}.h5', 'OUT/{stem}.csv']}
"""
# Minutes of work, in several pieces.
SLOW_JOB = (
    "  - {command: forecast, input: slow.csv, kernel: sm, horizon: 5, backtest: 500, output: out/slow.h5}\n"
)


def write_recipe(out="out", extra=""):
    Path(f"{out}.yaml").write_text(RECIPE.replace("OUT", out).replace("jobs:\n", "jobs:\n" + extra))
    return f"{out}.yaml"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".sparsecli"}


def staged_files():
    return list(Path("out").glob(".*partial"))


def statuses(output):
    return {Path(record["input"]).stem: record["status"] for record in map(json.loads, output.splitlines())}


def undisturbed_outputs(cli, tables):
    """Adds tables to the three in the folder, and gives what a run makes of them all."""
    for seed in range(tables - 3):
        write_series(f"in/s{seed}.csv", seed=seed)
    assert cli("run", write_recipe("expected"), "--workers", 1).code == 0
    return contents("expected")


@pytest.fixture
def slow(folder, series_writer):
    series_writer("slow.csv", size=1500)


def test_killing_the_whole_group_at_random_loses_nothing(folder, processes, cli):
    expected, chance = undisturbed_outputs(cli, tables=16), random.Random(0)
    for _ in range(4):
        before = len(list(Path("out").glob("*.h5")))
        run = processes.start("sparsecli", "run", write_recipe(), "--workers", 2)
        processes.wait_until(
            lambda run=run, n=before: len(list(Path("out").glob("*.h5"))) > n or run.poll() is not None
        )
        time.sleep(chance.uniform(0, 0.04))
        processes.kill(run)
    whole = {path.stem for path in Path("out").glob("*.h5") if path.with_suffix(".csv").exists()}

    finished = cli("run", "out.yaml", "--json")
    assert finished.code == 0
    assert whole == {name for name, status in statuses(finished.out).items() if status == "up_to_date"}
    assert contents("out") == expected


def test_two_runs_at_once_damage_nothing(folder, processes, cli):
    expected = undisturbed_outputs(cli, tables=5)
    runs = [processes.start("sparsecli", "run", write_recipe(), "--quiet", "--force") for _ in range(2)]
    assert [run.communicate()[1] for run in runs] == ["", ""]
    assert [run.returncode for run in runs] == [0, 0]
    assert contents("out") == expected


def test_one_corrupt_input_fails_alone(folder, cli):
    Path("in/b.csv").write_bytes(bytes(range(256)))
    finished = cli("run", write_recipe(), "--json", "--workers", 2)
    assert (finished.code, statuses(finished.out)) == (3, {"a": "done", "b": "failed", "c": "done"})
    assert finished.err.splitlines()[-1].split()[:3] == ["failed", "forecast", "in/b.csv"]


def test_a_killed_worker_fails_its_own_task_alone(slow, processes):
    run = processes.start("sparsecli", "run", write_recipe(extra=SLOW_JOB), "--workers", 1, "--json")
    processes.wait_until(staged_files)
    (worker,) = processes.members(run).keys() - {run.pid}
    os.kill(worker, signal.SIGKILL)
    out, err = run.communicate()
    assert (run.returncode, statuses(out)) == (3, {"slow": "failed", "a": "done", "b": "done", "c": "done"})
    assert "was killed" in err
    assert not staged_files()


def test_a_timeout_bounds_a_task(slow, cli):
    finished = cli("run", write_recipe(extra=SLOW_JOB), "--timeout", 1.5, "--workers", 2, "--json")
    assert (finished.code, statuses(finished.out)) == (
        3,
        {"slow": "failed", "a": "done", "b": "done", "c": "done"},
    )
    assert "--timeout" in finished.err
    assert not staged_files()


@pytest.mark.parametrize(("number", "whole_group"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_keeps_results_and_leaves_nothing_behind(slow, processes, cli, number, whole_group):
    cli("forecast", "in/a.csv", "-o", "out/kept.h5")
    before = contents("out")
    arguments = ("slow.csv", "--kernel", "sm", "--horizon", 5, "--backtest", 500, "--workers", 2)
    run = processes.start("sparsecli", "forecast", *arguments, "-o", "out/kept.h5")
    processes.wait_until(lambda: len(processes.members(run)) == 4)
    (os.killpg if whole_group else os.kill)(run.pid, number)
    _, err = run.communicate()
    assert (run.returncode, err) == (128 + number, "error: interrupted. Finished results are kept.\n")
    assert not processes.members(run)
    assert contents("out") == before


def test_workers_do_not_outlive_a_killed_parent(slow, processes):
    run = processes.start("sparsecli", "run", write_recipe(extra=SLOW_JOB), "--workers", 1)
    processes.wait_until(staged_files)
    run.kill()
    processes.wait_until(lambda: not processes.members(run), seconds=20)
    assert not Path("out/slow.h5").exists()


def test_a_write_that_fails_half_way_leaves_the_old_result_whole(folder, processes, cli):
    cli("forecast", "in/a.csv", "-o", "out/a.h5", "-o", "out/a.csv")
    before = contents("out")
    run = processes.start(
        "sparsecli",
        *("forecast", "in/a.csv", "--horizon", 2000, "-o", "out/a.h5", "-o", "out/a.csv"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    _, err = run.communicate()
    assert run.returncode == 1
    assert "File too large" in err
    assert "Traceback" not in err
    assert contents("out") == before


def test_a_closed_pipe_is_not_an_error(folder, processes):
    run = processes.start("sparsecli", "run", write_recipe(), "--json", fresh=True, stderr=subprocess.STDOUT)
    run.stdout.close()
    assert run.wait() == 0
    assert len(contents("out")) == 6


def test_standard_input_to_standard_output(folder, processes, cli):
    run = processes.start("sparsecli", "forecast", "-", "-o", "-", "--quiet", stdin=subprocess.PIPE)
    assert run.communicate(Path("in/a.csv").read_text()) == (cli("forecast", "in/a.csv", "-o", "-").out, "")


def test_a_terminal_gets_progress_bars_and_a_pipe_does_not(folder, processes, cli):
    terminal, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    run = processes.start("sparsecli", "run", write_recipe(), fresh=True, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    while b"3 tasks" not in shown:
        shown += os.read(terminal, 65536)
    run.communicate()
    os.close(terminal)
    assert b"all tasks" in shown
    assert "\x1b" not in cli("run", "out.yaml", "--force").err


def after_a_pause(piece):
    time.sleep(0.05 * (piece % 3 == 0))
    return piece, os.getpid()


def test_the_map_keeps_order_and_draws_pieces_as_needed():
    drawn = []
    with PieceMap(2) as ordered_map:
        answers = ordered_map(after_a_pause, (drawn.append(piece) or piece for piece in range(30)))
        first = next(answers)
        assert len(drawn) <= 7
        pieces, workers = zip(first, *answers, strict=True)
    assert pieces == tuple(range(30))
    assert len(set(workers) - {os.getpid()}) == 2


def test_the_default_worker_count_shrinks_to_fit_memory(folder, monkeypatch):
    task = plan_recipe(Path(write_recipe()))[0]
    monkeypatch.setattr(local_pool, "usable_cores", lambda: 16)
    for memory, expected in ((64e9, 16), (1.2e9, 3), (1e8, 1)):
        monkeypatch.setattr(local_pool, "usable_memory", lambda memory=memory: memory)
        assert local_pool.core_limit(task, None) == expected
    assert local_pool.core_limit(task, 5) == 5
