import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.forking import start_forked


def write_series(path, size=40, seed=0):
    values = 50 + 9 * np.sin(np.arange(size) / 2) + np.random.default_rng(seed).normal(size=size)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("t,y\n" + "".join(f"{step},{value:.4f}\n" for step, value in enumerate(values)))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with three small tables under in/."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abc"):
        write_series(f"in/{name}.csv", seed=seed)
    return tmp_path


@pytest.fixture
def series_writer():
    return write_series


@pytest.fixture
def run_recipe(cli, folder):
    """Runs a recipe's text, and gives the finished command with each task's JSON record."""

    def run(text, *flags):
        Path("recipe.yaml").write_text(text)
        finished = cli("run", "recipe.yaml", "--json", *flags)
        finished.records = [json.loads(line) for line in finished.out.splitlines()]
        finished.statuses = sorted(
            (Path(record["input"]).name, record["status"]) for record in finished.records
        )
        return finished

    return run


class Processes:
    """Real processes, each in a group of its own that is killed when the test ends."""

    def __init__(self):
        self.started = []

    def start(self, module, *arguments, fresh=False, **options):
        """`python -m module`, in a `fresh` interpreter where its imports or its exit matter."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True} | options
        if fresh:
            command = [sys.executable, "-m", module, *map(str, arguments)]
            self.started.append(subprocess.Popen(command, text=True, **options))
        else:
            self.started.append(start_forked(module, *arguments, **options))
        return self.started[-1]

    def members(self, leader):
        """The live processes of a group, as {process id: parent's id}."""
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,pgid=,stat="], text=True)
        rows = [line.split() for line in listing.splitlines()]
        return {int(row[0]): int(row[1]) for row in rows if int(row[2]) == leader.pid and row[3][0] != "Z"}

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "the awaited state never came"
            time.sleep(0.01)
        return value

    def kill(self, leader):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGKILL)
        return leader.communicate()


@pytest.fixture
def processes():
    processes = Processes()
    yield processes
    for leader in processes.started:
        if leader.returncode is None:
            processes.kill(leader)
