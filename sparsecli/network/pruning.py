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
from sparsecli.network.training import CLEARLY_BETTER, SAMPLE_ROWS, Course, Rows, batch_rows, train, validate

# The share of the pruned network's targets that is the dense network's answer rather than the label.
DISTILLATION = 0.75
# What a search may lose: one point of accuracy, or 0.01 of R².
TOLERANCE = 0.01
# A search ends after this many halvings in a row have lost more.
PATIENCE = 2
# Default epochs of dense training: at least the first, and up to the second until there are enough steps.
FEWEST_EPOCHS, MOST_EPOCHS, ENOUGH_STEPS = 20, 200, 2000
# A network that came trained may know more than this many rows can teach, and would forget it. So each stage
# is tried at these shares of the learning rate. At zero, only the hand-over of removed nodes changes a mean.
FEW_ROWS, BOLDNESS = 20_000, (1.0, 0.2, 0.0)
# Stages are numbered below this, and their further tries in multiples of it.
MOST_STAGES = 100


@dataclass(frozen=True)
class Plan:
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
            return BOLDNESS[:1] if self.dense_epochs else BOLDNESS
        # A search's stages are too short to win back what bold steps undo of a well trained network.
        return BOLDNESS[:1] if self.keep else BOLDNESS[:2]


@dataclass(frozen=True)
class Pruned:
    """The networks before and after, in the units of the rows that they learned from."""

    dense: Network
    nodes: Nodes
    """The pruned network, at its posterior mean, and the nodes that it kept."""
    variances: list[Array]
    curve: Array
    """[epoch, (training loss, validation merit, validation error, size)], along the way to the result."""


def default_epochs(rows: int) -> int:
    """The epochs of dense training for this many rows."""
    return min(max(math.ceil(ENOUGH_STEPS * batch_rows(rows) / rows), FEWEST_EPOCHS), MOST_EPOCHS)


def smallest_size(network: Network, plan: Plan) -> int:
    """What is left with one node in each family that can shrink, or with one link in each layer."""
    if plan.prior == "ibp":
        return sum(len(layer.bias) + 2 for layer in network.layers)
    nodes = Nodes(network)
    return nodes.size(nodes.widths | dict.fromkeys(nodes.removable, 1), multiply_adds=plan.multiply_adds)


def prune(network: Network, course: Course, plan: Plan) -> Pruned:
    """The network itself is left as it is."""
    dense, curves = Learner(network, trained=False), [np.empty((0, 4))]
    if plan.dense_epochs:
        curves.append(train(dense, course, 0, plan.dense_epochs))
    dense.use_means()
    full = count_size(dense.network)[plan.multiply_adds]
    curves[-1][:, 3] = full

    lessons, rows = taught_by(dense.network, course), len(course.training)
    student: Learner = (
        LinkPosterior(dense.network, rows)
        if plan.prior == "ibp"
        else ScalePosterior(dense.network, plan.prior, rows, multiply_adds=plan.multiply_adds)
    )
    if plan.keep is None:
        student = _search(student, dense, course, lessons, plan, curves)
    else:
        student, curve = _shrunk(student, lessons, plan, 1, plan.keep * full)
        curves.append(curve)
    student.use_means()
    variances = drop_unread(student.nodes, student.variances())
    return Pruned(dense.network, student.nodes, variances, np.concatenate(curves))


def taught_by(teacher: Network, course: Course) -> Course:
    """The course with the teacher's answers mixed into its training targets."""
    training, validation, likelihood = course.training, course.validation, course.likelihood
    answers = likelihood.mean(teacher.predict(training.inputs))
    likelihood = likelihood.with_error(
        likelihood.error(teacher.predict(validation.inputs), validation.targets)
    )
    targets = training.targets + DISTILLATION * (answers - training.targets)
    return dataclasses.replace(course, training=Rows(training.inputs, targets), likelihood=likelihood)


def _shrunk(student: Learner, lessons: Course, plan: Plan, stage: int, size: float) -> tuple[Learner, Array]:
    """A copy of the student after a stage, and its curve. The validation rows choose among the tries."""
    # A network that came trained may know those rows by heart, which flatters a timid try.
    tried, head_start = [], 1.0 if plan.dense_epochs else CLEARLY_BETTER
    for number, boldness in enumerate(plan.tries(len(lessons.training))):
        learner = copy.deepcopy(student)
        with learner.restrained(boldness):
            curve = train(learner, lessons, stage + number * MOST_STAGES, plan.epochs, size)
        tried.append((validate(learner, lessons)[1] * (1 if number else head_start), learner, curve))
    return min(tried, key=lambda one: one[0])[1:]


def _search(
    student: Learner, dense: Learner, course: Course, lessons: Course, plan: Plan, curves: list[Array]
) -> Learner:
    """Halve the network again and again. From the smallest within the tolerance, try half a step more."""
    smallest, bar = smallest_size(dense.network, plan), _Marks.of(dense, course, course.validation)
    whole = best = student
    since_best, stage = list[Array](), 0
    while len(since_best) < PATIENCE and student.size() > smallest:
        stage += 1
        student, curve = _shrunk(student, lessons, plan, stage, max(student.size() / 2, smallest))
        since_best.append(curve)
        marks = _Marks.of(student, course, course.validation)
        if stage == 1 and not plan.dense_epochs and not marks.reach(bar):
            # A network that came trained may know the validation rows by heart. If the student does as well
            # on rows that both have seen, then its own marks on the others are the fair bar.
            seen = Rows(course.training.inputs[:SAMPLE_ROWS], course.training.targets[:, :SAMPLE_ROWS])
            if _Marks.of(student, course, seen).reach(_Marks.of(dense, course, seen)):
                bar = marks
        if marks.reach(bar):
            curves += since_best
            best, since_best = student, []
    if best.size() > smallest:
        student, curve = _shrunk(best, lessons, plan, stage + 1, max(best.size() / 2**0.5, smallest))
        if _Marks.of(student, course, course.validation).reach(bar):
            curves.append(curve)
            return student
    return dense if best is whole else best


@dataclass(frozen=True)
class _Marks:
    """A network's merit on each row, and its mean squared error."""

    merits: Array
    error: float

    @classmethod
    def of(cls, learner: Learner, course: Course, rows: Rows) -> "_Marks":
        learner.use_means()
        scores, likelihood = learner.network.predict(learner.nodes.inputs(rows.inputs)), course.likelihood
        return cls(likelihood.row_scores(scores, rows.targets), likelihood.error(scores, rows.targets))

    def reach(self, bar: "_Marks") -> bool:
        """Few rows count errors coarsely. So the loss gets a standard error, and the smooth measure a say."""
        losses = bar.merits - self.merits
        loss = losses.mean() + losses.std() / len(losses) ** 0.5
        return bool(loss <= TOLERANCE and self.error <= bar.error + TOLERANCE)
