"""A Dask cluster on the loopback address, whose parts are killed or incomplete."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.batch.test_processes import SLOW_JOB, staged_files, write_recipe

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def cluster(folder, processes, series_writer):
    """Starts a scheduler, a worker of two threads and a run in which one task takes minutes."""
    series_writer("slow.csv", size=1500)
    Path("missing").mkdir()
    Path("missing/sparsecli.py").write_text("raise ModuleNotFoundError(\"No module named 'sparsecli'\")")

    def start(lacking=None, extra=SLOW_JOB):
        def part(name, *arguments):
            hidden = {"PYTHONPATH": str(folder / "missing")} if name == lacking else {}
            return processes.start("dask", name, *arguments, *LOCAL, env=os.environ | hidden, **SILENT)

        file = folder / "scheduler.json"
        scheduler = part("scheduler", "--port", 0, "--scheduler-file", file)
        address = json.loads(processes.wait_until(lambda: file.exists() and file.read_text()))["address"]
        worker = part("worker", address, "--nthreads", 2, "--no-nanny")
        run = processes.start("sparsecli", "run", write_recipe(extra=extra), "--scheduler", address)
        return scheduler, worker, run

    return start


def wait_for_the_quick_tasks(processes):
    processes.wait_until(lambda: len(list(Path("out").glob("*.h5"))) == 3 and staged_files(), seconds=120)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_a_killed_client(cluster, processes, number):
    _, worker, run = cluster()
    wait_for_the_quick_tasks(processes)
    assert len(processes.members(worker)) > 1
    run.send_signal(number)
    processes.wait_until(lambda: set(processes.members(worker)) == {worker.pid}, seconds=20)
    assert not staged_files()


def test_a_killed_scheduler_gives_a_message(cluster, processes):
    scheduler, worker, run = cluster()
    wait_for_the_quick_tasks(processes)
    processes.kill(scheduler)
    _, err = run.communicate(timeout=60)
    assert (run.returncode in (1, 3), "went away" in err, "Traceback" in err) == (True, True, False), err
    processes.wait_until(lambda: set(processes.members(worker)) <= {worker.pid}, seconds=20)


def test_the_scheduler_needs_no_sparsecli(cluster):
    *_, run = cluster(lacking="scheduler", extra="")
    _, err = run.communicate(timeout=60)
    assert (run.returncode, len(list(Path("out").glob("*.h5")))) == (0, 3), err


def test_a_worker_without_sparsecli_is_named_and_lives_on(cluster):
    _, worker, run = cluster(lacking="worker")
    _, err = run.communicate(timeout=60)
    assert (run.returncode, "on every Dask worker" in err, worker.poll()) == (1, True, None), err
