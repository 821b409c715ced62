"""A clock for real-time tests that stands still while a node works or waits for a core.

The watchdogs take a node that is silent for 0.2 s for dead, and a busy machine pauses processes
for longer. On this clock the machine's speed decides nothing.
"""

import mmap
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

_PERIOD = 0.003  # s of real time
_STEP = 0.006  # s; more than a period, to make up for the pauses

PRELUDE = """
import mmap, time
shared = memoryview(mmap.mmap((file := open({path!r}, "r+b")).fileno(), 8)).cast("d")
time.monotonic = lambda: shared[0]
"""


class PatientClock:
    def __init__(self, path):
        path.write_bytes(bytes(8))
        with path.open("r+b") as file:
            self._shared = memoryview(mmap.mmap(file.fileno(), 8)).cast("d")
        self.prelude = PRELUDE.format(path=str(path))
        self.processes = []

    def monotonic(self):
        return self._shared[0]

    @contextmanager
    def running(self):
        stopped = threading.Event()

        def run():
            busy = []
            while not stopped.is_set():
                time.sleep(_PERIOD)
                busy = list(filter(_wants_a_core, busy or self.processes))
                if not busy:  # each has been seen at rest since the last step
                    self._shared[0] += _STEP

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            stopped.set()
            thread.join()


def _wants_a_core(process):
    with suppress(FileNotFoundError, ProcessLookupError):
        status = Path(f"/proc/{process.pid}/task/{process.pid}/stat").read_bytes()
        return status.rpartition(b")")[2].split()[0] in (b"R", b"D")
    return False
