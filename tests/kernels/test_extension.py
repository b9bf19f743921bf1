"""The module around the kernels: its checks of a call, the GIL, and the choice of a build."""

import importlib
import sys
import threading

import numpy as np
import pytest

from sparsecli.kernels import extension


@pytest.mark.parametrize(
    ("arguments", "position"),
    [
        ((np.ones(4, np.float32), np.zeros((2, 4))), 1),
        ((np.ones((1, 4)), np.zeros((2, 4))), 1),
        ((np.ones(4), np.zeros((2, 5))), 2),
        ((np.ones(4), np.zeros((3, 4))), 2),
        ((np.ones(4), np.zeros(2)), 2),
        ((np.ones(4),), 2),
        ((np.ones(4), np.zeros((2, 4)), 1), 3),
    ],
    ids=["type", "extra axis", "shared length", "fixed length", "missing axis", "too few", "too many"],
)
def test_a_call_that_does_not_fit_the_signature_is_refused(build, arguments, position):
    with pytest.raises(TypeError, match=rf"argument {position} does not fit levinson\(double"):
        build.levinson(*arguments)


def test_strided_and_read_only_arrays_are_refused(build):
    with pytest.raises(ValueError, match="contiguous"):
        build.levinson(np.ones(8)[::2], np.zeros((2, 4)))
    with pytest.raises(ValueError, match="read-only"):
        build.levinson(np.ones(4), np.frombuffer(bytes(64)).reshape(2, 4))


def test_a_kernel_lets_other_threads_run(build):
    column, generators = np.eye(1, 2000)[0], np.zeros((2, 2000))
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So this thread keeps the GIL unless the kernel releases it.
    try:
        other.start()
        go.set()
        for _ in range(5000):
            build.levinson(column, generators)
            if ran:
                break
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_an_install_without_a_compiler_has_no_build(monkeypatch):
    def not_installed(name):
        raise ModuleNotFoundError(name)

    monkeypatch.setattr(importlib, "import_module", not_installed)
    assert extension.usable_builds() == {}
