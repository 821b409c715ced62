"""Drones that take world velocities, as a Crazyflie does under its on-board PID controller."""

import math
from typing import Any, NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel
from quad_il.compute.elementwise import TURN, Scalar, maximum
from quad_il.compute.lanes import LANES, Lanes, blank, by_field, load, pack, put, store
from quad_il.compute.records import field_names, to_array
from quad_il.control.pid import (
    Gains,
    attitude_loop,
    collective_thrust,
    derive_gains,
    rate_loop,
    velocity_loop,
)
from quad_il.flight.airframe import Airframe, Body
from quad_il.flight.drones import Drones
from quad_il.flight.dynamics import State, hovering, step
from quad_il.flight.geometry import ORIGIN, Vec3
from quad_il.flight.references import Array
from quad_il.flight.rotors import Rotors, Wrench, allocate

LONGEST_STEP = 0.005  # s, of the on-board loops and the physics

# On board there is no delay to leave room for. This brings a Crazyflie's velocity gain to 4.3/s,
# which is the firmware's 25° of tilt per m/s.
FASTEST_LOOP = 39.0  # 1/s


class Command(NamedTuple):
    """What a controller requests, and what the safety stage sends."""

    velocity: Any  # (..., 3) m/s, world frame
    yaw_rate: Any = 0.0  # (...) rad/s, anticlockwise
    motors_on: Any = True  # (...)


class VelocityOrder(NamedTuple):
    velocity: Vec3
    yaw_rate: Scalar
    motors_on: Scalar  # 1 or 0
    wind: Vec3


class LoopMemory(NamedTuple):
    yaw: Scalar  # rad, the heading to hold
    previous_rates: Vec3
    integral: Vec3
    impact: Scalar  # m/s, the hardest touchdown so far


@kernel
def fly_velocities(
    states: Lanes,
    memories: Lanes,
    orders: Lanes,
    bodies: Lanes,
    all_gains: Lanes,
    dt: np.float32,
    steps: int,
) -> None:
    for block in range(len(states)):
        for _ in range(steps):
            for lane in range(LANES):
                state, body = load(State, states, block, lane), load(Body, bodies, block, lane)
                order, gains = (
                    load(VelocityOrder, orders, block, lane),
                    load(Gains, all_gains, block, lane),
                )
                memory = load(LoopMemory, memories, block, lane)
                yaw = memory.yaw + order.yaw_rate * order.motors_on * dt
                yaw -= TURN * np.rint(yaw / TURN)
                lift = velocity_loop(state.velocity, order.velocity, gains)
                rates = attitude_loop(state.attitude, lift, yaw, order.yaw_rate, gains)
                torque, integral = rate_loop(
                    state.rates, memory.previous_rates, rates, memory.integral, dt, gains
                )
                wrench = Wrench(collective_thrust(state.attitude, lift, gains), torque)
                rotors = allocate(wrench, body) * order.motors_on
                after, impact = step(state, rotors, order.wind, body, dt)
                hardest = maximum(memory.impact, impact)
                store(states, block, lane, after)
                store(memories, block, lane, LoopMemory(yaw, state.rates, integral, hardest))


class VelocityDrones:
    """Rigid bodies that start at rest on `marks`, (..., 3) m, facing world x with motors off."""

    def __init__(self, airframe: Airframe, marks: Array, drag: float = 0.0) -> None:
        self._shape = np.shape(marks)[:-1]
        self._count = math.prod(self._shape)
        body = airframe.body._replace(drag=airframe.drag + drag)
        hover = hovering(body, Vec3(*np.reshape(marks, (-1, 3)).T))
        self._hover = to_array(hover)
        start = hover._replace(rotors=Rotors(0.0, 0.0, 0.0, 0.0))
        self._drones = Drones(body, start, count=self._count)
        self._gains = pack(derive_gains(airframe, FASTEST_LOOP), self._count)
        self._memories = pack(LoopMemory(0.0, ORIGIN, ORIGIN, 0.0), self._count)
        self._orders = blank(len(field_names(VelocityOrder)), len(self._memories))
        by_drone = self._orders.reshape(len(self._orders), -1)[:, : self._count].T
        self._order_by_drone = by_drone.reshape(*self._shape, -1)  # a view

    def hover_on_marks(self, which: Any) -> None:
        """Put the drones flagged in `which`, (...), back on their marks, in hover."""
        drones = np.flatnonzero(np.broadcast_to(which, self._shape))
        put(self._drones.states, drones, self._hover[drones])
        put(self._memories, drones, 0.0)

    def step(self, command: Command, seconds: float, wind: Any = (0.0, 0.0, 0.0)) -> None:
        """Hold `command` for `seconds`, in a `wind` of (..., 3) m/s."""
        if seconds <= 0:
            return
        order = self._order_by_drone  # the fields of `VelocityOrder`
        order[..., :3], order[..., 3], order[..., 4], order[..., 5:] = *command, wind
        steps = math.ceil(seconds / LONGEST_STEP * (1 - 1e-4))
        fly_velocities(
            self._drones.states,
            self._memories,
            self._orders.swapaxes(0, 1).copy(),
            self._drones.bodies,
            self._gains,
            np.float32(seconds / steps),
            steps,
        )

    @property
    def motion(self) -> Array:
        """(..., 13): position, velocity, attitude and body rates, as `MOTION_COLUMNS`."""
        fields = by_field(self._drones.states, self._count)[:13]
        return fields.T.astype(np.float64).reshape(*self._shape, 13)

    @property
    def impact(self) -> Array:
        """(...) m/s, each drone's hardest touchdown."""
        return by_field(self._memories, self._count)[-1].astype(np.float64).reshape(self._shape)


def heading(motion: Array) -> Array:
    """The yaw, in rad, of rows of `VelocityDrones.motion`."""
    x, y, z, w = (motion[..., column] for column in range(6, 10))
    return np.arctan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))
