import os
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("SPARSECLI_DATA")
    if not folder:
        pytest.skip("SPARSECLI_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def sample_data():
    return ROOT / "sample_data"


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command line in this process, inside an empty folder."""
    from sparsecli.cli.app import app

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            app([str(argument) for argument in arguments], prog_name="sparsecli")
        captured = capfd.readouterr()
        assert "Traceback" not in captured.err, captured.err
        return Finished(stop.value.code, captured.out, captured.err)

    return run
