"""From a file and the options to what training needs: a network and rows in standard units."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted, listing
from sparsecli.formats.arrays.examples import Examples, checked, read_example_arrays
from sparsecli.formats.arrays.files import is_array_file
from sparsecli.formats.machine import require_memory
from sparsecli.formats.onnx.file import BYTES_PER_WEIGHT
from sparsecli.formats.onnx.interface import Interface
from sparsecli.formats.onnx.read import Imported
from sparsecli.formats.tables.features import category_warnings, encode_like, table_features
from sparsecli.formats.tables.table import Column, Table
from sparsecli.formats.tables.targets import numbers_or_labels
from sparsecli.jobs.tables import table_of
from sparsecli.likelihoods import CategoricalLikelihood, GaussianLikelihood, NetworkLikelihood
from sparsecli.network.arrays import Shape
from sparsecli.network.graph import PREDICTION_ROWS, Network, perceptron
from sparsecli.network.layers import Operation
from sparsecli.network.targets import (
    GivenNetwork,
    Targets,
    encode,
    final_squashing,
    guess_task,
    own_classes,
    stratified_split,
)
from sparsecli.network.training import LabelledRows, TrainingData
from sparsecli.network.units import Units
from sparsecli.options.prune import PruneOptions

# The share of the rows that is held out, and the most rows: for testing, for watching a run with a budget,
# and for steering a search.
TEST, WATCH, STEER = (0.2, 10_000), (0.1, 1_000), (0.15, 6_000)
# The rows on which an ONNX file is compared with our network. Test rows come first.
CHECKED_ROWS = 256


def read_examples(path: Path, options: PruneOptions) -> Examples:
    """The examples in a table, or in a file of arrays."""
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path} is a network. Give the data first, and the network with --network.")
    if is_array_file(path):
        needs_targets = options.network is None
        return read_example_arrays(
            path, dataset=options.dataset, target=options.target, needs_targets=needs_targets
        )
    table = table_of(path, options)
    if options.target is None and options.network is None:
        names = listing((column.name for column in table.columns[::-1]), 12)
        raise InputError(
            f"name the column of {path} to predict with --target. From the last, it has {names}."
        )
    target = None if options.target is None else table.column(options.target, "--target")
    return table_examples(table, target)


def table_examples(
    table: Table, target: Column | None, test: tuple[Table, Column | None] | None = None
) -> Examples:
    """Rows with a blank in any column that is used are left out, with a warning. Test rows must be whole."""
    features = table_features(table, [] if target is None else [target])
    warnings, gaps = table.warnings + features.warnings, np.isnan(features.values)
    blank = {
        source.column: gaps[:, features.owners == n].any(axis=1) for n, source in enumerate(features.sources)
    }

    y = None
    if target is not None:
        y, blank[target.name] = numbers_or_labels(table, target)
        warnings += category_warnings(target) if target.kind == "text" and not target.is_yes_or_no else []
    incomplete = np.any(list(blank.values()), axis=0)
    if incomplete.any():
        columns = listing(repr(name) for name, rows in blank.items() if rows.any())
        problem = f"{counted(int(incomplete.sum()), 'row')} with a blank in {columns}"
        if incomplete.mean() > 0.5:
            raise InputError(
                f"{table.name} has {problem}, which is most of them. Fill them in, or remove the column."
            )
        warnings.append(f"Skipped {problem} ({table.place(np.flatnonzero(incomplete))}).")
    x_test = y_test = None
    if test is not None:
        x_test = encode_like(features, test[0])[0]
        y_test = None if test[1] is None else numbers_or_labels(test[0], test[1])[0]
    x, y = features.values[~incomplete], None if y is None else y[~incomplete]
    examples = checked(x, y, x_test, y_test, where=f" in {table.name}")
    notes = table.notes + features.notes
    return dataclasses.replace(examples, features=tuple(features.names), notes=notes, warnings=warnings)


@dataclass(frozen=True)
class PruningSetup:
    """The network gives logits or standardised values. `squashing` is its file's step after that."""

    network: Network
    squashing: Operation | None
    interface: Interface
    units: Units
    training_data: TrainingData
    test: LabelledRows
    sample: Array
    """Raw rows, as the data has them, on which the export is checked."""
    notes: list[str]


def prepare(examples: Examples, imported: Imported | None, options: PruneOptions) -> PruningSetup:
    """Everything that can be wrong with the input is found here, before training."""
    random = np.random.default_rng(options.seed)
    given = (
        None
        if imported is None
        else GivenNetwork(imported.network, imported.interface.classes, imported.regressor)
    )
    guess, reason = guess_task(examples.y, given)
    classify = options.task == "classify" if options.task else guess
    notes = (
        []
        if options.task
        else [f"This is {'classification' if classify else 'regression'}, as {reason} (--task)."]
    )
    likelihood: NetworkLikelihood = CategoricalLikelihood() if classify else GaussianLikelihood()
    x = examples.x if examples.x_test is None else np.concatenate([examples.x, examples.x_test])
    y = examples.y if examples.y_test is None else np.concatenate([examples.y, examples.y_test])
    targets = None if y is None else encode(y, classify=classify, given=given, check_size=_check_classes)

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
    if given:
        with np.errstate(all="ignore"):
            answers = likelihood.mean(network.predict(x if targets is None else x[:PREDICTION_ROWS]))
        if not np.isfinite(answers).all():
            raise InputError(
                "the network's outputs for this data are not finite. Are the inputs in its units?"
            )
        if targets is None:
            targets = Targets(answers, own_classes(given) if classify else ())
            notes.append("There are no labels, so the network's own outputs are the targets.")
    assert targets
    if targets.classes != tuple(map(str, range(len(targets.classes)))):
        notes.append(f"The scores stand for {listing(targets.classes, 12)}, in this order.")

    labels = targets.values.argmax(axis=0)
    if examples.x_test is None:
        rest, test = stratified_split(np.arange(len(x)), labels, *TEST, random)
        seen = "; the dense network may have been trained on them" if imported and y is not None else ""
        notes.append(f"{len(test):,} rows are held out for testing{seen}.")
    else:
        rest, test = np.split(np.arange(len(x)), [len(examples.x)])
    training, validation = stratified_split(rest, labels, *(WATCH if options.keep else STEER), random)

    inputs = x[training]
    units = Units.of(inputs, None if classify else targets.values[:, training], network.shapes()[-1][0])
    threat = units.threat(inputs, options.adversarial) if options.adversarial else None
    parts = [units.rows(inputs, targets.values[:, training])]
    parts += [units.rows(x[rows], targets.values[:, rows]) for rows in (validation, test)]
    training_data = TrainingData(parts[0], parts[1], likelihood, options.seed, threat)
    interface = dataclasses.replace(interface, classes=targets.classes)
    network = units.standard(network) if imported else network
    sample = raw[np.concatenate([test, validation, training])[:CHECKED_ROWS]]
    return PruningSetup(network, squashing, interface, units, training_data, parts[2], sample, notes)


def _own_interface(row_shape: Shape, outputs: int) -> Interface:
    flat = (math.prod(row_shape),)
    return Interface(row_shape, (outputs,), () if flat == row_shape else (("Reshape", flat),))


def _check_classes(rows: int, classes: int) -> None:
    require_memory(20 * classes * rows, f"{rows:,} rows of {classes:,} classes")


def _check_memory(network: Network) -> None:
    # float32 values and gradients, for the rows from which a cut is judged.
    require_memory(16 * PREDICTION_ROWS * network.working_size(), "A batch of this network")
