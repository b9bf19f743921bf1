"""Scoring a network that is only run, against labels or against the dense network's outputs."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.rows import RowSource
from sparsecli.likelihoods import CategoricalLikelihood, GaussianLikelihood, NetworkLikelihood
from sparsecli.network.evaluation import RowScores, quality
from sparsecli.network.regression import RunnableNetwork
from sparsecli.network.targets import GivenNetwork

_TINY = 1e-30


def describe_outputs(
    outputs: list[Array], classes: tuple[str, ...], *, is_regressor: bool, is_vector: bool
) -> GivenNetwork:
    """From some rows' outputs [row, value]. Only a lone vector can be the scores of classes."""
    first = outputs[0]
    is_probable = bool(first.min() >= 0 and first.max() <= 1) and not is_regressor
    is_softmax = first.shape[1] > 1 and np.allclose(first.sum(axis=1), 1, atol=0.01)
    squashing = ("softmax" if is_softmax else "sigmoid") if is_probable and is_vector else ""
    return GivenNetwork(first.shape[1], squashing, classes, is_regressor or not is_vector)  # type: ignore[arg-type]


class Judge:
    """Without `targets` [output, row], the dense network's outputs are the targets."""

    def __init__(
        self,
        dense: RunnableNetwork,
        rows: RowSource,
        targets: Array | None,
        given: GivenNetwork,
        *,
        classify: bool,
    ) -> None:
        self._rows, self._given, self._classify, self._is_labelled = (
            rows,
            given,
            classify,
            targets is not None,
        )
        self._likelihood: NetworkLikelihood = CategoricalLikelihood() if classify else GaussianLikelihood()
        self._dense_network, self._dense = dense, dense.outputs(rows)
        # Each output counts alike, whatever its units.
        wanted = self._dense if targets is None else [targets.T]
        self._units = [1.0 if classify else float(np.sqrt(one.var(axis=0).mean())) or 1.0 for one in wanted]
        if targets is None:
            self.targets = self._likelihood.mean(self._scores(self._dense))
        else:
            self.targets = targets / self._units[0]

    def is_close(self, network: RunnableNetwork) -> bool:
        """Whether it is within a search's tolerance of the dense network."""
        ours, dense = (
            RowScores.of(self._likelihood, self._scores(one), self.targets)
            for one in (network.outputs(self._rows), self._dense)
        )
        return ours.match(dense)

    def metrics(self, network: RunnableNetwork) -> dict[str, float]:
        """Its size and its scores."""
        outputs = self._dense if network is self._dense_network else network.outputs(self._rows)
        found: dict[str, float] = {
            "parameters": network.size(network.widths),
            "multiply_adds": network.size(network.widths, multiply_adds=True),
        }
        found |= quality(
            self._likelihood, self._scores(outputs), self.targets, self._units[0], self._is_labelled
        )
        if not self._is_labelled:
            found["cosine"] = min(map(_cosine, outputs, self._dense))
        return found

    def _scores(self, outputs: list[Array]) -> Array:
        """[output, row]: logits, or values in their units."""
        if not self._classify:
            parts = zip(outputs, self._units, strict=False)
            return np.hstack([one / unit for one, unit in parts if len(one) == len(outputs[0])]).T
        scores = outputs[0].T
        if self._given.squashing == "sigmoid":
            return np.asarray(np.log(scores + _TINY) - np.log(1 - scores + _TINY))
        return np.log(scores + _TINY) if self._given.squashing else scores


def _cosine(first: Array, second: Array) -> float:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return float(np.mean(np.einsum("ij,ij->i", first, second) / np.maximum(lengths, _TINY)))
