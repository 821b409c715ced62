"""Where a sweep trains. Local processes and a Dask cluster are both a standard `Executor`."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec

from quad_il.control.rollout import compile_kernels
from quad_il.formats.errors import InputError

_CONNECT_SECONDS = 10


@contextmanager
def local_workers(count: int) -> Iterator[Executor]:
    """Processes of this machine, which open no socket and end when this one stops waiting."""
    compile_kernels()
    context = multiprocessing.get_context("spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, context, _serve_parent) as executor:
        try:
            yield executor
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()


def _serve_parent() -> None:
    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def cluster_workers(address: str) -> Iterator[Executor]:
    """A running Dask cluster. Its scheduler gives the job of a worker that dies to another."""
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask. Install it: pip install '.[cluster]'")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"no Dask scheduler answers at '{address}' ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        yield client.get_executor(pure=False)
