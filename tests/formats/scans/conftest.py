import pytest

import sparsecli


@pytest.fixture
def reconstruct(cli):
    """Runs `sparsecli reconstruct`, which must succeed, and gives its result."""

    def run(*arguments):
        finished = cli("reconstruct", *arguments, "-o", "result.h5")
        assert finished.code == 0, finished.err
        return sparsecli.load("result.h5")

    return run


@pytest.fixture
def refusal(cli):
    """Runs `sparsecli reconstruct`, which must call its input wrong, and gives the message."""

    def run(*arguments):
        finished = cli("reconstruct", *arguments)
        assert finished.code == 2, finished.err
        return " ".join(finished.err.split())

    return run
