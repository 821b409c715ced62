"""Records the arithmetic of a law, so that C and ONNX are written from the Python that flies."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from quad_il.compute.elementwise import Scalar, rational_sin_cos


class Operation(NamedTuple):
    """`name` is a NumPy function's, or `input` of (array, index), or `constant` of (value,)."""

    name: str
    operands: tuple[Any, ...]  # for a function, the numbers of earlier operations

    @property
    def is_leaf(self) -> bool:
        return self.name in ("input", "constant")


class Tape:
    """Operations in order. One that repeats an earlier one is not recorded again."""

    def __init__(self) -> None:
        self._numbers: dict[Operation, int] = {}

    def inputs(self, array: str, count: int) -> list["Symbol"]:
        return [self._symbol(Operation("input", (array, index))) for index in range(count)]

    def apply(self, name: str, operands: Iterable[Scalar]) -> "Symbol":
        return self._symbol(Operation(name, tuple(map(self.number, operands))))

    def number(self, value: Scalar) -> int:
        if not isinstance(value, Symbol):
            value = self._symbol(Operation("constant", (float(np.float32(value)),)))
        return value.number

    def needed_for(self, results: Iterable[int]) -> dict[int, Operation]:
        """The operations that `results` depend on, by number and in order."""
        needed = set(results)
        for operation, number in reversed(self._numbers.items()):
            if number in needed and not operation.is_leaf:
                needed.update(operation.operands)
        return {number: step for step, number in self._numbers.items() if number in needed}

    def _symbol(self, operation: Operation) -> "Symbol":
        return Symbol(self, self._numbers.setdefault(operation, len(self._numbers)))


class Symbol(NDArrayOperatorsMixin):
    """Stands in for a `Scalar`."""

    def __init__(self, tape: Tape, number: int) -> None:
        self.tape, self.number = tape, number

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Scalar) -> Scalar:
        name = function.__name__
        if name in ("sin", "cos"):  # as in kernels; a microcontroller's sinf is large and slow
            return rational_sin_cos(self)[name == "cos"]
        for constant, other in (operands, operands[::-1]) if len(operands) == 2 else ():
            if not isinstance(constant, Symbol):
                if (name, float(constant)) in (("add", 0), ("multiply", 1)):
                    return other
                if (name, float(constant)) == ("multiply", 0):
                    return constant
        return self.tape.apply(name, operands)

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Scalar:
        return self.tape.apply(function.__name__, operands)
