import pytest

from sparsecli.kernels import extension

BUILDS = extension.usable_builds()


@pytest.fixture(params=list(BUILDS))
def build(request, monkeypatch):
    """Each build that this processor can run, made the one in use."""
    monkeypatch.setattr(extension, "compiled", BUILDS[request.param])
    return extension.compiled


@pytest.fixture
def reference(monkeypatch):
    """Calls a function as an install without a compiler would."""

    def call(function, *arguments, **keywords):
        with monkeypatch.context() as patch:
            patch.setattr(extension, "compiled", None)
            return function(*arguments, **keywords)

    return call
