"""A log that moves to disk as it grows, so that a long flight holds steady memory."""

import weakref
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Spool:
    def __init__(self, row: DTypeLike, in_memory: int) -> None:
        """Rows of one type. The disk is not touched until they fill `in_memory` bytes."""
        self.row = np.dtype(row)
        self._file = SpooledTemporaryFile(in_memory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: NDArray[Any]) -> None:
        self._file.write(rows.tobytes())

    def read(self) -> NDArray[Any]:
        self._file.seek(0)
        return np.frombuffer(self._file.read(), self.row)
