"""The entry point of the `sparsecli` program."""

import os


def main() -> None:
    """Run the command line."""
    # Work runs on one BLAS thread per worker, so a thread pool would only slow NumPy's import.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from sparsecli.cli.app import app

    app(prog_name="sparsecli")
