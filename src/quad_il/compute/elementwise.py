"""The scalar operations that laws are built from.

From Python each one calls NumPy or torch, whichever its argument belongs to. In a kernel each is
branch-free float32 arithmetic, because one call into libm would end vectorisation.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numba.extending import overload

from quad_il.compute.compiling import INLINED, Function, law

Scalar: TypeAlias = Any
"""One number per drone: a float, a NumPy array or a torch tensor."""

ZERO, HALF, ONE, TWO, THREE, FOUR, SIX = (np.float32(n) for n in (0, 0.5, 1, 2, 3, 4, 6))
TINY = np.float32(1e-12)  # keeps a divisor off zero
TURN = np.float32(2 * np.pi)


def _library(value: Scalar) -> Any:
    return sys.modules["torch"] if type(value).__module__.startswith("torch") else np


def _compiled_as(implementation: Callable[..., Any]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        overload(function, jit_options=INLINED, strict=False)(lambda *_: implementation)
        return function

    return register


@_compiled_as(lambda condition, if_true, if_false: if_true if condition else if_false)
def where(condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
    return _library(condition).where(condition, if_true, if_false)


@_compiled_as(lambda value: np.sqrt(value))
def sqrt(value: Scalar) -> Scalar:
    return _library(value).sqrt(value)


@law
def minimum(value: Scalar, highest: Scalar) -> Scalar:
    """The smaller of the two. A NaN in `value` passes through, as in `maximum` and `clip`."""
    return where(value > highest, highest, value)


@law
def maximum(value: Scalar, lowest: Scalar) -> Scalar:
    return where(value < lowest, lowest, value)


@law
def clip(value: Scalar, lowest: Scalar, highest: Scalar) -> Scalar:
    return minimum(maximum(value, lowest), highest)


_NUMERATOR = tuple(np.float32(term / 135135) for term in (17325, 378, 1))
_DENOMINATOR = tuple(np.float32(term / 135135) for term in (62370, 3150, 28))
_TANH_IS_ONE_BEYOND = np.float32(9.5)  # in float32


@law
def _lambert_fraction(x: Scalar, square: Scalar) -> tuple[Scalar, Scalar]:
    """Numerator and denominator of tanh(x) for `square` = x², or of tan(x) for -x²."""
    p1, p2, p3 = _NUMERATOR
    q1, q2, q3 = _DENOMINATOR
    numerator = x * (ONE + square * (p1 + square * (p2 + square * p3)))
    return numerator, ONE + square * (q1 + square * (q2 + square * q3))


def rational_tanh(value: Scalar) -> Scalar:
    half = HALF * clip(value, -_TANH_IS_ONE_BEYOND, _TANH_IS_ONE_BEYOND)
    p, q = _lambert_fraction(half, half * half)
    return TWO * p * q / (q * q + p * p)


def rational_sin_cos(angle: Scalar) -> tuple[Scalar, Scalar]:
    half = HALF * (angle - TURN * np.rint(angle / TURN))
    p, q = _lambert_fraction(half, -half * half)
    return TWO * p * q / (q * q + p * p), (q * q - p * p) / (q * q + p * p)


@_compiled_as(rational_tanh)
def tanh(value: Scalar) -> Scalar:
    return _library(value).tanh(value)


@_compiled_as(rational_sin_cos)
def sin_cos(angle: Scalar) -> tuple[Scalar, Scalar]:
    return _library(angle).sin(angle), _library(angle).cos(angle)
