"""The look that all plots share."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl

INK = "#30343b"
ACCENT = "#1769aa"
ALERT = "#d1495b"
MUTED = "#8a919c"
# For a few things that must be told apart, also by the colour-blind.
SERIES = (ACCENT, "#e69f00", "#009e73", ALERT, "#7b5ea7", "#56b4e9")

_SETTINGS: Any = {
    "axes.edgecolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "date.converter": "concise",
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 130,
    "svg.hashsalt": "sparsecli",
    "text.parse_math": False,  # A `$` in a user's label is a dollar sign.
}


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Draw and save figures inside this context."""
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
