"""A result's text as figures may show it. A control character would make an SVG file invalid."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.result import Result
from sparsecli.core.text import printable


def with_printable_labels(result: Result) -> Result:
    """The result with control characters spelled out in its text datasets and its metrics."""
    datasets = {name: _Labels(data) if data.dtype.kind == "U" else data for name, data in result.items()}
    metrics = {
        key: printable(value) if isinstance(value, str) else value for key, value in result.metrics.items()
    }
    report = dataclasses.replace(result.report, metrics=metrics)
    return dataclasses.replace(result, datasets=datasets, report=report)


class _Labels:
    """A dataset of text that stays on disk until it is sliced."""

    def __init__(self, dataset: Any) -> None:
        self._dataset, self.shape, self.dtype = dataset, dataset.shape, dataset.dtype

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: Any) -> NDArray[np.str_]:
        labels: NDArray[np.str_] = np.vectorize(printable, otypes=[str])(self._dataset[index])
        return labels
