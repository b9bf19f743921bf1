"""Every backward pass against central differences, in float64."""

import numpy as np
import pytest
from scipy import integrate, stats

from sparsecli.likelihoods import CategoricalLikelihood, GaussianLikelihood
from sparsecli.likelihoods.categorical import one_hot
from sparsecli.network.activations import FUNCTIONS, Activation, Softmax, Winner
from sparsecli.network.adam import Parameter
from sparsecli.network.arrays import NoiseSource
from sparsecli.network.graph import Network
from sparsecli.network.junctions import Add, Concat, Product
from sparsecli.network.layers import Affine, Depthwise, Flatten, Layer
from sparsecli.network.link_posterior import LinkPosterior
from sparsecli.network.pooling import AveragePool, MaxPool
from sparsecli.network.scale_posterior import ScalePosterior
from sparsecli.network.sticks import break_sticks
from sparsecli.network.untrained import untrained_network
from sparsecli.network.windows import Window

RANDOM = np.random.default_rng(0)
normal = RANDOM.standard_normal
ODD_WINDOW = Window((3, 2), (2, 1), (1, 2), (1, 0), (2, 1))
NODE_PRIORS = ["normal-jeffreys", "student-t", "laplace", "generalised-hyperbolic", "horseshoe"]


class FrozenNoise(NoiseSource):
    """The same draws each time that it is made, without the cost of a pool."""

    def draw(self, law, shape):
        return getattr(self.random, law)(size=shape)


def check(gradient, function, values, step=1e-6):
    """Along random directions, which reach every entry at once."""
    assert gradient.shape == values.shape
    for _ in range(2):
        start, direction, heights = values.copy(), normal(values.shape), []
        for sign in 1, -1:
            values[...] = start + sign * step * direction
            heights.append(function())
        values[...] = start
        slope = (heights[0] - heights[1]) / (2 * step)
        assert abs(slope) > 1e-7
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=2e-4)


def residual():
    network = Network((2, 6, 5))
    network.add(Layer(normal((3, 2, 3, 2)) / 3, normal(3), ODD_WINDOW))
    trunk = network.add(Activation("Tanh"))
    inner = network.add(Layer(normal((3, 3, 3, 3)) / 5, normal(3), Window.plain((3, 3), padding=1)))
    network.add(Product(), inner, network.add(Activation("Sigmoid")))
    total = network.add(Add(), trunk, len(network.steps))
    gated = network.add(Product(), total, network.add(AveragePool(Window.plain((4, 4)))))
    network.add(Concat(), gated, trunk)
    network.add(Layer(normal((3, 6, 4, 4)) / 7, normal(3), Window.plain((4, 4))))
    network.add(Flatten())
    return network


@pytest.mark.parametrize(
    "operation",
    [
        *map(Activation, sorted(FUNCTIONS)),
        Activation("Clip", {"low": -0.5, "high": 1.0}),
        Activation("Gelu", {"approximate": "tanh"}),
        Softmax(),
        Softmax(logarithm=True),
        Winner(),
        MaxPool(ODD_WINDOW),
        AveragePool(ODD_WINDOW),
        AveragePool(ODD_WINDOW, counts_padding=True),
        Affine(normal((4, 1, 1)), normal((4, 1, 1))),
        Depthwise(normal((4, 3, 2)), ODD_WINDOW),
        Layer(normal((3, 4, 3, 2)), normal(3), ODD_WINDOW),
        Layer(normal((3, 4, 6, 5)), normal(3)),
    ],
    ids=lambda operation: getattr(operation, "name", type(operation).__name__),
)
def test_an_operations_input_gradient(operation):
    values = 2 * normal((4, 6, 5, 3))
    output, memo = operation.forward(values, None)
    weights = normal(output.shape)
    check(
        operation.backward(weights, memo),
        lambda: np.vdot(operation.forward(values, None)[0], weights),
        values,
    )


@pytest.mark.parametrize("shape", [(6, 5), (4, 3, 2, 5)], ids=["dense", "convolution"])
def test_relaxed_winners_with_their_kl_term(shape):
    winner, values, weights = Winner(relaxed=True, kl_weight=3.0), normal(shape), normal(shape)

    def objective():
        return np.vdot(winner.forward(values, FrozenNoise(1))[0], weights) + 3 * winner.kl(values)

    check(winner.backward(weights, winner.forward(values, FrozenNoise(1))[1]), objective, values)


def test_drawn_winners_follow_the_softmax():
    values = np.repeat(np.float32([[1.5], [0.5]]), 20_000, axis=1)
    output, _ = Winner().forward(values, NoiseSource(0))
    assert ((output != 0).sum(axis=0) == 1).all()
    assert np.mean(output[0] != 0) == pytest.approx(1 / (1 + np.exp(-1)), abs=0.015)


