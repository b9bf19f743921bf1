"""From examples and options to what training needs: a network and rows in standard units."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.errors import InputError, listing
from sparsecli.formats.machine import require_memory
from sparsecli.formats.onnx_file import BYTES_PER_WEIGHT
from sparsecli.formats.onnx_interface import Interface
from sparsecli.formats.onnx_read import Imported
from sparsecli.jobs.prune.examples import Examples
from sparsecli.jobs.prune.targets import Targets, encode, final_squashing, guess_task, own_classes
from sparsecli.network.arrays import Array, Shape
from sparsecli.network.graph import PREDICTION_ROWS, Network, perceptron
from sparsecli.network.layers import Operation
from sparsecli.network.losses import Classification, Likelihood, Regression
from sparsecli.network.training import Course, Rows
from sparsecli.network.units import Units
from sparsecli.options.prune import PruneOptions

# The share of the rows that is held out, and the most rows: for testing, for watching a run with a budget,
# and for steering a search.
TEST, WATCH, STEER = (0.2, 10_000), (0.1, 1_000), (0.15, 6_000)
# The rows on which an ONNX file is compared with our network. Test rows come first.
CHECKED_ROWS = 256


@dataclass(frozen=True)
class Setting:
    """The network gives logits or standardised values. `squashing` is its file's step after that."""

    network: Network
    squashing: Operation | None
    interface: Interface
    units: Units
    course: Course
    test: Rows
    sample: Array
    """Raw rows, as the data has them, on which the export is checked."""
    notes: list[str]


def prepare(examples: Examples, imported: Imported | None, options: PruneOptions) -> Setting:
    """Everything that can be wrong with the input is found here, before training."""
    random = np.random.default_rng(options.seed)
    guess, reason = guess_task(examples.y, imported)
    classify = options.task == "classify" if options.task else guess
    notes = (
        [] if options.task else [f"{'classification' if classify else 'regression'}, as {reason} (--task)"]
    )
    likelihood: Likelihood = Classification() if classify else Regression()
    x = examples.x if examples.x_test is None else np.concatenate([examples.x, examples.x_test])
    y = examples.y if examples.y_test is None else np.concatenate([examples.y, examples.y_test])
    targets = None if y is None else encode(y, classify=classify, imported=imported)

    if imported is None:
        assert targets
        widths = (x[0].size, *options.widths, len(targets.values))
        require_memory(BYTES_PER_WEIGHT * float(np.dot(widths[1:], widths[:-1])), "A network of these widths")
        network, squashing = perceptron(widths, random, winners=options.prior == "ibp"), None
        interface = _own_interface(x.shape[1:], len(targets.values))
    else:
        network, interface = imported.network.copy(), imported.interface
        _check_memory(network)
        if squashing := final_squashing(network) if classify else None:
            network.steps.pop()
    raw, x = x, interface.arranged(x)
    if imported:
        with np.errstate(all="ignore"):
            answers = likelihood.expected(network.predict(x if targets is None else x[:PREDICTION_ROWS]))
        if not np.isfinite(answers).all():
            raise InputError(
                "the network's outputs for this data are not finite. Are the inputs in its units?"
            )
        if targets is None:
            targets = Targets(answers, own_classes(imported) if classify else ())
            notes.append("there are no labels, so the network's own outputs are the targets")
    assert targets
    if targets.classes != tuple(map(str, range(len(targets.classes)))):
        notes.append(f"the scores stand for {listing(targets.classes, 12)}, in this order")

    labels = targets.values.argmax(axis=0)
    if examples.x_test is None:
        rest, test = _hold_out(np.arange(len(x)), labels, *TEST, random)
        seen = "; the dense network may have been trained on them" if imported and y is not None else ""
        notes.append(f"{len(test):,} rows are held out for testing{seen}")
    else:
        rest, test = np.split(np.arange(len(x)), [len(examples.x)])
    training, validation = _hold_out(rest, labels, *(WATCH if options.keep else STEER), random)

    inputs = x[training]
    units = Units.of(inputs, None if classify else targets.values[:, training], network.shapes()[-1][0])
    threat = units.threat(inputs, options.adversarial) if options.adversarial else None
    parts = [units.rows(inputs, targets.values[:, training])]
    parts += [units.rows(x[rows], targets.values[:, rows]) for rows in (validation, test)]
    course = Course(parts[0], parts[1], likelihood, options.seed, threat)
    interface = dataclasses.replace(interface, classes=targets.classes)
    network = units.standard(network) if imported else network
    sample = raw[np.concatenate([test, validation, training])[:CHECKED_ROWS]]
    return Setting(network, squashing, interface, units, course, parts[2], sample, notes)


def _own_interface(row_shape: Shape, outputs: int) -> Interface:
    flat = (math.prod(row_shape),)
    return Interface(row_shape, (outputs,), () if flat == row_shape else (("Reshape", flat),))


def _check_memory(network: Network) -> None:
    shapes = network.shapes()
    columns = sum(
        layer.weight[0].size * math.prod(shapes[value][1:])
        for layer, (_, value) in zip(network.layers, network.layer_values, strict=True)
    )
    # float32 values and gradients, for the rows from which a cut is judged.
    require_memory(16 * PREDICTION_ROWS * (columns + sum(map(math.prod, shapes))), "A batch of this network")


def _hold_out(
    rows: Array, labels: Array, share: float, most: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Split at random, with each class in proportion. The rows that stay are shuffled."""
    rows = random.permutation(rows)
    by_class, count = np.argsort(labels[rows], kind="stable"), min(math.ceil(share * len(rows)), most)
    chosen = by_class[((np.arange(count) + 0.5) * len(rows) / count).astype(int)]
    return np.delete(rows, chosen), np.sort(rows[chosen])
