"""Exported C, compiled and called from Python."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wdouble-promotion", "-Werror"]
FIRMWARE = Path(__file__).with_name("firmware")
STOP, POSITION, FULL_STATE, VELOCITY, THRUST = range(5)

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def pointer(values):
    return np.ascontiguousarray(values, np.float32).ctypes.data_as(ctypes.c_void_p)


def build_library(folder, *words):
    command = ["cc", *STRICT, "-O1", "-shared", "-fPIC", "quad_il_policy.c", *words]
    subprocess.run([*command, "-lm", "-o", "library.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "library.so"))


class CompiledPolicy:
    def __init__(self, library):
        self._library, self._struct = library, np.ones(2000, np.float32)  # with room to spare
        library.quad_il_reset(pointer(self._struct))

    def step(self, sensed, target):
        """`command`, `feasible` and `rotor_speeds`."""
        self._library.quad_il_step(pointer(self._struct), pointer(sensed), pointer(target))
        return self._struct[:12].reshape(3, 4).copy()


class Firmware:
    """The on-board controller, behind test/firmware/stabilizer.c."""

    def __init__(self, library):
        self._library = library
        library.controllerOutOfTreeInit()

    def receive(self, kind, position, velocity=(0, 0, 0), acceleration=(0, 0, 0), yaw=0):
        self._library.receive(kind, pointer([*position, *velocity, *acceleration, yaw]))

    def tick(self, position, velocity=(0, 0, 0), attitude=(0, 0, 0, 1), rates=(0, 0, 0)):
        """Thrust and torque, or None if the stock PID flies."""
        sensed, wrench = np.concatenate([position, velocity, attitude, rates]), np.zeros(4, "f")
        return wrench if self._library.tick(pointer(sensed), pointer(wrench)) else None
