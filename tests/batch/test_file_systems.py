"""Locks, full disks, permissions and shared folders."""

import errno
import fcntl
import os
import resource
import signal
import stat
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import sparsecli
from sparsecli.batch import perform
from sparsecli.formats.results import staging
from sparsecli.formats.results.hdf5_output import DeferredErrorFile
from sparsecli.formats.results.staging import remove_abandoned, staged


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def room(monkeypatch):
    """Limits the size of each file that a task writes, in the task's own process."""
    original, tester = perform._perform, os.getpid()

    def limit(size):
        def limited(*arguments):
            assert os.getpid() != tester, "give --workers"
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
            return original(*arguments)

        monkeypatch.setattr(perform, "_perform", limited)

    return limit


def test_results_are_written_where_hdf5_must_lock(folder, processes):
    Path("r.yaml").write_text("jobs: [{command: forecast, input: in/a.csv, output: [a.h5, a.csv]}]")
    Path("script.py").write_text("import sparsecli\nprint(sparsecli.run('r.yaml')[0]['status'])")
    environment = os.environ | {"HDF5_USE_FILE_LOCKING": "TRUE"}
    assert processes.start("script", fresh=True, env=environment).communicate() == ("done\n", "")
    with Path("a.h5").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        run = processes.start("sparsecli", "run", "r.yaml", "--json", fresh=True, env=environment)
        assert '"up_to_date"' in run.communicate()[0]


@pytest.mark.parametrize("kilobytes", [0, 1, 4, 8, 12, 16, 24, 44])
def test_a_task_without_room_says_so_and_the_batch_goes_on(run_recipe, room, kilobytes):
    room(kilobytes * 1024)
    finished = run_recipe(
        "jobs: [{command: forecast, input: in/*.csv, period: 1, horizon: 500, output: 'out/{stem}.h5'}]",
        *("--workers", 1),
    )
    assert [record["error"] for record in finished.records] == [
        f"out/{name}.h5 cannot be written: {os.strerror(errno.EFBIG)}." for name in "abc"
    ]
    assert (finished.code, list(Path("out").iterdir())) == (1, [])


def test_an_export_that_is_cut_short_in_silence_is_not_published(cli, folder, room, monkeypatch):
    def careless(result, path):
        with path.open("wb", buffering=0) as file:
            file.write(bytes(300_000))

    room(200_000)
    monkeypatch.setitem(sparsecli.jobs.forecast.EXPORTERS, ".csv", careless)
    finished = cli("forecast", "in/a.csv", "-o", "out/a.h5", "-o", "out/a.csv", "--workers", 1)
    assert (finished.code, list(Path("out").iterdir())) == (1, [])
    assert "out/a.csv cannot be written" in finished.err


def test_a_disk_that_is_found_full_late_replaces_no_output(cli, folder, monkeypatch):
    cli("forecast", "in/a.csv", "-o", "a.h5", "-o", "a.csv")
    before, synced = Path("a.csv").read_bytes(), []

    def fail_the_second(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_the_second)
    assert "No space left" in cli("forecast", "in/b.csv", "-o", "a.h5", "-o", "a.csv").err
    assert Path("a.csv").read_bytes() == before


def test_hdf5_reads_back_what_the_disk_refused(tmp_path):
    (tmp_path / "read-only").touch()
    with DeferredErrorFile(tmp_path / "read-only", "r") as output:
        with h5py.File(output, "w") as file:
            file["x"] = np.arange(100_000)
            np.testing.assert_array_equal(file["x"][500:], np.arange(500, 100_000))
        with pytest.raises(OSError, match="not open for writing"):
            output.check()


def test_a_replaced_output_keeps_its_mode(cli, folder, draft_plots):
    modes = {"a.h5": 0o600, "a.csv": 0o600, "b.h5": 0o664, "a.svg": 0o440}
    outputs = ("-o", "a.h5", "-o", "a.csv", "-o", "b.h5", "--plot", "a.svg", "--resume")
    cli("forecast", "in/a.csv", *outputs)
    assert {mode(name) for name in modes} == {mode("in/a.csv")}
    for name, bits in modes.items():
        Path(name).chmod(bits)
    assert cli("forecast", "in/b.csv", *outputs).code == 0
    assert cli("show", "a.h5", "-o", "a.csv").code == 0
    assert {name: mode(name) for name in modes} == modes
    assert sorted(map(mode, Path(".sparsecli").iterdir())) == [0o440, 0o600]


def test_a_private_output_is_private_while_it_is_written(cli, folder, monkeypatch):
    Path("a.csv").touch(0o600)
    monkeypatch.setitem(
        sparsecli.jobs.forecast.EXPORTERS, ".csv", lambda result, path: [f"mode {mode(path):o}"]
    )
    assert "mode 600" in cli("forecast", "in/a.csv", "-o", "a.csv").err


def test_a_staged_file_holds_no_lock_and_survives_without_one(tmp_path):
    users = tmp_path / ".sparsecli-mine.partial"
    users.touch()
    with staged(tmp_path) as live, live.open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(file, fcntl.LOCK_UN)
        remove_abandoned(tmp_path)
        assert set(tmp_path.iterdir()) == {live, users}
    assert not live.exists()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_dead_writers_file_goes_at_once_on_its_machine_and_after_a_week_elsewhere(tmp_path, monkeypatch):
    for name in ("here", "elsewhere"):
        if (writer := os.fork()) == 0:
            with staged(tmp_path / name):
                os.kill(os.getpid(), signal.SIGKILL)
        os.waitpid(writer, 0)
    remove_abandoned(tmp_path / "here")
    assert not list((tmp_path / "here").iterdir())

    monkeypatch.setattr(staging, "_machine", lambda: "0" * 12)
    shared = tmp_path / "elsewhere"
    (shared / ".sparsecli-0123456789abcdef.partial").touch()
    for days, left in ((6, 2), (8, 0)):
        for path in shared.iterdir():
            os.utime(path, (time.time() - days * 86400,) * 2)
        remove_abandoned(shared)
        assert len(list(shared.iterdir())) == left
