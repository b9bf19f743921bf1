"""The whole run: dense training if need be, then pruning to a budget or as far as the data allows."""

import copy
import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.folding import drop_unread
from sparsecli.network.graph import Network
from sparsecli.network.learner import Learner
from sparsecli.network.link_posterior import LinkPosterior
from sparsecli.network.nodes import Nodes, count_size
from sparsecli.network.scale_posterior import ScalePosterior
from sparsecli.network.training import (
    CLEARLY_BETTER,
    SAMPLE_ROWS,
    LabelledRows,
    TrainingData,
    batch_rows,
    train,
    validate,
)

# The share of the pruned network's targets that is the dense network's answer rather than the label.
DISTILLATION = 0.75
# What a search may lose: one point of accuracy, or 0.01 of R².
TOLERANCE = 0.01
# A search ends after this many halvings in a row have lost more.
PATIENCE = 2
# Default epochs of dense training: at least the first, and up to the second until there are enough steps.
MIN_EPOCHS, MAX_EPOCHS, ENOUGH_STEPS = 20, 200, 2000
# Training a pretrained network on fewer rows than this can make it worse. So each stage is tried at these
# shares of the learning rate. At zero, only the compensation for removed nodes changes a mean.
FEW_ROWS, LEARNING_RATE_FACTORS = 20_000, (1.0, 0.2, 0.0)
# Stages are numbered below this, and their further tries in multiples of it.
MAX_STAGES = 100


@dataclass(frozen=True)
class PruningPlan:
    """`keep` is a share of the dense network's parameters or multiply-adds. Without it, a search decides."""

    prior: str
    keep: float | None
    multiply_adds: bool
    dense_epochs: int
    """Zero for a network that is already trained."""
    epochs: int
    """Those of pruning, or of each step of a search."""

    def tries(self, rows: int) -> tuple[float, ...]:
        """The shares of the learning rate at which each stage of pruning is tried."""
        if rows < FEW_ROWS:
            return LEARNING_RATE_FACTORS[:1] if self.dense_epochs else LEARNING_RATE_FACTORS
        # A search's stages are too short to recover what large steps undo of a well trained network.
        return LEARNING_RATE_FACTORS[:1] if self.keep else LEARNING_RATE_FACTORS[:2]


@dataclass(frozen=True)
class PrunedNetwork:
    """The networks before and after, in the units of the rows that they learned from."""

    dense: Network
    nodes: Nodes
    """The pruned network, at its posterior mean, and the nodes that it kept."""
    variances: list[Array]
    curve: Array
    """[epoch, (training loss, validation score, validation error, size)], along the way to the result."""


def default_epochs(rows: int) -> int:
    """The epochs of dense training for this many rows."""
    return min(max(math.ceil(ENOUGH_STEPS * batch_rows(rows) / rows), MIN_EPOCHS), MAX_EPOCHS)


def smallest_size(network: Network, plan: PruningPlan) -> int:
    """What is left with one node in each family that can shrink, or with one link in each layer."""
    if plan.prior == "ibp":
        return sum(len(layer.bias) + 2 for layer in network.layers)
    nodes = Nodes(network)
    return nodes.size(nodes.widths | dict.fromkeys(nodes.removable, 1), multiply_adds=plan.multiply_adds)


def prune(network: Network, training_data: TrainingData, plan: PruningPlan) -> PrunedNetwork:
    """The network itself is left as it is."""
    dense, curves = Learner(network, trained=False), [np.empty((0, 4))]
    if plan.dense_epochs:
        curves.append(train(dense, training_data, 0, plan.dense_epochs))
    dense.use_means()
    full = count_size(dense.network)[plan.multiply_adds]
    curves[-1][:, 3] = full

    distilled, rows = with_distilled_targets(dense.network, training_data), len(training_data.training)
    student: Learner = (
        LinkPosterior(dense.network, rows)
        if plan.prior == "ibp"
        else ScalePosterior(dense.network, plan.prior, rows, multiply_adds=plan.multiply_adds)
    )
    if plan.keep is None:
        student = _search(student, dense, training_data, distilled, plan, curves)
    else:
        student, curve = _pruning_stage(student, distilled, plan, 1, plan.keep * full)
        curves.append(curve)
    student.use_means()
    variances = drop_unread(student.nodes, student.variances())
    return PrunedNetwork(dense.network, student.nodes, variances, np.concatenate(curves))


