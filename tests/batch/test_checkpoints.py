"""What batches do for a job that trains: checkpoints, and files that belong to a network."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

NETWORK = Path(__file__).parent.parent / "formats" / "onnx" / "exports" / "perceptron-script.onnx"


@pytest.fixture
def data(cli):
    x = np.random.default_rng(0).normal(size=(400, 12))
    np.savez("data.npz", x=x, y=np.digitize(x[:, 0], [-0.5, 0.5]))


def test_a_killed_run_resumes_to_the_same_file(cli, data, processes):
    command = ("prune", "data.npz", "--hidden", 8, "--keep", 0.5, "--epochs", 80)
    leader = processes.start("sparsecli", *command)
    processes.wait_until(lambda: list(Path().glob(".sparsecli-*.checkpoints/*/*.npz")))
    processes.kill(leader)
    assert not Path("data.prune.onnx").exists()
    assert "a checkpoint of" in cli(*command).err
    assert sorted(path.name for path in Path().iterdir()) == ["data.npz", "data.prune.h5", "data.prune.onnx"]
    assert "checkpoint" not in cli(*command, "-o", "whole.onnx").err
    assert Path("whole.onnx").read_bytes() == Path("data.prune.onnx").read_bytes()


def test_weights_beside_a_network_are_hashed_and_never_overwritten(cli, data):
    onnx.save(
        onnx.load(NETWORK), "model.onnx", save_as_external_data=True, location="w.onnx", size_threshold=200
    )
    command = ("prune", "data.npz", "--network", "model.onnx", "--keep", 0.5, "--epochs", 1)

    def status():
        return json.loads(cli(*command, "--resume", "--json").out)["status"]

    assert [status(), status()] == ["done", "up_to_date"]
    (2 * np.fromfile("w.onnx", np.float32)).tofile("w.onnx")
    assert status() == "done"
    assert "never overwritten" in cli(*command, "-o", "w.onnx").err
