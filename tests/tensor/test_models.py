import itertools
import typing

import numpy as np
import pytest
import tensorly

from sparsecli.options.kinds import PriorName
from sparsecli.priors import PRIORS
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.contraction import (
    DenseContraction,
    MaskContraction,
    SparseContraction,
    at_cells,
    everywhere,
)
from sparsecli.tensor.residuals import _both_ways
from sparsecli.tensor.search import RankSearch, fit, normalised
from sparsecli.tensor.settings import TensorSettings
from sparsecli.tensor.validation import like_the_gaps

SHAPE = (14, 12, 10)


def damaged(signal, random, noise=0.1, missing=0.4):
    noisy = signal + noise * signal.std() * random.standard_normal(signal.shape)
    return np.where(random.random(signal.shape) < missing, np.nan, noisy)


def cp_signal(random, shape=SHAPE, rank=3, draw=None):
    return everywhere([(draw or random.standard_normal)((length, rank)) for length in shape])


def relative_error(fitted, signal):
    return np.linalg.norm(fitted.scale * fitted.model.predict()[0] - signal) / np.linalg.norm(signal)


@pytest.mark.parametrize(
    "settings",
    [
        *(TensorSettings(prior=prior, max_rank=8) for prior in PRIORS),
        TensorSettings(nonnegative=True, max_rank=8),
        TensorSettings("tucker", max_rank=5),
        TensorSettings("tt", max_rank=5),
        TensorSettings("picture", max_rank=5),
    ],
    ids=lambda settings: f"{settings.model}-{settings.prior}-{settings.nonnegative}",
)
def test_the_elbo_never_falls_while_the_ranks_stay(settings):
    random = np.random.default_rng(0)
    cells, scale = normalised(Cells.of(damaged(cp_signal(random, draw=random.random), random)))
    search = RankSearch(cells, settings, settings.starting_ranks(cells), random, scale)
    search.run()
    gains = [
        after[0] - before[0] for before, after in itertools.pairwise(search.history) if before[1] == after[1]
    ]
    assert len(gains) >= 3
    assert min(gains) > -1e-5 * cells.count
    assert search.history[-1][0] > search.history[0][0]


def test_the_bound_for_counts_never_falls_and_finds_the_rank():
    random = np.random.default_rng(0)
    counts = random.poisson(4 * cp_signal(random, rank=2, draw=random.standard_exponential))
    fitted = fit(
        Cells.of(np.where(random.random(SHAPE) < 0.3, np.nan, counts)), TensorSettings(counts=True), 0
    )
    same_rank = np.diff(fitted.ranks[:, 0]) == 0
    assert fitted.model.ranks == (2,)
    assert same_rank.any()
    assert np.diff(fitted.elbo)[same_rank].min() > -1e-3


def test_every_prior_finds_the_rank_and_the_noise_by_a_fit_of_its_own():
    random = np.random.default_rng(1)
    signal = cp_signal(random)
    cells, errors = Cells.of(damaged(signal, random)), {}
    for prior in PRIORS:
        fitted = fit(cells, TensorSettings(prior=prior, max_rank=10), seed=0)
        noise, error = fitted.scale / fitted.model.noise.precision**0.5, relative_error(fitted, signal)
        assert fitted.model.ranks == (3,), prior
        assert error < 0.05, prior
        assert noise == pytest.approx(0.1 * signal.std(), rel=0.15), prior
        errors[prior] = error
    offered = typing.get_args(PriorName)
    assert len({errors[prior] for prior in offered}) == len(offered)


@pytest.mark.parametrize("shape", [(30, 25), (8, 7, 6, 5), (5, 4, 5, 4, 5)])
@pytest.mark.parametrize("model", ["cp", "tucker", "tt"])
def test_any_order_from_two_up(shape, model):
    random = np.random.default_rng(2)
    signal = cp_signal(random, shape, rank=2, draw=lambda size: np.linalg.qr(random.normal(size=size)).Q)
    fitted = fit(Cells.of(damaged(signal, random, missing=0.3)), TensorSettings(model, max_rank=4), seed=0)
    assert set(fitted.model.ranks) == {2}
    assert relative_error(fitted, signal) < 0.07


def test_tucker_and_train_find_unequal_ranks():
    random = np.random.default_rng(3)
    factors = [random.standard_normal(size) for size in zip(SHAPE, (2, 3, 4), strict=True)]
    tucker = tensorly.tucker_to_tensor((random.standard_normal((2, 3, 4)), factors))
    train = tensorly.tt_to_tensor(
        [random.standard_normal(size) for size in ((1, 14, 2), (2, 12, 4), (4, 10, 1))]
    )
    for model, signal, ranks in ("tucker", tucker, (2, 3, 4)), ("tt", train, (2, 4)):
        assert (
            fit(Cells.of(damaged(signal, random)), TensorSettings(model, max_rank=6), seed=0).model.ranks
            == ranks
        )


