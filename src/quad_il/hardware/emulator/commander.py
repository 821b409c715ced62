"""Streamed setpoints, the high-level planner, and which of the two is obeyed."""

import errno
import math
import struct
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray

from quad_il.flight.geometry import Vec3
from quad_il.hardware.emulator.estimator import Estimator, euler_radians
from quad_il.hardware.emulator.wire import NotModelledError, unpack_quaternion
from quad_il.safety.link import SupervisorBits

_STOP, _OLD_VELOCITY, _OLD_HOVER, _FULL_STATE, _POSITION, _VELOCITY, _HOVER = 0, 1, 5, 6, 7, 8, 10
_HALT, _TAKE_OFF, _LAND, _GO_TO = 3, 7, 8, 12
_REFUSED = 1
_ZERO = Vec3(0.0, 0.0, 0.0)


class Target(NamedTuple):
    """A setpoint in the drone's own frame. Where a position is None, the velocity counts."""

    place: tuple[float, float] | None = None  # m
    height: float | None = None  # m
    velocity: Vec3 = _ZERO  # m/s
    yaw: float | None = None  # rad
    yaw_rate: float = 0.0  # rad/s
    along_heading: bool = False  # the velocity is in the heading frame


def decode_setpoint(payload: bytes) -> Target | None:
    """None stops the motors, as does a number that is not finite."""
    kind = payload[0]
    if kind == _STOP:
        return None
    if kind == _FULL_STATE:
        *thousandths, packed = struct.unpack_from("<9hI", payload, 1)
        x, y, z, *velocity = (value / 1000 for value in thousandths[:6])
        return Target((x, y), z, Vec3(*velocity), euler_radians(unpack_quaternion(packed)).z)
    if kind not in (_POSITION, _VELOCITY, _HOVER, _OLD_VELOCITY, _OLD_HOVER):
        raise NotModelledError(f"setpoints of kind {kind}")
    x, y, third, fourth = values = struct.unpack_from("<4f", payload, 1)
    if not all(abs(value) < 1e6 for value in values):
        return None
    if kind == _POSITION:
        return Target((x, y), third, yaw=math.radians(fourth))
    turn = math.radians(-1 if kind in (_OLD_VELOCITY, _OLD_HOVER) else 1)
    if kind in (_VELOCITY, _OLD_VELOCITY):
        return Target(velocity=Vec3(x, y, third), yaw_rate=turn * fourth)
    return Target(None, fourth, Vec3(x, y, 0.0), yaw_rate=turn * third, along_heading=True)


_DERIVATIVES = np.array(
    [
        [polynomial.polyval(end, polynomial.polyder(np.eye(8), n)) for n in range(4)]
        for end in (0, 1)
    ]
).reshape(8, 8)


class _Plan:
    """A seventh-order polynomial in x, y, z and yaw, which ends at rest."""

    def __init__(self, start: NDArray, goal: NDArray, now: float, duration: float) -> None:
        """`start` holds the value and its first two derivatives as rows."""
        self.begin, self.duration = now, duration
        ends = np.zeros((8, 4))
        ends[:3], ends[4] = start * duration ** np.arange(3)[:, None], goal
        ends[4, 3] = start[0, 3] + math.remainder(goal[3] - start[0, 3], math.tau)
        terms = np.linalg.solve(_DERIVATIVES, ends)
        self._terms = np.zeros((3, 8, 4))
        for n in range(3):
            self._terms[n, : 8 - n] = polynomial.polyder(terms, n) / duration**n

    def finished(self, now: float) -> bool:
        return now >= self.begin + self.duration

    def sample(self, now: float) -> NDArray:
        return min((now - self.begin) / self.duration, 1.0) ** np.arange(8) @ self._terms


class Commander:
    def __init__(self, estimator: Estimator) -> None:
        self.target: Target | None = None  # None: motors off
        self.updated = 0.0  # s
        self._estimator = estimator
        self._streaming = False
        self._plan: _Plan | None = None
        self._landing = False

    def bits(self, now: float) -> int:
        active = SupervisorBits.PLAN_ACTIVE.value if self._plan else 0
        finished = not self._plan or self._plan.finished(now)
        return active + (SupervisorBits.PLAN_FINISHED.value if finished else 0)

    def stream(self, target: Target | None, now: float) -> None:
        """One streamed setpoint ends the plan, and outranks the planner until `notify_stop`."""
        self.target, self.updated, self._streaming, self._plan = target, now, True, None

    def notify_stop(self) -> None:
        self._streaming = False

    def update(self, now: float) -> None:
        if self._plan and self._landing and self._plan.finished(now):
            self._plan = None
        if self._streaming:
            return
        self.target, self.updated = None, now
        if self._plan:
            (x, y, z, yaw), (*velocity, _), _ = self._plan.sample(now).tolist()
            self.target = Target((x, y), z, Vec3(*velocity), yaw)

    def command(self, payload: bytes, now: float) -> int:
        """Obey a high-level command, and return the firmware's result code."""
        kind = payload[0]
        if kind == _HALT:
            self._plan = None
            return 0
        if kind not in (_TAKE_OFF, _LAND, _GO_TO):
            raise NotModelledError(f"high-level command {kind}")
        if payload[1]:
            return 0  # it is meant for a group, and this drone is in none
        start = self._plan.sample(now) if self._plan else self._present()
        if kind == _GO_TO:
            relative, linear, *goal, duration = struct.unpack_from("<??5f", payload, 2)
            if linear:
                raise NotModelledError("linear go_to")
            goal = start[0] * relative + goal
        else:
            if self._plan and (kind == _TAKE_OFF or self._landing):
                return _REFUSED
            height, yaw, keep_yaw, duration = struct.unpack_from("<ff?f", payload, 2)
            start[1:] = 0
            goal = [*start[0, :2], height, start[0, 3] if keep_yaw else yaw]
        if not (1e-3 < duration < 1e6 and all(abs(value) < 1e6 for value in goal)):
            return errno.EINVAL
        self._plan, self._landing = _Plan(start, np.array(goal), now, duration), kind == _LAND
        return 0

    def _present(self) -> NDArray:
        position, velocity, attitude, _ = self._estimator.estimate
        return np.array([[*position, euler_radians(attitude).z], [*velocity, 0], [0, 0, 0, 0]])
