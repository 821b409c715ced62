"""Where a Crazyflie believes it is. This models the errors of its filter, not the filter."""

import math
from enum import Enum

import numpy as np

from quad_il.flight.geometry import Quat, Vec3, euler_angles
from quad_il.flight.sensors import STANDARD_DEVIATION, Observation
from quad_il.hardware.emulator.body import TICK
from quad_il.hardware.emulator.faults import FaultSchedule

# Standard deviations from drone to drone. They are guesses: no drift rate is published.
_FLOW_SCALE = 0.02
_FLOW_BIAS = 0.003  # m/s
_YAW_DRIFT = math.radians(0.05)  # rad/s
_UNAIDED_DRIFT = Vec3(0.1, 0.05, 0.0)  # m/s², with nothing but the accelerometer
_RANGE_LAG = 0.1  # s
_LEAST_RANGE = 0.08  # m
_SELF_RESET_DISTANCE, _SELF_RESET_SPEED = 100.0, 10.0  # m, m/s
_SETTLED_VARIANCE, _RESET_VARIANCE, _SETTLING = 1e-4, 100.0, 0.03  # m², m², s
_ZERO = Vec3(0.0, 0.0, 0.0)


class Positioning(str, Enum):
    FLOW = "flow"
    LIGHTHOUSE = "lighthouse"
    MOCAP = "mocap"  # no deck, but as good an estimate as if poses were being sent
    NONE = "none"


def turned(vector: Vec3, yaw: float) -> Vec3:
    """`vector` rotated anticlockwise about z, in Python floats, which are fastest one by one."""
    sin, cos = math.sin(yaw), math.cos(yaw)
    return Vec3(cos * vector.x - sin * vector.y, sin * vector.x + cos * vector.y, vector.z)


def euler_radians(attitude: Quat) -> Vec3:
    return Vec3(*(math.atan2(*angle) for angle in euler_angles(attitude)))


class Estimator:
    def __init__(
        self, positioning: Positioning, truth: Observation, drift: float, rng: np.random.Generator
    ) -> None:
        """`drift` multiplies the errors of dead reckoning."""
        self.start, self.start_yaw = _ZERO, 0.0  # where a reset puts the estimate
        self.kalman = True  # otherwise the complementary filter, which knows no x or y
        self.heading_error = 0.0  # rad, estimated minus true
        self._positioning = positioning
        self._absolute = positioning in (Positioning.LIGHTHOUSE, Positioning.MOCAP)
        self._rng = rng
        scale, bias_x, bias_y, yaw_drift = (drift * rng.standard_normal(4)).tolist()
        self._scale = 1 + _FLOW_SCALE * scale
        self._bias = Vec3(bias_x, bias_y, 0.0) * _FLOW_BIAS
        self._yaw_drift = _YAW_DRIFT * yaw_drift
        self._truth = truth
        self._jump = _ZERO
        self.reset()
        self.position, self.velocity = self._reckoned, _ZERO

    def reset(self) -> None:
        self._runaway = _ZERO  # m/s
        self._age = 0.0
        self._reckoned = self._truth.position if self._absolute else self.start
        if not self._absolute:
            self.heading_error = self.start_yaw - euler_radians(self._truth.attitude).z

    @property
    def variance(self) -> float:
        """m², of the position."""
        settling = _RESET_VARIANCE * math.exp(-self._age / _SETTLING)
        return _SETTLED_VARIANCE + settling + (math.hypot(*self._runaway) * self._age) ** 2

    @property
    def estimate(self) -> Observation:
        sin, cos = math.sin(self.heading_error / 2), math.cos(self.heading_error / 2)
        x, y, z, w = self._truth.attitude
        attitude = Quat(cos * x - sin * y, cos * y + sin * x, cos * z + sin * w, cos * w - sin * z)
        return Observation(self.position, self.velocity, attitude, self._truth.rates)

    def update(self, truth: Observation, ground: float, faults: FaultSchedule) -> None:
        """`ground` is the height of whatever lies below the drone."""
        before, self._truth = self._truth, truth
        self._age += TICK
        jump = faults.vector("jump")
        if self._absolute:
            self._reckoned, velocity = truth.position + jump, truth.velocity
        else:
            velocity = self._reckon(truth.position - before.position, ground, faults)
            self._reckoned += jump - self._jump
        self._jump = jump

        noise = self._rng.standard_normal(6).tolist()
        self.position = self._reckoned + Vec3(*noise[:3]) * STANDARD_DEVIATION.position.x
        self.velocity = velocity + Vec3(*noise[3:]) * STANDARD_DEVIATION.velocity.x
        if not self.kalman:
            self.position = Vec3(0.0, 0.0, self.position.z)
            self.velocity = Vec3(0.0, 0.0, self.velocity.z)
        if (
            max(map(abs, self._reckoned)) > _SELF_RESET_DISTANCE
            or max(map(abs, velocity)) > _SELF_RESET_SPEED
        ):
            self.reset()

    def _reckon(self, moved: Vec3, ground: float, faults: FaultSchedule) -> Vec3:
        """Integrate the estimated velocity, and return it."""
        height, flow = self._truth.position.z, self._positioning is Positioning.FLOW
        if flow and "dark_floor" not in faults:
            self._runaway = _ZERO
        else:
            self._runaway += (faults.vector("dark_floor") if flow else _UNAIDED_DRIFT) * TICK
        error = self._runaway
        if height > 0:
            error += self._bias
            self.heading_error += self._yaw_drift * TICK

        # The range passes for the height, and turns the angular rate of the image into a speed.
        ground = ground if flow else 0.0
        reckoned_height = self._reckoned.z + moved.z
        correction = (height - ground - reckoned_height) / _RANGE_LAG
        scale = self._scale * max(reckoned_height, _LEAST_RANGE) / max(height, _LEAST_RANGE)
        x, y, z = turned(self._truth.velocity, self.heading_error)
        velocity = Vec3(x * scale + error.x, y * scale + error.y, z + correction)
        self._reckoned += Vec3(velocity.x * TICK, velocity.y * TICK, moved.z + correction * TICK)
        return velocity
