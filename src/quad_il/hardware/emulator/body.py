"""One airframe under its on-board velocity loop, stepped without the cost of a batch."""

from typing import NamedTuple

import numpy as np

from quad_il.compute.lanes import pack, put_single
from quad_il.compute.records import field_names, zeros
from quad_il.control.pid import derive_gains
from quad_il.control.velocity_drones import (
    FASTEST_LOOP,
    LONGEST_STEP,
    LoopMemory,
    VelocityOrder,
    fly_velocities,
)
from quad_il.flight.airframe import Airframe
from quad_il.flight.dynamics import State
from quad_il.flight.geometry import ORIGIN, Quat, Vec3, from_euler
from quad_il.flight.rotors import Rotors
from quad_il.flight.sensors import Observation

TICK = 0.01  # s; the firmware runs its position loop and its logging at this rate
_STEPS = round(TICK / LONGEST_STEP)
_STEP = np.float32(TICK / _STEPS)
_DRAG = 0.25  # m/s² per m/s, for an airframe that states none: wind acts through it
_STILL = 1.0  # rad/s of a rotor
_YAW, _IMPACT = ((0, field_names(LoopMemory).index(name), 0) for name in ("yaw", "impact"))


class Demand(NamedTuple):
    """What the controller wants for one tick, turned into the true world frame."""

    velocity_error: Vec3  # m/s, wanted minus estimated
    yaw: float  # rad
    yaw_rate: float  # rad/s


class ControlledBody:
    """It starts at rest on the floor."""

    def __init__(self, airframe: Airframe, x: float, y: float, yaw: float) -> None:
        rest = State(Vec3(x, y, 0), ORIGIN, from_euler(0.0, 0.0, yaw), ORIGIN, Rotors(0, 0, 0, 0))
        self._states = pack(rest, 1)
        self._memories = pack(zeros(LoopMemory), 1)
        self._orders = pack(zeros(VelocityOrder), 1)
        self._bodies = pack(airframe.body._replace(drag=airframe.drag or _DRAG), 1)
        self._gains = pack(derive_gains(airframe, FASTEST_LOOP), 1)
        self._hover_speed_squared = airframe.weight / airframe.thrust_coefficient
        self._step()  # so that any compiling is over before a clock runs

    def tick(self, demand: Demand | None, wind: Vec3) -> float:
        """Fly for one TICK, or fall without a demand. Return the speed of a touchdown, or 0."""
        if demand:
            self._memories[_YAW] = demand.yaw
            order = VelocityOrder(
                self.motion.velocity + demand.velocity_error, demand.yaw_rate, 1, wind
            )
        elif self._at_rest:
            return 0.0
        else:
            order = VelocityOrder(ORIGIN, 0, 0, wind)
        put_single(self._orders, order)
        return self._step()

    def _step(self) -> float:
        self._memories[_IMPACT] = 0
        fly_velocities(
            self._states, self._memories, self._orders, self._bodies, self._gains, _STEP, _STEPS
        )
        flat = self._states[0, :, 0].tolist()
        self.motion = Observation(
            Vec3(*flat[:3]), Vec3(*flat[3:6]), Quat(*flat[6:10]), Vec3(*flat[10:13])
        )
        self.load = sum(speed * speed for speed in flat[13:]) / self._hover_speed_squared
        self._at_rest = flat[2] <= 0 and max(flat[13:]) < _STILL
        return float(self._memories[_IMPACT])
