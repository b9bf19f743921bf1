import numpy as np
import pytest

import sparsecli
from benchmarks.published import PUBLISHED

pytestmark = pytest.mark.real_data


def test_the_default_beats_the_published_error_on_seven_of_eight(shared_data):
    wins = 0
    for name, (train, published) in PUBLISHED.items():
        values = np.loadtxt(shared_data / "series" / f"{name}.csv", delimiter=",", skiprows=1)[:, 1]
        forecast = sparsecli.forecast(values[:train], horizon=20)["forecast"][0]
        wins += np.mean((forecast - values[train : train + 20]) ** 2) < published
    assert wins >= 7


@pytest.mark.parametrize(
    ("name", "periods"),
    [
        ("pedestrians_multivariate", [24, 168]),
        ("retail_sales", [12]),
        ("wp_log_R_outliers1", [7, 365.25]),
        ("wp_log_peyton_manning", [7, 365.25]),
    ],
)
def test_public_exports_need_no_flag(cli, shared_data, name, periods):
    assert cli("forecast", shared_data / "series" / f"prophet_{name}.csv", "-o", "out.h5").code == 0
    result = sparsecli.load("out.h5")
    assert result["period"][0].tolist() == periods
    assert set(result["status"]) == {"ok"}
