"""Records (nested `NamedTuple`s of scalars) as flat lists and as arrays, field by field."""

import functools
import typing
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Record = TypeVar("Record", bound=tuple[Any, ...])


@functools.cache
def _nested_types(record_type: type) -> tuple[Any, ...]:
    """For each field its record type, or None for a scalar."""
    hints = typing.get_type_hints(record_type).values()
    return tuple(hint if hasattr(hint, "_fields") else None for hint in hints)


@functools.cache
def field_names(record_type: Any) -> tuple[str, ...]:
    """The dotted name of each scalar, such as `position.x`."""
    names: list[str] = []
    for name, nested in zip(record_type._fields, _nested_types(record_type), strict=True):
        names += [f"{name}.{inner}" for inner in field_names(nested)] if nested else [name]
    return tuple(names)


def flatten(record: tuple[Any, ...]) -> list[Any]:
    scalars: list[Any] = []
    for field in record:
        scalars += flatten(field) if isinstance(field, tuple) else [field]
    return scalars


def unflatten(record_type: type[Record], scalars: Iterable[Any]) -> Record:
    remaining: Iterator[Any] = iter(scalars)
    fields = [
        unflatten(nested, remaining) if nested else next(remaining)
        for nested in _nested_types(record_type)
    ]
    return record_type(*fields)


def zeros(record_type: type[Record]) -> Record:
    return unflatten(record_type, np.zeros(len(field_names(record_type)), np.float32))


def map_fields(function: Callable[[Any], Any], record: Record) -> Record:
    return unflatten(type(record), map(function, flatten(record)))


def to_array(record: tuple[Any, ...]) -> NDArray[Any]:
    """The scalars of a record, broadcast together and stacked along a new last axis."""
    return np.stack(np.broadcast_arrays(*flatten(record)), axis=-1)


def from_array(record_type: type[Record], array: NDArray[Any]) -> Record:
    return unflatten(record_type, np.moveaxis(array, -1, 0))
