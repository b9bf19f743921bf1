"""Networks are held against onnxruntime as they are read, and again before their export is written."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import sparsecli
from sparsecli.core.errors import SparsecliError
from sparsecli.formats.onnx import operators as onnx_operators
from sparsecli.formats.onnx.runtime import run_file
from sparsecli.jobs.prune import solve as job

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.standard_normal((300, 6), np.float32)
WEIGHTS = {"w": RANDOM.normal(size=(6, 8)), "v": RANDOM.normal(size=(8, 1))}
PERCEPTRON = "a = MatMul(x, w) b = Relu(a) c = MatMul(b, v)"
QUICK = ("--network", "model.onnx", "--keep", 0.9, "--epochs", 2)

pytestmark = pytest.mark.usefixtures("small_noise_pool")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(body, rows=ROWS, *, type="float", output_type=None, weights=WEIGHTS, sparse=()):
    """Write model.onnx and rows.npy."""
    shape = ", ".join(map(str, rows.shape[1:]))
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>
        g ({type}[n, {shape}] x) => ({output_type or type}[] y)
        <int64[1] axes = {{1}}, float scale = {{50}}, float shift = {{300}}> {{ {body} }}"""
    )
    for name, values in weights.items():
        values = values.astype({"double": "f8", "float16": "f2"}.get(type, "f4"))
        if name in sparse:
            parts = numpy_helper.from_array(values[values > 0], name), np.flatnonzero(values > 0)
            tensor = helper.make_sparse_tensor(parts[0], numpy_helper.from_array(parts[1]), values.shape)
            model.graph.sparse_initializer.append(tensor)
        else:
            model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, "model.onnx")
    np.save("rows.npy", rows)


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        (f"{PERCEPTRON} d = Squeeze(c, axes) e = Mul(d, scale) y = Add(e, shift)", {}),
        (f"{PERCEPTRON} y = Identity(c)", {"sparse": ["w"]}),
        (
            "a = Conv(x, w) b = MaxPool<kernel_shape=[2, 2], dilations=[2, 2], strides=[2, 2], "
            "pads=[1, 1, 1, 1], ceil_mode=1>(a) c = GlobalAveragePool(b) y = Flatten(c)",
            {
                "rows": RANDOM.standard_normal((60, 2, 8, 7), np.float32),
                "weights": {"w": np.ones((1, 2, 1, 1))},
            },
        ),
        (f"{PERCEPTRON} y = Identity(c)", {"type": "float16", "rows": ROWS.astype(np.float16)}),
        (
            "s = ai.onnx.ml.Scaler<offset=[100000.0], scale=[0.1]>(x) a = MatMul(s, w) y = MatMul(a, v)",
            {"type": "int64", "output_type": "float", "rows": (10 * ROWS + 1e5).astype(np.int64)},
        ),
    ],
    ids=[
        "scaled after a squeeze",
        "sparse weights",
        "dilated pool that rounds up",
        "float16",
        "whole numbers",
    ],
)
def test_the_export_gives_the_originals_outputs(cli, body, settings):
    save(body, **settings)
    done = cli(
        "prune", "rows.npy", "--network", "model.onnx", "--keep", 1, "--epochs", 1, "--task", "regress"
    )
    assert done.code == 0, done.err
    assert "its reading was checked in onnxruntime" in done.err
    assert "the export was checked in onnxruntime" in done.err
    original, pruned = (
        run_file(Path(file).read_bytes(), np.load("rows.npy")) for file in ("model.onnx", "rows.prune.onnx")
    )
    assert (pruned.shape, pruned.dtype) == (original.shape, original.dtype)
    assert np.abs(pruned - original).mean() < 0.1 * original.std()


def one_percent_off(model):
    weight = next(
        tensor for tensor in model.graph.initializer if len(tensor.dims) == 2 and tensor.data_type == 1
    )
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(1.01), weight.name))


def unknown_operator(model):
    model.graph.node[-1].op_type = "Unknown"


