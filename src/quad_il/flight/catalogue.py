"""References by name or by file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from quad_il.flight import shapes
from quad_il.flight.airframe import Airframe
from quad_il.flight.references import Reference
from quad_il.formats.errors import InputError

SHAPES: dict[str, tuple[Callable[[np.random.Generator], Reference], float]] = {
    "square": (lambda rng: shapes.square(), shapes.SQUARE_SECONDS),
    "circle": (lambda rng: shapes.circle(), 30.0),
    "figure8": (lambda rng: shapes.figure_eight(), 30.0),
    "star": (lambda rng: shapes.star(), 40.0),
    "random": (lambda rng: shapes.random_smooth(1, rng), 30.0),
}


def load_reference(name: str, airframe: Airframe, seed: int) -> tuple[Reference, float]:
    """A shape or a path file, and the seconds for which it is flown by default."""
    if name.lower() in SHAPES:
        make, seconds = SHAPES[name.lower()]
        return make(np.random.default_rng(seed)), seconds
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError(f"'{name}' is neither a file nor a shape ({', '.join(SHAPES)}).")

    from quad_il.flight.track_reference import load_track_reference  # scipy is slow to import

    reference = load_track_reference(path, airframe)
    return reference, reference.duration
