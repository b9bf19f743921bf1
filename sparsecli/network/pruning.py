"""The whole run: dense training if need be, then pruning to a budget or as far as the data allows."""

import copy
import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.rows import subset
from sparsecli.network.evaluation import RowScores
from sparsecli.network.folding import drop_unread
from sparsecli.network.graph import Network
from sparsecli.network.learner import INITIAL_STD, Learner
from sparsecli.network.link_posterior import DrawnNetwork, LinkPosterior
from sparsecli.network.nodes import Nodes, count_size
from sparsecli.network.predictive import match_predictive
from sparsecli.network.scale_posterior import ScalePosterior
from sparsecli.network.training import (
    CLEARLY_BETTER,
    LONG_STAGE_STEPS,
    SAMPLE_ROWS,
    LabelledRows,
    TrainingData,
    train,
    validate,
)

# The share of the pruned network's targets that is the dense network's answer rather than the label.
DISTILLATION = 0.75
# A search ends after this many halvings in a row have lost more.
PATIENCE = 2
# Default epochs of dense training: at least the first, and up to the second until there are enough steps.
MIN_EPOCHS, MAX_EPOCHS, ENOUGH_STEPS = 20, 200, 2000
# Training a pretrained perceptron on fewer rows than this can make it worse. So each stage is tried at these
# shares of the learning rate. At zero, only the compensation for removed nodes changes a mean.
FEW_ROWS, LEARNING_RATE_FACTORS = 20_000, (1.0, 0.2, 0.0)
# Convolutions are too slow for several tries. Their share of the rate grows with the steps, from this one.
# Their weights start with this little noise, over their RMS: a residual network breaks under more.
MIN_CONVOLUTION_FACTOR, CONVOLUTION_STD = 0.15, 0.003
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
    convolves: bool = False
    """Whether it is a trained network with convolutions, which large steps or noise would break."""

    def tries(self, training_data: TrainingData) -> tuple[float, ...]:
        """The shares of the learning rate at which each stage of pruning is tried."""
        rows = len(training_data.training)
        if self.convolves and self.prior != "ibp":
            steps = self.epochs * rows / training_data.batch
            return (min(max(steps / LONG_STAGE_STEPS, MIN_CONVOLUTION_FACTOR), 1.0),)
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
    drawn: DrawnNetwork | None = None
    """For a network of winners, the posterior itself. It reads all inputs."""


def default_epochs(training_data: TrainingData) -> int:
    """The epochs of dense training for these rows."""
    return min(
        max(math.ceil(ENOUGH_STEPS * training_data.batch / len(training_data.training)), MIN_EPOCHS),
        MAX_EPOCHS,
    )


def smallest_size(network: Network, plan: PruningPlan) -> int:
    """What is left with one node in each family that can shrink, or with one link in each layer."""
    if plan.prior == "ibp":
        return sum(
            len(layer.bias) + (layer.weight.size if layer.is_frozen else 2) for layer in network.layers
        )
    nodes = Nodes(network)
    return nodes.size(nodes.widths | dict.fromkeys(nodes.removable, 1), multiply_adds=plan.multiply_adds)


def prune(
    network: Network, training_data: TrainingData, plan: PruningPlan, head_start: Nodes | None = None
) -> PrunedNetwork:
    """The network itself is left as it is. `head_start` is a form of it that is already cut by regression."""
    dense, curves = Learner(network, trained=False), [np.empty((0, 4))]
    if plan.dense_epochs:
        curves.append(train(dense, training_data, 0, plan.dense_epochs))
    dense.use_means()
    full = count_size(dense.network)[plan.multiply_adds]
    curves[-1][:, 3] = full

    distilled, rows = with_distilled_targets(dense.network, training_data), len(training_data.training)
    start = head_start.network if head_start else dense.network
    std = CONVOLUTION_STD if plan.convolves else INITIAL_STD
    student: Learner = (
        LinkPosterior(start, rows, std)
        if plan.prior == "ibp"
        else ScalePosterior(start, plan.prior, rows, std, multiply_adds=plan.multiply_adds)
    )
    if head_start:
        student.nodes.kept = dict(head_start.kept)
    if plan.keep or head_start:
        size = plan.keep * full if plan.keep else student.size()
        student, curve = _pruning_stage(student, distilled, plan, 1, size)
        curves.append(curve)
    if head_start:
        _undo_if_worse(student, start, training_data)
    if plan.keep is None:
        first = student
        student = _search(student, dense, training_data, distilled, plan, curves, int(bool(head_start)))
        student = dense if student is first and not head_start else student
    if isinstance(student, ScalePosterior):
        match_predictive(student, training_data)
    student.use_means()
    drawn = student.drawn_network() if isinstance(student, LinkPosterior) and network.winners else None
    variances = drop_unread(student.nodes, student.variances())
    return PrunedNetwork(dense.network, student.nodes, variances, np.concatenate(curves), drawn)


def _undo_if_worse(student: Learner, start: Network, training_data: TrainingData) -> None:
    """Few rows can teach a pretrained network less than it forgets. The learned variances stay."""
    before = Learner(start, trained=True)
    if (
        before.nodes.widths == student.nodes.widths
        and validate(before, training_data)[1] < validate(student, training_data)[1]
    ):
        for ours, theirs in zip(
            student.weights + student.biases, before.weights + before.biases, strict=True
        ):
            ours.value[...] = theirs.value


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
    for number, learning_rate_factor in enumerate(plan.tries(distilled)):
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
    stage: int,
) -> Learner:
    """After that stage, halve again and again. From the smallest that is close, try half a step more."""
    smallest, baseline = (
        smallest_size(dense.network, plan),
        _row_scores(dense, training_data, training_data.validation),
    )
    best, since_best = student, list[Array]()
    while len(since_best) < PATIENCE and student.size() > smallest:
        stage += 1
        student, curve = _pruning_stage(student, distilled, plan, stage, max(student.size() / 2, smallest))
        since_best.append(curve)
        scores = _row_scores(student, training_data, training_data.validation)
        if stage == 1 and not plan.dense_epochs and not scores.match(baseline):
            # A pretrained network may have seen the validation rows. If the student does as well on rows
            # that both have seen, then its own scores on the others are the fair baseline.
            seen = LabelledRows(
                subset(training_data.training.inputs, slice(SAMPLE_ROWS)),
                training_data.training.targets[:, :SAMPLE_ROWS],
            )
            if _row_scores(student, training_data, seen).match(_row_scores(dense, training_data, seen)):
                baseline = scores
        if scores.match(baseline):
            curves += since_best
            best, since_best = student, []
    if best.size() > smallest:
        student, curve = _pruning_stage(best, distilled, plan, stage + 1, max(best.size() / 2**0.5, smallest))
        if _row_scores(student, training_data, training_data.validation).match(baseline):
            curves.append(curve)
            return student
    return best


def _row_scores(learner: Learner, training_data: TrainingData, rows: LabelledRows) -> RowScores:
    learner.use_means()
    return RowScores.of(training_data.likelihood, learner.nodes.predict(rows.inputs), rows.targets)