@pytest.mark.parametrize("prior", ["normal-jeffreys", "ibp"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [(one_percent_off, "the export differs from the network"), (unknown_operator, "refuses the export")],
)
def test_a_wrong_export_fails_the_task_and_the_function(cli, monkeypatch, fault, message, prior):
    def exported(*arguments, right=job.exported):
        model = onnx.load_from_string(right(*arguments))
        fault(model)
        return model.SerializeToString()

    monkeypatch.setattr(job, "exported", exported)
    np.savez("data.npz", x=ROWS, y=ROWS[:, 0])
    done = cli("prune", "data.npz", "--hidden", 8, "--keep", 0.9, "--epochs", 2, "--prior", prior)
    assert (done.code, done.out) == (1, "")
    assert message in done.err
    assert len(done.err.splitlines()) == 1
    assert [path.name for path in Path().iterdir()] == ["data.npz"]
    with pytest.raises(SparsecliError, match=message):
        sparsecli.prune(ROWS, ROWS[:, 0], hidden=8, keep=0.9, epochs=2, prior=prior)


def test_a_misread_network_fails_before_training(cli, monkeypatch):
    monkeypatch.setitem(onnx_operators.OPERATORS, "Tanh", onnx_operators.OPERATORS["Identity"])
    monkeypatch.setattr(job, "prune", None)
    save(f"{PERCEPTRON} y = Tanh(c)")
    done = cli("prune", "rows.npy", *QUICK)
    assert done.code == 1
    assert "sparsecli reads model.onnx differently from onnxruntime" in done.err
    assert sorted(path.name for path in Path().iterdir()) == ["model.onnx", "rows.npy"]


def test_an_opset_that_onnxruntime_lacks_is_lowered_with_a_warning(cli):
    save(f"{PERCEPTRON} y = Identity(c)")
    model = onnx.load("model.onnx")
    model.opset_import[0].version = 1000
    onnx.save(model, "model.onnx")
    done = cli("prune", "rows.npy", *QUICK)
    assert done.code == 0
    assert "warning: onnxruntime lacks opset 1000" in done.err
    assert "the export was checked" in done.err


def test_a_convolution_in_double_precision_keeps_its_ends(cli):
    rows, weights = (
        RANDOM.normal(size=(60, 2, 4)),
        {"w": RANDOM.normal(size=(6, 2, 4)), "v": RANDOM.normal(size=(6, 1))},
    )
    save("a = Conv(x, w) b = Flatten(a) y = MatMul(b, v)", rows, type="double", weights=weights)
    done = cli("prune", "rows.npy", *QUICK)
    assert "read and written in float32" in done.err
    assert run_file(Path("rows.prune.onnx").read_bytes(), rows).dtype == np.float64


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = MatMul(x, w) y = Relu(nowhere)", "not a readable ONNX network"),
        ("a = MatMul(x, w) y = com.example.Relu(a)", "not a readable ONNX network"),
        ("y = Identity(x)", "no layer with weights"),
        ("a = MatMul(x, w) y = Sin(a)", "every channel reaches an output"),
    ],
)
def test_a_network_that_cannot_be_pruned_is_named(cli, body, message):
    save(body)
    done = cli("prune", "rows.npy", *QUICK)
    assert (done.code, message in " ".join(done.err.split())) == (2, True), done.err


def test_fractions_for_a_network_of_bytes_are_refused(cli):
    save("f = Cast<to=1>(x) y = MatMul(f, w)", np.abs(ROWS), type="uint8", output_type="float")
    done = cli("prune", "rows.npy", *QUICK)
    assert done.code == 2
    assert "model.onnx takes uint8" in done.err


def test_an_input_far_from_zero_keeps_its_precision_in_the_export():
    x = ROWS.copy()
    x[:, 0] = 1.7e9 + 128 * np.round(4 * ROWS[:, 0])  # Seconds since 1970, over about an hour.
    y = (x[:, 0].astype(float) - 1.7e9) / 512
    result = sparsecli.prune(x, y, x_test=x, y_test=y, hidden=16, keep=0.2, epochs=20)
    assert len(result["kept/0"]) < 6
    error = np.sqrt(np.mean((run_file(result["onnx"].tobytes(), x)[:, 0] - y) ** 2))
    assert error == pytest.approx(result.metrics["rmse"], rel=1e-3)
    assert error < 0.1 * y.std()


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_onnxruntime_leaves_no_thread_behind_and_prints_nothing():
    save(f"{PERCEPTRON} y = Identity(c)")  # Its unused constants would draw warnings.
    program = """if True:
        import os, time, numpy, pandas, sparsecli
        before = set(os.listdir("/proc/self/task"))  # pandas' pyarrow keeps a thread for its allocator.
        sparsecli.prune(numpy.load("rows.npy"), network="model.onnx", keep=0.9, epochs=1)
        for _ in range(500):  # A joined thread stays listed until the kernel has reaped it.
            if not (left := set(os.listdir("/proc/self/task")) - before):
                break
            time.sleep(0.01)
        print(len(left), os.environ["ORT_DISABLE_TELEMETRY"])
    """
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("0 1\n", "")
