"""What a setpoint means, which depends on the controller that is selected."""

from quad_il.flight.geometry import Vec3
from quad_il.hardware.emulator.body import TICK, Demand
from quad_il.hardware.emulator.commander import Target
from quad_il.hardware.emulator.estimator import Estimator, euler_radians, turned

# The firmware's position loop.
_POSITION_GAIN = 2.0  # 1/s
_APPROACH_SPEED = 1.1  # m/s on each axis


class Controller:
    def __init__(self, estimator: Estimator) -> None:
        self.is_pid = True  # otherwise Mellinger
        self._estimator = estimator
        self._yaw: float | None = None  # rad, the heading that is held

    def demand(self, target: Target | None, *, levelling: bool) -> Demand | None:
        if target is None:
            self._yaw = None
            return None
        position, velocity = self._estimator.position, self._estimator.velocity
        vx, vy, vz = target.velocity
        if target.along_heading:
            vx, vy, vz = turned(target.velocity, self._estimated_yaw())
        if levelling or not (target.place or self.is_pid):
            vx, vy = velocity.x, velocity.y  # no error, so no tilt
        elif target.place:
            vx = self._approach(target.place[0] - position.x, vx)
            vy = self._approach(target.place[1] - position.y, vy)
        if target.height is not None or not self.is_pid:  # Mellinger reads no height as 0
            vz = self._approach((target.height or 0.0) - position.z, vz if target.place else 0.0)

        yaw_rate = 0.0 if levelling else target.yaw_rate
        if target.yaw is not None and not levelling:
            self._yaw = target.yaw
        elif self._yaw is None:
            self._yaw = self._estimated_yaw()
        back = -self._estimator.heading_error
        demand = Demand(turned(Vec3(vx, vy, vz) - velocity, back), self._yaw + back, yaw_rate)
        self._yaw += yaw_rate * TICK
        return demand

    def _approach(self, distance: float, feed_forward: float) -> float:
        """On an axis that has a position, PID ignores the velocity."""
        speed = max(-_APPROACH_SPEED, min(_POSITION_GAIN * distance, _APPROACH_SPEED))
        return speed if self.is_pid else speed + feed_forward

    def _estimated_yaw(self) -> float:
        return euler_radians(self._estimator.estimate.attitude).z
