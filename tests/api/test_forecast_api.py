import numpy as np
import pytest

import sparsecli


def test_the_forecast_starts_after_the_arrays_last_step():
    values = np.tile(np.arange(30.0), (2, 1))
    values[1, :3] = values[1, -4:] = np.nan
    np.testing.assert_allclose(sparsecli.forecast(values, horizon=2)["forecast"], [[30, 31]] * 2, atol=0.01)


def test_a_regressor_runs_on_over_the_horizon():
    random = np.random.default_rng(0)
    price = random.normal(size=65)
    result = sparsecli.forecast(50 - 4 * price[:60] + random.normal(0, 0.1, 60), regressor=price, backtest=2)
    np.testing.assert_allclose(result["forecast"][0], 50 - 4 * price[60:], atol=0.3)
    assert result.metrics["backtest_mase"] < 0.1


@pytest.mark.parametrize(
    ("values", "keywords", "message"),
    [
        ([], {}, "values must be"),
        ([1, np.inf], {}, "finite"),
        ([1, 2, 3], {"level": 0.9}, "level: must be a percentage"),
        ([1, 2, 3], {"regressor": [1, 2, 3]}, "regressor needs"),
    ],
)
def test_wrong_arguments_raise_value_errors(values, keywords, message):
    with pytest.raises(ValueError, match=message):
        sparsecli.forecast(values, **keywords)
