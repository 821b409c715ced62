"""A program that a backend needs until its drones are down: the server, or the emulator."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_PATIENCE = 10.0  # s


class Companion:
    """Runs in a session of its own, because Ctrl-C and `ros2 launch` signal everything at once."""

    def __init__(self, command: Sequence[str | Path], log: Path) -> None:
        self.log = log
        # If the backend is killed, the kernel interrupts this one, so that it frees the radio.
        guarded = ["setpriv", "--pdeathsig", "INT", *map(str, command)]
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                guarded,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=log.parent,
                env={**os.environ, "PYTHONUNBUFFERED": "1"},
                start_new_session=True,
            )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def output(self) -> str:
        return self.log.read_text(encoding="utf-8", errors="replace")

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_PATIENCE)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)  # whatever it has left behind
        self._process.wait()
