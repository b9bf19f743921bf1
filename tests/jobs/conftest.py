from pathlib import Path

import pytest

import sparsecli


@pytest.fixture
def forecast(cli):
    """Forecasts a frame or a text, and gives the result with the summary."""

    def run(table, *flags, code=0):
        Path("table.csv").write_text(table if isinstance(table, str) else table.to_csv(index=False))
        finished = cli("forecast", "table.csv", "-o", "out.h5", *flags)
        assert finished.code == code, finished.err
        return (sparsecli.load("out.h5") if code != 2 else None), finished.err

    return run
