"""The look that all figures share. They are drawn without pyplot, so no display is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
GREY = "#777777"
_SERIES = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", RED, "#8C6D31", "#B8AD1F", "#6A3D9A")

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "quad_il",  # the same figure gives the same file
    "text.parse_math": False,  # a "$" in a user's file name stays text
}


def series_colour(number: int) -> str:
    """The colour of a drone or a run, counted from 0."""
    return _SERIES[number % len(_SERIES)]


@contextmanager
def blank_figure(width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches. The shared style holds until the block ends."""
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), dpi=110, layout="constrained")


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches, saved to `path` when the block ends."""
    with blank_figure(width, height) as drawing:
        yield drawing
        drawing.savefig(path)
