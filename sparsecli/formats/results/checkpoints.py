"""A run's stages as .npz files, from which a killed run resumes."""

import time
import zipfile
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.formats.results.staging import publish, staged

# Epochs that end sooner after a save than this are not saved; redoing them is as quick.
SECONDS_BETWEEN_SAVES = 0.5


class CheckpointFolder:
    """Keeps the last state of each stage."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saved_at = time.monotonic()
        self.resumed_epochs = 0

    def load(self, name: str) -> dict[str, Array] | None:
        """The stage's arrays. A file that is missing or damaged only means that the stage is redone."""
        try:
            with np.load(self._folder / f"{name}.npz") as file:
                arrays = dict(file)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        self.resumed_epochs += len(arrays["curve"])
        return arrays

    def save(self, name: str, arrays: dict[str, Array], *, final: bool) -> None:
        """Replace the stage's file, whole or not at all."""
        if final or time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            with staged(self._folder) as draft:
                with draft.open("wb") as file:
                    np.savez(file, **arrays)  # type: ignore[arg-type]
                publish(draft, self._folder / f"{name}.npz")
            self._saved_at = time.monotonic()
