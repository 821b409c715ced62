"""Horizontal geometry in complex numbers: x + iy, so that a product with `1j` turns left.

The ground station's laws branch and work with Unix time, so they run drone by drone in float64.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quad_il.compute.compiling import law
from quad_il.flight.references import Array

Flags = NDArray[np.bool_]
Codes = NDArray[np.int64]  # the numbers of an enumeration


@law
def flat(vector: Array) -> complex:
    return complex(vector[0], vector[1])


@law
def put(vector: Array, horizontal: complex, vertical: float) -> None:
    vector[0], vector[1], vector[2] = horizontal.real, horizontal.imag, vertical


@law
def length(vector: complex) -> float:
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@law
def unit(vector: complex) -> complex:
    """The direction of `vector`, or world x if it has none."""
    size = length(vector)
    return vector * (1 / size) if size > 1e-9 else 1 + 0j


@law
def along(vector: complex, direction: complex) -> float:
    return vector.real * direction.real + vector.imag * direction.imag


@law
def angle_from(start: complex, end: complex) -> float:
    """rad, anticlockwise, by the shorter way."""
    return math.atan2(along(end, 1j * start), along(end, start))


@law
def shortened(vector: complex, longest: float) -> complex:
    size = length(vector)
    return vector * (longest / size) if size > longest else vector


@law
def within(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)


def shaped(values: Any, *shape: int, dtype: type = np.float64) -> Any:
    """A copy of `values` with exactly this shape, which a kernel can index without checks."""
    array: Any = np.empty(shape, dtype)
    array[...] = values
    return array