def with_distilled_targets(teacher: Network, training_data: TrainingData) -> TrainingData:
    """The data with the teacher's outputs mixed into its training targets (distillation)."""
    training, validation, likelihood = (
        training_data.training,
        training_data.validation,
        training_data.likelihood,
    )
    answers = likelihood.mean(teacher.predict(training.inputs))
    likelihood = likelihood.with_error(
        likelihood.error(teacher.predict(validation.inputs), validation.targets)
    )
    targets = training.targets + DISTILLATION * (answers - training.targets)
    return dataclasses.replace(
        training_data, training=LabelledRows(training.inputs, targets), likelihood=likelihood
    )


def _pruning_stage(
    student: Learner, distilled: TrainingData, plan: PruningPlan, stage: int, size: float
) -> tuple[Learner, Array]:
    """A copy of the student after a stage, and its curve. The validation rows choose among the tries."""
    # A pretrained network may have seen the validation rows, which favours small learning rates.
    tried, allowance = [], 1.0 if plan.dense_epochs else CLEARLY_BETTER
    for number, learning_rate_factor in enumerate(plan.tries(len(distilled.training))):
        learner = copy.deepcopy(student)
        with learner.at_learning_rate(learning_rate_factor):
            curve = train(learner, distilled, stage + number * MAX_STAGES, plan.epochs, size)
        tried.append((validate(learner, distilled)[1] * (1 if number else allowance), learner, curve))
    return min(tried, key=lambda one: one[0])[1:]


def _search(
    student: Learner,
    dense: Learner,
    training_data: TrainingData,
    distilled: TrainingData,
    plan: PruningPlan,
    curves: list[Array],
) -> Learner:
    """Halve the network again and again. From the smallest within the tolerance, try half a step more."""
    smallest, baseline = (
        smallest_size(dense.network, plan),
        _RowScores.of(dense, training_data, training_data.validation),
    )
    whole = best = student
    since_best, stage = list[Array](), 0
    while len(since_best) < PATIENCE and student.size() > smallest:
        stage += 1
        student, curve = _pruning_stage(student, distilled, plan, stage, max(student.size() / 2, smallest))
        since_best.append(curve)
        scores = _RowScores.of(student, training_data, training_data.validation)
        if stage == 1 and not plan.dense_epochs and not scores.match(baseline):
            # A pretrained network may have seen the validation rows. If the student does as well on rows
            # that both have seen, then its own scores on the others are the fair baseline.
            seen = LabelledRows(
                training_data.training.inputs[:SAMPLE_ROWS], training_data.training.targets[:, :SAMPLE_ROWS]
            )
            if _RowScores.of(student, training_data, seen).match(_RowScores.of(dense, training_data, seen)):
                baseline = scores
        if scores.match(baseline):
            curves += since_best
            best, since_best = student, []
    if best.size() > smallest:
        student, curve = _pruning_stage(best, distilled, plan, stage + 1, max(best.size() / 2**0.5, smallest))
        if _RowScores.of(student, training_data, training_data.validation).match(baseline):
            curves.append(curve)
            return student
    return dense if best is whole else best


@dataclass(frozen=True)
class _RowScores:
    """A network's score on each row, and its mean squared error."""

    row_scores: Array
    error: float

    @classmethod
    def of(cls, learner: Learner, training_data: TrainingData, rows: LabelledRows) -> "_RowScores":
        learner.use_means()
        scores, likelihood = (
            learner.network.predict(learner.nodes.inputs(rows.inputs)),
            training_data.likelihood,
        )
        return cls(likelihood.row_scores(scores, rows.targets), likelihood.error(scores, rows.targets))

    def match(self, baseline: "_RowScores") -> bool:
        """Accuracy is coarse on few rows. So it gets a standard error, and the squared error counts too."""
        losses = baseline.row_scores - self.row_scores
        loss = losses.mean() + losses.std() / len(losses) ** 0.5
        return bool(loss <= TOLERANCE and self.error <= baseline.error + TOLERANCE)
