import numpy as np
import pytest

import sparsecli
from benchmarks.published import PUBLISHED

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize(("kernel", "margin", "least"), [("auto", 1.0, 7), ("gsm", 1.2, 6)])
def test_the_published_error_is_met_on_most_of_the_eight_series(shared_data, kernel, margin, least):
    wins = 0
    for name, (train, published) in PUBLISHED.items():
        values = np.loadtxt(shared_data / "series" / f"{name}.csv", delimiter=",", skiprows=1)[:, 1]
        forecast = sparsecli.forecast(values[:train], horizon=20, kernel=kernel)["forecast"][0]
        wins += np.mean((forecast - values[train : train + 20]) ** 2) < margin * published
    assert wins >= least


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
