"""What the pruning benchmark compares with, and the convolutional network that it prunes."""

import numpy as np

from sparsecli.network.activations import Activation
from sparsecli.network.graph import Network, random_layer
from sparsecli.network.learner import Learner
from sparsecli.network.pooling import MaxPool
from sparsecli.network.removal import remove_nodes
from sparsecli.network.windows import Window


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
            for weight, (family, _) in zip(self.weights, self.nodes.ends, strict=True)
        }
        self.select({family: np.sort(np.argsort(-norm)[: widths[family]]) for family, norm in norms.items()})


class PlainWeightLearner(Learner):
    """sparsecli's rule for removing nodes, on point weights with weight decay: no posterior and no prior."""

    def __init__(self, network):
        super().__init__(network, trained=True)

    def shrink(self, size, sample):
        self.use_means()
        self.select(remove_nodes(self.nodes, size, sample, multiply_adds=False))


def lenet(random):
    """LeNet-5, with ReLU and max pooling."""
    network = Network((1, 28, 28))
    for shape, padding in ((6, 1, 5, 5), 2), ((16, 6, 5, 5), 0):
        layer = random_layer(shape, random)
        layer.window = Window.plain((5, 5), padding=padding)
        for operation in layer, MaxPool(Window.plain((2, 2), stride=2)), Activation("Relu"):
            network.add(operation)
    for shape in (120, 16, 5, 5), (84, 120):
        network.add(random_layer(shape, random))
        network.add(Activation("Relu"))
    network.add(random_layer((10, 84), random))
    return network
