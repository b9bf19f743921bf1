"""What `complete` adds to a plain low rank where the data asks for it."""

import numpy as np
import pandas as pd
import pytest

import sparsecli
from sparsecli.tensor.contraction import everywhere


@pytest.fixture
def random():
    return np.random.default_rng(0)


def hide(truth, random, share=0.3):
    gaps = random.random(truth.shape) < share
    return np.where(gaps, np.nan, truth), gaps


@pytest.mark.parametrize("flags", [{}, {"transform": "sqrt", "refine": "never"}], ids=["counts", "roots"])
def test_small_counts_are_filled_without_bias(random, flags):
    rates = everywhere([random.gamma(1, 0.8, (length, 2)) for length in (20, 18, 16)])
    gappy, gaps = hide(random.poisson(rates), random)
    result = sparsecli.complete(gappy, max_rank=6, **flags)
    assert result["completed"][gaps].mean() == pytest.approx(rates[gaps].mean(), rel=0.06)
    if not flags:
        assert (result.metrics["likelihood"], result["rank"]) == ("counts", 2)
        rebuilt = everywhere(
            [result["factors/0"] * result["weights"], result["factors/1"], result["factors/2"]]
        )
        np.testing.assert_allclose(rebuilt[gaps], result["completed"][gaps])


def test_counts_fall_into_their_groups_without_a_flag(cli, sample_data):
    assert cli("complete", sample_data / "mail.csv", "--absent", "zero", "--max-rank", 10).code == 0
    result = sparsecli.load("mail.complete.h5")
    groups = [result["sender"][np.argsort(-column)[:10]] for column in result["factors/0"].T[:3]]
    teams = [{name.rstrip("0123456789") for name in group} for group in groups]
    assert sorted(teams, key=min) == [{"lab"}, {"legal"}, {"sales"}]


def test_slices_in_other_units_each_get_their_scale_and_noise(random):
    units, noise = np.array([1e3, 0.01, 50, 0.1, 1e4, 1]), np.array([0.1, 0.1, 0.1, 0.5, 0.5, 0.5])
    signal = everywhere([random.normal(size=(length, 2)) for length in (18, 16, 6)])
    truth = units * (20 + signal + noise * random.normal(size=signal.shape))
    gappy, gaps = hide(truth, random)
    result = sparsecli.complete(gappy, max_rank=6, refine="never")
    errors = np.where(gaps, result["completed"] - truth, np.nan) / units
    assert (np.sqrt(np.nanmean(errors**2, axis=(0, 1))) < 1.6 * noise).all()
    widths = (result["std"] / units).mean(axis=(0, 1))
    assert widths[3:].min() > 2 * widths[:3].max()


def test_ratings_get_offsets_and_bounds_and_an_unseen_user_an_answer(cli, random):
    films = random.normal(0, 0.8, 150)
    stars = np.clip(
        np.round(3.5 + random.normal(0, 0.5, (200, 1)) + films + random.normal(0, 0.4, (200, 150))), 1, 5
    )
    users, seen = np.nonzero(random.random(stars.shape) < 0.08)
    pd.DataFrame({"user": users, "film": seen, "stars": stars[users, seen]}).to_csv("r.csv", index=False)
    pd.DataFrame({"user": [0, 999, 999], "film": [0, films.argmin(), films.argmax()]}).to_csv(
        "w.csv", index=False
    )
    finished = cli("complete", "r.csv", "--predict", "w.csv", "-o", "r.h5", "-o", "out.csv")
    assert "The tensor has no user 999" in finished.err
    result, answers = sparsecli.load("r.h5"), pd.read_csv("out.csv")
    assert 1 <= result["completed"].min() < result["completed"].max() <= 5
    assert np.corrcoef(result["offsets/1"], films)[0, 1] > 0.9
    assert answers["user"].tolist() == [0, 999, 999]
    assert answers["stars"][1] < 2.5 < 4 < answers["stars"][2]
    assert answers["std"][1] > 1.5 * answers["std"][0]


def test_flags_for_plain_factors_turn_the_additions_off_but_not_a_bound_that_is_asked_for(random):
    truth = np.clip(50 + 40 * random.normal(size=(60, 2)) @ random.normal(size=(2, 8)), 0, 100)
    gappy, gaps = hide(truth, random)
    plain, bounded = (sparsecli.complete(gappy, rank=3, **flags) for flags in ({}, {"max": 100}))
    rebuilt = (plain["factors/0"] * plain["weights"]) @ plain["factors/1"].T
    np.testing.assert_allclose(plain["completed"][gaps], rebuilt[gaps])
    assert rebuilt[gaps].max() > 100
    np.testing.assert_allclose(bounded["completed"][gaps], np.minimum(rebuilt, 100)[gaps])


@pytest.mark.parametrize("is_ordered", [True, False])
def test_an_empty_slice_comes_from_its_neighbours_only_in_a_smooth_mode(random, is_ordered):
    waves = np.sin(np.arange(30)[:, None] / 4 + [0, 2])
    rows = waves if is_ordered else random.permutation(waves)
    truth = everywhere([rows, *random.normal(size=(2, 10, 2))]) + random.normal(0, 0.05, (30, 10, 10))
    gappy = truth.copy()
    gappy[[7, 18]] = np.nan
    with pytest.warns(UserWarning, match="neighbouring slices" if is_ordered else "is the average"):
        result = sparsecli.complete(gappy, max_rank=5)
    errors = (result["completed"] - truth)[[7, 18]]
    assert (errors.std() < 0.15 * truth.std()) == is_ordered


def test_the_check_warns_where_interpolation_wins(random):
    gappy, _ = hide(random.normal(size=(30, 80)).cumsum(axis=1), random)
    with pytest.warns(UserWarning, match="interpolation does better"):
        result = sparsecli.complete(gappy, rank=1)
    assert result.metrics["holdout_interpolation_rmse"] < 1.2 < result.metrics["holdout_rmse"]


def test_lost_fibres_are_filled(random):
    truth = everywhere([random.gamma(4, 1, (length, 2)) for length in (12, 10, 14)])
    truth += random.normal(0, 1, truth.shape)
    gaps = np.broadcast_to(random.random((12, 10, 1)) < 0.25, truth.shape)
    result = sparsecli.complete(np.where(gaps, np.nan, truth), max_rank=4, refine="always")
    assert np.std((result["completed"] - truth)[gaps]) < 0.05 * truth.std()


@pytest.mark.parametrize("model", ["tucker", "tt"])
def test_tucker_and_the_train_take_every_prior(random, model):
    signal = everywhere([random.normal(size=(length, 2)) for length in (12, 11, 10)])
    gappy, _ = hide(signal + random.normal(0, 0.2, signal.shape), random)
    priors = ("normal-jeffreys", "student-t", "laplace", "generalised-hyperbolic", "horseshoe")
    results = [sparsecli.complete(gappy, model=model, prior=prior, max_rank=4) for prior in priors]
    assert {rank for result in results for rank in result["rank"].tolist()} == {2}
    assert len({result["completed"].tobytes() for result in results}) == len(priors)
