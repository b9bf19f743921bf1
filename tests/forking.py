"""Processes that start in milliseconds, as forks of this one with its libraries loaded."""

import functools
import gc
import importlib
import io
import os
import pkgutil
import runpy
import subprocess
import sys
import traceback
from pathlib import Path

import sparsecli
from sparsecli.formats.machine import usable_memory

# sparsecli imports these only where it needs them.
LATE_IMPORTS = (
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "matplotlib.backends.backend_svg",
    "scipy.io",
    "scipy.ndimage",
    "scipy.signal",
    "threadpoolctl",
    "tifffile",
)


@functools.cache
def load_libraries():
    """Import once what each forked process would otherwise import for itself."""
    from matplotlib.figure import Figure

    own = [module.name for module in pkgutil.walk_packages(sparsecli.__path__, "sparsecli.")]
    for name in {*own, *LATE_IMPORTS} - {"sparsecli.__main__"}:
        importlib.import_module(name)
    figure = Figure(figsize=(1, 1))
    figure.subplots().set_yscale("log")  # Its labels build the parser of mathematical text.
    figure.savefig(io.BytesIO())
    gc.freeze()  # A collection in a fork would copy every page that holds an object.


def start_forked(module, *arguments, preexec_fn=lambda: None, **options):
    """As `Popen` of `python -m module`, but without Python's own start and exit."""
    load_libraries()
    command = [module, *map(str, arguments)]

    def run_in_place_of_exec():
        code = 1
        try:
            preexec_fn()
            code = _run_as_main(command)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)

    return subprocess.Popen(
        command, preexec_fn=run_in_place_of_exec, restore_signals=False, text=True, **options
    )


def _run_as_main(command):
    # `Popen` waits for one of these to close. The numbers stay taken, as inherited objects still use them.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for number in {int(path.name) for path in Path("/dev/fd").iterdir()} - {0, 1, 2}:
        os.dup2(nowhere, number)
    usable_memory.cache_clear()
    sys.argv, sys.stdin = command, os.fdopen(0)
    sys.stdout, sys.stderr = (os.fdopen(number, "w", buffering=1) for number in (1, 2))
    try:
        runpy.run_module(command[0], run_name="__main__")
    except SystemExit as stop:
        return stop.code or 0
    return 0