def test_a_drawn_network_has_the_posteriors_moments_and_gates_that_are_open_or_shut():
    network = untrained_network((2, 4, 4), (4,), (2,), RANDOM, winners=True)
    posterior = LinkPosterior(network, 1, std=0.5)
    posterior.log_odds[0].value[...] = 1.0
    drawn, noise, weights = posterior.drawn_network(), NoiseSource(0), []
    for _ in range(2000):
        winners = drawn.forward(np.ones((2, 4, 4, 1), np.float32), noise).values[2]
        assert not (winners[0::2] * winners[1::2]).any()
        weights.append(drawn.layers[0].weight)
    is_open = np.array(weights) != 0
    assert (is_open[:, 0::2] == is_open[:, 1::2]).all()
    assert is_open.mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.01)
    np.testing.assert_allclose(np.mean(weights, axis=0), posterior.network.layers[0].weight, atol=0.03)
    np.testing.assert_allclose(np.var(weights, axis=0), posterior.variances()[0], rtol=0.2)


def test_tied_maxima_share_one_gradient():
    pool = MaxPool(Window.plain((2, 2), stride=2))
    output, memo = pool.forward(np.zeros((1, 4, 4, 1)), None)
    assert pool.backward(np.ones_like(output), memo).sum() == 4


@pytest.mark.parametrize(
    ("likelihood", "outputs", "targets"),
    [
        (CategoricalLikelihood(), 3, one_hot(np.arange(5) % 3, 3)),
        (CategoricalLikelihood(), 1, one_hot(np.arange(5) % 2, 2)),
        (GaussianLikelihood(0.3), 2, normal((2, 5))),
    ],
)
def test_losses(likelihood, outputs, targets):
    scores = normal((outputs, 5))
    check(likelihood.loss(scores, targets)[1], lambda: likelihood.loss(scores, targets)[0], scores)


def test_a_residual_networks_weights_biases_and_input():
    network, inputs, weights = residual(), normal((2, 6, 5, 4)), normal((3, 4))

    def objective():
        return np.vdot(network.forward(inputs).scores, weights)

    gradients = network.backward(network.forward(inputs), weights)
    for layer, of_weight, of_bias in zip(network.layers, gradients.weights, gradients.biases, strict=True):
        check(of_weight, objective, layer.weight)
        check(of_bias, objective, layer.bias)
    check(network.backward(network.forward(inputs), weights, of_weights=False).input, objective, inputs)


@pytest.mark.parametrize("prior", [*NODE_PRIORS, "ibp"])
def test_the_bound_of_each_posterior(prior, monkeypatch):
    if prior == "ibp":
        network = untrained_network((5,), (), (6, 3), RANDOM, winners=True)
        for layer in network.layers:
            layer.weight, layer.bias = layer.weight.astype(float), layer.bias.astype(float)
        posterior = LinkPosterior(network, 1)
        posterior.alive[0][1, 0, 2] = 0
    else:
        posterior = ScalePosterior(network := residual(), prior, 1)
    everything = [parameter for group in posterior.parameters.values() for parameter in group]
    for parameter in everything:
        parameter.value[...] += 0.3 * normal(parameter.value.shape)
    inputs, targets = normal((*network.input_shape, 4)), one_hot(np.arange(4) % 3, 3)

    def forward():
        posterior.use_draw(noise := FrozenNoise(1))
        trace = posterior.network.forward(inputs, noise)
        return trace, *CategoricalLikelihood().loss(trace.scores, targets)

    def bound():
        trace, loss, _ = forward()
        winners = sum(winner.kl_weight * winner.kl(trace.values[1]) for winner in posterior.network.winners)
        return loss + posterior.kl() + winners

    taken = {}
    monkeypatch.setattr(
        Parameter, "descend", lambda self, gradient, *_: taken.update({self: gradient.copy()})
    )
    trace, _, gradient = forward()
    posterior.learn(posterior.network.backward(trace, gradient), 1, 1.0)
    for parameter in everything:
        check(taken[parameter], bound, parameter.value)


def test_the_sticks_divergence_is_the_integral_that_it_stands_for():
    a, b, concentration = 2.5, 1.7, 4.0

    def integrand(u):
        density = a * b * u ** (a - 1) * (1 - u**a) ** (b - 1)
        return density * (np.log(density) - stats.beta(concentration, 1).logpdf(u))

    _, divergence, _ = break_sticks(np.log([[a], [b]]), np.array([0.5]), np.zeros(1), 0, concentration)
    assert divergence == pytest.approx(integrate.quad(integrand, 0, 1)[0], rel=1e-6)


def test_adam_follows_the_textbook_and_keeps_clear_of_denormals():
    parameter, value, first, second = Parameter(np.zeros(3), 0.1), np.zeros(3), 0, 0
    for step in range(1, 6):
        gradient = normal(3)
        first, second = 0.9 * first + 0.1 * gradient, 0.995 * second + 0.005 * gradient**2
        value -= 0.1 * first / (1 - 0.9**step) / np.sqrt(second / (1 - 0.995**step))
        parameter.descend(gradient, step, 1.0)
    np.testing.assert_allclose(parameter.value, value)

    idle = Parameter(np.ones(1, np.float32), 0.1)
    for step in range(1, 1500):
        idle.descend(np.zeros(1, np.float32), step, 1.0)
    assert (idle.state > np.finfo(np.float32).tiny).all()
    assert idle.value == pytest.approx(1, abs=1e-4)
