"""A Dask cluster on the loopback address, whose parts are killed or incomplete."""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import distributed  # noqa: F401  Loaded once here, and not by every part of a cluster.
import numpy as np
import pandas as pd
import pytest

from sparsecli.batch.dask_map import ClusterMap
from sparsecli.batch.task import RunSettings
from tests.batch.test_processes import (
    SLOW_JOB,
    contents,
    staged_files,
    statuses,
    undisturbed_outputs,
    write_recipe,
)

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Cluster:
    """A scheduler and its workers. A part that is `lacking` cannot import sparsecli."""

    def __init__(self, processes, *, lacking=False):
        self._processes, file = processes, Path("scheduler.json").resolve()
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file, lacking=lacking)
        self.address = json.loads(processes.wait_until(lambda: file.exists() and file.read_text()))["address"]

    def add_worker(self, *, threads=1, lacking=False):
        return self._start("worker", self.address, "--nthreads", threads, "--no-nanny", lacking=lacking)

    def run(self, recipe, *flags, **options):
        return self._processes.start(
            "sparsecli", "run", recipe, "--scheduler", self.address, *flags, **options
        )

    def _start(self, part, *arguments, lacking):
        hidden = {"fresh": True, "env": os.environ | {"PYTHONPATH": "missing"}} if lacking else {}
        return self._processes.start("dask", part, *arguments, *LOCAL, cwd="in", **SILENT, **hidden)


@pytest.fixture(autouse=True)
def files(folder, series_writer):
    series_writer("slow.csv", size=1500)
    Path("in/missing").mkdir()
    Path("in/missing/sparsecli.py").write_text("raise ModuleNotFoundError(\"No module named 'sparsecli'\")")


def wait_for_the_quick_tasks(processes):
    processes.wait_until(lambda: len(list(Path("out").glob("*.h5"))) == 3 and staged_files(), seconds=120)


def test_the_numbers_are_the_local_ones_even_when_a_worker_dies(processes, cli):
    expected, cluster = undisturbed_outputs(cli, tables=10), Cluster(processes)
    workers = [cluster.add_worker() for _ in range(2)]
    run = cluster.run(write_recipe(), "--json")
    first_line = run.stdout.readline()
    # The worker that has a child of its own is the one at work.
    processes.kill(max(workers, key=lambda worker: len(processes.members(worker))))
    rest = run.stdout.read()
    assert run.wait() == 0, run.stderr.read()
    assert len(statuses(first_line + rest)) == 10
    assert contents("out") == expected


def write_large_table():
    """Its published kernel makes a piece of every few series."""
    values = np.random.default_rng(0).normal(size=(200, 24)).cumsum(axis=0)
    pd.DataFrame(values).add_prefix("s").rename_axis("t").to_csv("large.csv")
    job = {"command": "forecast", "input": "large.csv", "output": "out/large.h5", "kernel": "gsm"}
    Path("large.yaml").write_text(json.dumps({"version": 1, "jobs": [job]}))
    return "large.yaml"


def test_one_tables_pieces_reach_both_workers_and_give_the_local_bits(processes, cli):
    recipe, cluster = write_large_table(), Cluster(processes)
    workers = [cluster.add_worker() for _ in range(2)]
    assert cli("run", recipe, "--workers", 1).code == 0
    expected = contents("out")
    shutil.rmtree("out")
    run = cluster.run(recipe)
    processes.wait_until(lambda: all(len(processes.members(worker)) > 1 for worker in workers), seconds=30)
    assert run.wait() == 0, run.stderr.read()
    assert contents("out") == expected


def test_a_task_without_a_scheduler_does_its_own_pieces(monkeypatch):
    monkeypatch.setattr("sparsecli.batch.dask_pool._CONNECT_SECONDS", 0.1)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with ClusterMap(
            2, RunSettings(scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
        ) as ordered_map:
            assert list(ordered_map(abs, range(-20, 0))) == list(range(20, 0, -1))
            with pytest.raises(ValueError, match="invalid literal"):
                list(ordered_map(int, ["1", "x", "3"]))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_a_killed_client(processes, number):
    cluster = Cluster(processes)
    worker, run = cluster.add_worker(threads=2), cluster.run(write_recipe(extra=SLOW_JOB))
    wait_for_the_quick_tasks(processes)
    assert len(processes.members(worker)) > 1
    run.send_signal(number)
    processes.wait_until(lambda: set(processes.members(worker)) == {worker.pid}, seconds=20)
    assert not staged_files()


def test_a_killed_scheduler_gives_a_message(processes):
    cluster = Cluster(processes)
    worker, run = cluster.add_worker(threads=2), cluster.run(write_recipe(extra=SLOW_JOB), fresh=True)
    wait_for_the_quick_tasks(processes)
    processes.kill(cluster.scheduler)
    _, err = run.communicate(timeout=60)
    assert (run.returncode in (1, 3), "went away" in err, "Traceback" in err) == (True, True, False), err
    processes.wait_until(lambda: set(processes.members(worker)) <= {worker.pid}, seconds=20)


def test_the_scheduler_needs_no_sparsecli(processes):
    cluster = Cluster(processes, lacking=True)
    cluster.add_worker()
    run = cluster.run(write_recipe())
    _, err = run.communicate(timeout=60)
    assert (run.returncode, len(list(Path("out").glob("*.h5")))) == (0, 3), err


def test_a_worker_without_sparsecli_is_named_and_lives_on(processes):
    cluster = Cluster(processes)
    worker, run = cluster.add_worker(lacking=True), cluster.run(write_recipe())
    _, err = run.communicate(timeout=60)
    assert (run.returncode, "on every Dask worker" in err, worker.poll()) == (1, True, None), err


def test_an_unreachable_scheduler_is_named(cli, monkeypatch):
    monkeypatch.setattr("sparsecli.batch.dask_pool._CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        finished = cli("run", write_recipe(), "--scheduler", address)
    assert finished.code == 1
    assert f"no Dask scheduler answers at {address}" in finished.err
