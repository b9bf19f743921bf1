"""Whether the task is to classify or to regress, and the targets in the layout of a network's scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted, listing
from sparsecli.likelihoods.categorical import one_hot
from sparsecli.network.activations import Activation, Softmax
from sparsecli.network.graph import Network
from sparsecli.network.layers import Operation

# Whole numbers are classes if there are this few, or if they count up from 0 or 1 and are all common.
FEW_CLASSES = 20
MAX_CLASSES = 10_000


@dataclass(frozen=True)
class GivenNetwork:
    """What a trained network's file says of its outputs."""

    outputs: int
    squashing: Literal["softmax", "sigmoid", ""]
    """What turns its logits into probabilities, if anything does."""
    classes: tuple[object, ...]
    regressor: bool


@dataclass(frozen=True)
class Targets:
    """`values` is [output, row]: one-hot classes, or numbers in the data's units."""

    values: Array
    classes: tuple[str, ...] = ()


def final_squashing(network: Network) -> Operation | None:
    """The last step, if it turns logits into probabilities."""
    last = network.steps[-1].operation
    return (
        last
        if isinstance(last, Softmax) or (isinstance(last, Activation) and last.name == "Sigmoid")
        else None
    )


def squashing_kind(network: Network) -> Literal["softmax", "sigmoid", ""]:
    """The name of `final_squashing`."""
    last = final_squashing(network)
    return "" if last is None else "softmax" if isinstance(last, Softmax) else "sigmoid"


def guess_task(y: Array | None, given: GivenNetwork | None) -> tuple[bool, str]:
    """Whether to classify, and why."""
    outputs = given.outputs if given else 0
    if y is None:
        assert given
        if given.squashing:
            single = outputs == 1 or given.squashing == "softmax"
            return single, f"the network ends in {'class' if single else 'independent'} probabilities"
        return outputs > 1 and not given.regressor, f"the network has {counted(outputs, 'output')}"
    if y.dtype.kind == "U":
        return True, "the targets are text"
    if y.ndim == 2:
        return _is_one_hot(y), f"the targets are {'one-hot' if _is_one_hot(y) else 'vectors'}"
    values, counts = np.unique(y.astype(float), return_counts=True)
    if given:
        two = len(values) <= 2 and not given.regressor
        reason = f"the network has {counted(outputs, 'output')} for {len(values):,} different targets"
        return outputs > 1 or two, reason
    if (values % 1).any():
        return False, "the targets have fractions"
    counts_up = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    even = counts.min() >= 5 and counts.max() <= 3 * counts.min()
    few = len(values) <= min(FEW_CLASSES, len(y) // 4)
    return bool(few or (counts_up and even)), f"the targets are {len(values):,} different whole numbers"


def encode(
    y: Array, *, classify: bool, given: GivenNetwork | None, check_size: Callable[[int, int], None]
) -> Targets:
    """Check the targets against the task and the network. `check_size` hears of the rows and classes."""
    outputs = given.outputs if given else None
    if not classify:
        if y.dtype.kind == "U":
            raise InputError(f"regression needs numbers, but the targets are text such as '{y[0]:.40}'.")
        values = y.reshape(len(y), -1).T.astype(np.float64)
        if outputs not in (None, len(values)):
            raise InputError(
                f"the network has {outputs} outputs, but a row has {counted(len(values), 'target')}."
            )
        if not np.ptp(values, axis=1).any():
            raise InputError("the targets are all the same, so there is nothing to learn.")
        return Targets(values)
    if y.ndim == 2:
        if not _is_one_hot(y):
            raise InputError(
                "classification needs one label or a one-hot vector for a row. Try --task regress."
            )
        y = y.argmax(axis=1)
    distinct, codes = np.unique(y, return_inverse=True)
    if len(distinct) > min(MAX_CLASSES, len(y) / 2) and not given:
        raise InputError(
            f"the {len(y):,} rows have {len(distinct):,} different labels. Is this --task regress?"
        )
    if len(distinct) < 2 and not given:
        raise InputError(f"every row has the label {_text(distinct[0])}, so there is nothing to learn.")
    labels = tuple(map(_text, distinct.tolist()))
    classes = _classes_of(given, labels) if given else labels
    check_size(len(y), len(classes))
    return Targets(
        one_hot(np.array([classes.index(label) for label in labels])[codes], len(classes)), classes
    )


def own_classes(given: GivenNetwork) -> tuple[str, ...]:
    """The labels that the file gives its scores, or else their numbers."""
    count = max(given.outputs, 2)
    named = tuple(map(_text, given.classes))
    return named if len(named) == count else tuple(map(str, range(count)))


def _classes_of(given: GivenNetwork, labels: tuple[str, ...]) -> tuple[str, ...]:
    classes = own_classes(given)
    if set(labels) <= set(classes):
        return classes
    numbered = classes == tuple(map(str, range(len(classes))))
    if numbered and len(labels) == len(classes):
        return labels
    strangers = [label for label in labels if label not in classes]
    raise InputError(
        f"the network's classes are {listing(classes)}, but the labels include {listing(strangers)}."
    )


def _is_one_hot(y: Array) -> bool:
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())


def _text(label: object) -> str:
    """One spelling for 1, 1.0, '1' and True."""
    text = str({"True": 1, "False": 0}.get(str(label), label))
    try:
        number = float(text)
    except ValueError:
        return text
    return (
        str(int(number)) if math.isfinite(number) and text in (f"{int(number)}.0", str(int(number))) else text
    )


def stratified_split(
    rows: Array, labels: Array, share: float, most: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Split at random, with each class in proportion. The rows that stay are shuffled."""
    rows = random.permutation(rows)
    by_class, count = np.argsort(labels[rows], kind="stable"), min(math.ceil(share * len(rows)), most)
    chosen = by_class[((np.arange(count) + 0.5) * len(rows) / count).astype(int)]
    return np.delete(rows, chosen), np.sort(rows[chosen])
