"""Three decorators that put plain Python on the compiled path.

A *law* is a pure function of scalars, or of `NamedTuple` records of scalars. Called from Python
it works on floats, NumPy arrays and torch tensors. A *kernel* loops laws over a batch.

A kernel stays vectorised only while everything in it is float32, so laws use the constants of
`elementwise` in place of literals, and its functions in place of `math`.
"""

import functools
import hashlib
import logging
import operator
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding
import numba
from numba.core import event
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Fused multiply-adds and reciprocals only: the full fastmath set would delete NaN checks.
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"contract", "arcp", "nsz"}}
INLINED = {**_ARITHMETIC, "forceinline": True, "no_cfunc_wrapper": True, "_nrt": False}

# LLVM vectorises a loop once it has grouped its addresses by array, and by default it gives that
# up after 100. The estimator's records have more fields.
llvmlite.binding.set_option("quad_il", "--memory-check-merge-threshold=2000")

_COMPILES = re.compile(rb"\n@(?:law|kernel)\b")
_IMPORT = re.compile(rb"\nfrom quad_il\.(\w+\.\w+) import")
_OPERATORS = {"__add__": operator.add, "__sub__": operator.sub, "__mul__": operator.mul}


def law(function: Function) -> Function:
    """Let kernels inline `function`, which stays an ordinary Python function."""
    return register_jitable(**INLINED)(function)


def algebra(record: Class) -> Class:
    """Let kernels use the `+`, `-` and `*` that a record defines."""

    def register(symbol: Any, method: Any) -> None:
        @overload(symbol, jit_options=INLINED, strict=False)
        def select(left: Any, right: Any) -> Any:
            return method if getattr(left, "instance_class", None) is record else None

    for name, symbol in _OPERATORS.items():
        if name in vars(record):
            register(symbol, vars(record)[name])
    return record


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the result on disk.

    Kernels release the GIL and count no references, so threads run them side by side; in return
    they cannot allocate or return arrays.

    A kernel that another calls is inlined. Otherwise the call would go to whichever copy of it the
    process loaded first, copies round differently, and a seed would not fix the result.
    """
    configured = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder())
    try:
        return numba.njit(cache=True, nogil=True, **INLINED)(function)
    finally:
        numba.config.CACHE_DIR = configured


def bound(compiled: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """A kernel with all its arguments. Their types are looked up once, not in every call."""
    entry = compiled.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[attr-defined]
    return functools.partial(entry, *arguments)


@functools.cache
def cache_folder() -> Path:
    """A folder named after the compiled sources: numba misses edits to a callee's file."""
    digest = hashlib.sha256(b"".join(compiled_sources().values()))
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache()) / digest.hexdigest()[:16]


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quad_il"


def compiled_sources() -> dict[str, bytes]:
    """The modules with laws or kernels, and all that they import: constants are compiled in."""
    files = sorted(Path(__file__).parents[1].glob("*/*.py"))
    sources = {f"{path.parent.name}.{path.stem}": path.read_bytes() for path in files}
    waiting = [name for name, source in sources.items() if _COMPILES.search(source)]
    needed = set(waiting)
    while waiting:
        imported = {name.decode() for name in _IMPORT.findall(sources[waiting.pop()])}
        waiting += (imported & sources.keys()) - needed
        needed.update(waiting)
    return {name: source for name, source in sources.items() if name in needed}


class _CompileAnnouncer(event.Listener):
    """Explains the pause, the first time that a kernel is missing from the cache."""

    announced = False

    def on_start(self, event: Any) -> None:
        if not self.announced and event.data["dispatcher"].__module__.startswith("quad_il"):
            self.announced = True
            logging.getLogger(__name__).warning(
                "Compiling the flight kernels for this machine. Later runs start at once."
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileAnnouncer())
