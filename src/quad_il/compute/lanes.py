"""The memory layout of a batch: blocks of 64 drones, stored field by field.

A batch of records is a C-ordered float32 array of shape (blocks, fields, 64). A kernel loops over
the 64 lanes of a block, `load`s one drone's record, applies a law and `store`s the result. Every
field lies at a constant offset, so LLVM turns that loop into vector instructions across drones.
`load` and `store` check no bounds: make the arrays with `pack`.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from quad_il.compute.records import Record, field_names, flatten, unflatten, zeros

LANES = 64
CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # those that this process is allowed to use
Lanes: TypeAlias = NDArray[np.float32]

_CACHE_LINE_BYTES = 64


def blank(*shape: int) -> Lanes:
    """Zeros of `shape` + (64,), aligned so that no vector straddles two cache lines."""
    size = math.prod(shape) * LANES
    spare = np.zeros(size + _CACHE_LINE_BYTES, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE_BYTES // spare.itemsize
    return spare[start : start + size].reshape(*shape, LANES)


def block_count(count: int) -> int:
    return -(-count // LANES)


def pack(record: tuple[Any, ...], count: int, steps: int | None = None) -> Lanes:
    """Lay out a record whose scalars broadcast to (count,); spare lanes copy the last drone.

    With `steps`, they broadcast to (steps, count) and the result is (blocks, steps, fields, 64).
    """
    fields = flatten(record)
    lanes = blank(block_count(count), steps or 1, len(fields))
    full, rest = divmod(count, LANES)
    for index, field in enumerate(fields):
        values = np.broadcast_to(field, (steps or 1, count))
        whole = values[:, : full * LANES].reshape(len(values), full, LANES)
        lanes[:full, :, index] = whole.swapaxes(0, 1)
        if rest:
            lanes[full, :, index, :rest] = values[:, -rest:]
            lanes[full, :, index, rest:] = values[:, -1:]
    return lanes if steps else lanes[:, 0]


def by_field(lanes: Lanes, count: int) -> NDArray[np.float32]:
    """A copy of (blocks, [steps,] fields, 64) as (fields, [steps,] count)."""
    used = lanes[..., : min(count, LANES)].swapaxes(0, -2).copy()
    return used.reshape(*used.shape[:-2], used.shape[-2] * used.shape[-1])[..., :count]


def unpack(record_type: type[Record], lanes: Lanes, count: int) -> Record:
    """The inverse of `pack`."""
    return unflatten(record_type, by_field(lanes, count))


def put(lanes: Lanes, drones: NDArray[np.int64], values: Any) -> None:
    """Overwrite some drones with `values`, which broadcast to (drones, [steps,] fields)."""
    lanes[drones // LANES, ..., drones % LANES] = values


def put_single(lanes: Lanes, record: tuple[Any, ...]) -> None:
    """Write a record of floats as the only drone of a batch."""
    lanes[0, :, 0] = flatten(record)


def get_single(record_type: type[Record], lanes: Lanes) -> Record:
    """The first drone of a batch, as a record of floats."""
    return unflatten(record_type, lanes[0, :, 0].tolist())


def spread(work: Callable[[int, int], None], blocks: int, threads: int | None = None) -> None:
    """Call `work(first, stop)` on a share of the blocks per thread; by default one per core."""
    shares = min(blocks, threads or CORES)
    if shares == 1:
        work(0, blocks)
        return
    edges = [blocks * share // shares for share in range(shares + 1)]
    with ThreadPoolExecutor(shares) as pool:
        list(pool.map(work, edges[:-1], edges[1:]))


def _addresses(
    context: Any, builder: Any, record_type: Any, array_type: Any, array: Any, block: Any, lane: Any
) -> Iterator[Any]:
    """Pointers to the successive fields of one drone."""

    def constant(value: int) -> Any:
        return context.get_constant(numba.intp, value)

    data = context.make_array(array_type)(context, builder, array).data
    block_size = constant(len(field_names(record_type.instance_class)) * LANES)
    first = builder.gep(data, [builder.add(builder.mul(block, block_size), lane)], inbounds=True)
    return (builder.gep(first, [constant(row * LANES)], inbounds=True) for row in itertools.count())


def _float32_type(record_type: Any) -> Any:
    return numba.typeof(zeros(record_type.instance_class))


_LANES_TYPE = numba.float32[:, :, ::1]


def _load(typing_context: Any, record_class: Any, lanes: Any, block: Any, lane: Any) -> Any:
    record_type = _float32_type(record_class)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, record_type, _LANES_TYPE, *arguments[1:])

        def read(part: Any) -> Any:
            if isinstance(part, numba.types.BaseTuple):
                return context.make_tuple(builder, part, [read(field) for field in part])
            return builder.load(next(addresses))

        return read(record_type)

    return record_type(record_class, _LANES_TYPE, numba.intp, numba.intp), generate


def _store(typing_context: Any, lanes: Any, block: Any, lane: Any, record: Any) -> Any:
    if record != _float32_type(record):
        raise numba.TypingError(f"a float64 has crept into {record}")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, record, _LANES_TYPE, *arguments[:3])

        def write(part: Any, value: Any) -> None:
            if isinstance(part, numba.types.BaseTuple):
                for index, field in enumerate(part):
                    write(field, builder.extract_value(value, index))
            else:
                builder.store(value, next(addresses))

        write(record, arguments[3])

    return numba.void(_LANES_TYPE, numba.intp, numba.intp, record), generate


load: Callable[[type[Record], Lanes, int, int], Record] = intrinsic(_load)
"""`load(RecordType, lanes, block, lane)` reads one drone's record. Kernels only."""

store: Callable[[Lanes, int, int, tuple[Any, ...]], None] = intrinsic(_store)
"""`store(lanes, block, lane, record)` writes one drone's record. Kernels only."""
