"""The one exception for bad input."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the place and the remedy."""


@contextmanager
def reading(path: Path, limit_bytes: int) -> Iterator[None]:
    """Refuse a file past its size limit, and report one that cannot be opened as bad input."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Check the path.")
        if path.stat().st_size > limit_bytes:
            raise InputError(
                f"{path}: the file is over the limit of {limit_bytes / 1e6:g} MB for its kind. "
                "Check that it is the right file, or shorten it."
            )
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from error
