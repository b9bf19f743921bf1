"""What the benchmark of perceptrons compares with."""

import numpy as np

from sparsecli.network.fisher import remove_nodes
from sparsecli.network.learner import Learner


class MagnitudeLearner(Learner):
    """Gradual magnitude pruning of inputs and hidden nodes: all layers keep one share, by weight norm."""

    def __init__(self, network):
        super().__init__(network, trained=True)
        self.full = self.nodes.widths

    def shrink(self, size, sample):
        for share in np.linspace(1, 0, 2000):
            widths = self.full | {
                family: max(round(share * self.full[family]), 1) for family in self.nodes.removable
            }
            if self.nodes.size(widths) <= size:
                break
        norms = {
            family: np.linalg.norm(weight.value, axis=0)
            for weight, ((family,), _) in zip(self.weights, self.nodes.ends, strict=True)
        }
        self.select({family: np.sort(np.argsort(-norm)[: widths[family]]) for family, norm in norms.items()})


class PlainWeightLearner(Learner):
    """sparsecli's rule for removing nodes, on point weights with weight decay: no posterior and no prior."""

    def __init__(self, network):
        super().__init__(network, trained=True)

    def shrink(self, size, sample):
        self.use_means()
        self.select(remove_nodes(self.nodes, size, sample, multiply_adds=False))