def test_complex_data():
    random = np.random.default_rng(4)

    def draw(shape):
        return random.standard_normal(shape) + 1j * random.standard_normal(shape)

    signal = cp_signal(random, draw=draw)
    data = np.where(random.random(SHAPE) < 0.4, np.nan, signal + 0.3 * draw(SHAPE))
    fitted = fit(Cells.of(data), TensorSettings(max_rank=8), seed=0)
    assert fitted.model.ranks == (3,)
    assert relative_error(fitted, signal) < 0.05
    factors = fitted.model.factors(fitted.scale)
    rebuilt = everywhere([factors.factors[0] * factors.weights, *factors.factors[1:]])
    np.testing.assert_allclose(rebuilt, fitted.scale * fitted.model.predict()[0], atol=1e-9)


def test_nonnegative_factors_recover_the_parts():
    random = np.random.default_rng(5)
    parts = [random.exponential(size=(length, 3)) for length in SHAPE]
    fitted = fit(
        Cells.of(damaged(everywhere(parts), random)), TensorSettings(nonnegative=True, max_rank=8), seed=0
    )
    found = fitted.model.factors(fitted.scale).factors
    assert fitted.model.ranks == (3,)
    assert min(factor.min() for factor in found) >= 0
    assert (found[0].T @ (parts[0] / np.linalg.norm(parts[0], axis=0))).max(axis=0).min() > 0.99


def test_the_rank_grows_past_its_start_or_says_that_it_could_not(monkeypatch):
    random = np.random.default_rng(6)
    cells = Cells.of(damaged(cp_signal(random, rank=6), random, missing=0.1))
    limited = fit(cells, TensorSettings(max_rank=3), seed=0)
    assert (limited.model.ranks, limited.crowded) == ((3,), True)
    monkeypatch.setattr("sparsecli.tensor.settings.CP_START", 3)
    grown = fit(cells, TensorSettings(), seed=0)
    assert (grown.model.ranks, grown.crowded) == ((6,), False)


@pytest.mark.parametrize("kind", [DenseContraction, MaskContraction, SparseContraction])
def test_contractions_agree_with_einsum(kind):
    random = np.random.default_rng(7)
    weights = random.standard_normal((5, 7, 4, 3)) * (random.random((5, 7, 4, 3)) < 0.3)
    rows = [random.standard_normal((length, 6)) for length in weights.shape]
    cells = Cells.of(weights)
    for mode, letter in enumerate("ijkl"):
        others = [np.ones_like(part) if n == mode else part for n, part in enumerate(rows)]
        expected = np.einsum(f"ijkl,ip,jp,kp,lp->{letter}p", weights, *others)
        np.testing.assert_allclose(kind(cells)(rows, mode), expected, atol=1e-10)
    np.testing.assert_allclose(at_cells(rows, cells.index), everywhere(rows)[tuple(cells.index)])


@pytest.mark.parametrize("shape", [(6, 40), (5, 7, 4, 3)])
@pytest.mark.parametrize("precision", ["f", "d"])
def test_a_masks_contraction_agrees_with_the_sparse_one(shape, precision):
    random = np.random.default_rng(7)
    cells = Cells.of(np.where(random.random(shape) < 0.6, np.float32(1), np.nan))
    rows = [random.standard_normal((length, 6), precision) for length in shape]
    for mode in range(len(shape)):
        expected = SparseContraction(cells)(rows, mode)
        np.testing.assert_allclose(MaskContraction(cells)(rows, mode), expected, atol=1e-4)


@pytest.mark.parametrize("decay", [0.2, 0.9, 1.0])
def test_neighbours_are_weighed_by_their_distance(decay):
    values = np.random.default_rng(0).normal(size=(3, 75))
    distances = np.abs(np.arange(75) - np.arange(75)[:, None])
    expected = values @ np.where(distances > 0, decay ** (distances - 1), 0)
    np.testing.assert_allclose(_both_ways(values, decay, 1), expected, atol=1e-12)


def test_listing_the_gaps_among_zeros_equals_listing_every_cell():
    random = np.random.default_rng(8)
    tensor = damaged(cp_signal(random), random, missing=0.05) * (random.random(SHAPE) < 0.3)
    short, seen = Cells.of(tensor), ~np.isnan(tensor)
    assert short.rest_is_zero
    fits = [
        fit(cells, TensorSettings(rank=(2,)), seed=0)
        for cells in (short, Cells(SHAPE, np.array(np.nonzero(seen)), tensor[seen]))
    ]
    np.testing.assert_allclose(*(fitted.model.predict()[0] for fitted in fits), atol=1e-3)


def test_every_column_of_a_narrow_matrix_lends_cells_to_the_check():
    random = np.random.default_rng(0)
    missing = np.repeat(random.random((200, 4)) < 0.2, 5, axis=0)
    shares = like_the_gaps(missing, random).mean(axis=0)
    assert ((shares > 0.03) & (shares < 0.16)).all()
