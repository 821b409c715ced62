"""A policy on plain arrays, a step at a time, for other people's simulators.

For one drone, Python's own overhead is most of a step. So the inputs are gathered by one NumPy
call, and one kernel checks them, flies and allocates.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quad_il.compute.compiling import bound, kernel, law
from quad_il.compute.lanes import LANES, load
from quad_il.control.cockpit import Cockpit, Crew, copy, decide, new_cockpit
from quad_il.control.controllers import policy_crew
from quad_il.control.network import TiledNetwork, forward, forward_one
from quad_il.control.policy import Policy, load_policy
from quad_il.flight.airframe import Body
from quad_il.flight.references import Array
from quad_il.flight.rotors import Wrench, allocate, rotor_wrench
from quad_il.formats.errors import InputError

# The arguments of `step` and their shapes: an `Observation`, then a `Setpoint`.
_SHAPES = {
    "position": (3,),
    "velocity": (3,),
    "attitude": (4,),
    "rates": (3,),
    **{f"target_{name}": (3,) for name in ("position", "velocity", "acceleration", "jerk", "snap")},
    "target_yaw": (),
    "target_yaw_rate": (),
}
_LENGTHS = [shape[0] for shape in _SHAPES.values() if shape]
_OWNERS = [name for name, shape in _SHAPES.items() for _ in np.ndindex(shape)]
_ATTITUDE, _TARGET = _OWNERS.index("attitude"), _OWNERS.index("target_position")

_LARGEST = 1e6  # of any input, and of the way from the first position
_FLOWN, _NOT_A_ROTATION, _UPSIDE_DOWN = -1, -2, -3  # otherwise, the column that is out of range
_NOTHING = np.zeros(3)


class Command(NamedTuple):
    """Within the rotors' limits. A batch adds a first axis."""

    thrust: float | Array  # N
    torque: Array  # (3,) N·m, body frame
    rotor_speeds: Array  # (4,) rad/s: front right, back right, back left, front left


class Pilot:
    """Flies one drone or, given a `count`, that many. It remembers, so `reset` between flights."""

    def __init__(self, policy: Policy | str | Path, count: int | None = None) -> None:
        policy = policy if isinstance(policy, Policy) else load_policy(policy)
        if count is not None and count < 1:
            raise InputError(f"'count' is {count}. Give at least 1, or leave it out for one drone.")
        self.dt = 1 / policy.rate  # s between calls of `step`
        self._airframe, self._crew = policy.airframe, policy_crew(policy)
        self._batch = () if count is None else (count,)
        self._inputs = np.zeros((count or 1, len(_OWNERS)))
        self._outputs = np.zeros((count or 1, 8))
        self._first_vectors, self._first_outputs = self._inputs[0, :-2], self._outputs[0]
        self.reset()

    def reset(self) -> None:
        count, network = len(self._inputs), self._crew.network
        cockpit = new_cockpit(self._airframe, (), self._crew, count)
        # `decide` stops at the features, because one drone has a faster way through the network.
        crew = self._crew._replace(network=network._replace(tiles=network.tiles[:0]))
        origins, arrays = np.full((count, 3), np.nan), (self._inputs, self._outputs)
        self._steer = bound(_steer, cockpit, crew, network, origins, *arrays, np.float32(self.dt))

    def step(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        attitude: ArrayLike,
        rates: ArrayLike,
        *,
        target_position: ArrayLike,
        target_velocity: ArrayLike = _NOTHING,
        target_acceleration: ArrayLike = _NOTHING,
        target_jerk: ArrayLike = _NOTHING,
        target_snap: ArrayLike = _NOTHING,
        target_yaw: ArrayLike = 0.0,
        target_yaw_rate: ArrayLike = 0.0,
    ) -> Command:
        """The command to hold for `dt`. `rates` are in the body frame, the rest in the world's."""
        vectors = (
            position, velocity, attitude, rates,
            target_position, target_velocity, target_acceleration, target_jerk, target_snap,
        )  # fmt: skip
        if self._batch or not self._gather_one(vectors, target_yaw, target_yaw_rate):
            self._gather((*vectors, target_yaw, target_yaw_rate))
        if (verdict := self._steer()) != _FLOWN:
            raise InputError(_explain(verdict))
        if self._batch:
            outputs = self._outputs.copy()
            return Command(outputs[:, 0], outputs[:, 1:4], outputs[:, 4:])
        outputs = self._first_outputs.copy()
        return Command(outputs[0], outputs[1:4], outputs[4:])

    def _gather_one(self, vectors: tuple[ArrayLike, ...], yaw: ArrayLike, rate: ArrayLike) -> bool:
        """False if anything is amiss, which `_gather` then names."""
        try:
            np.concatenate(vectors, out=self._first_vectors)
            self._inputs[0, -2], self._inputs[0, -1] = yaw, rate
            return list(map(len, vectors)) == _LENGTHS  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return False

    def _gather(self, arguments: tuple[ArrayLike, ...]) -> None:
        for (name, shape), value in zip(_SHAPES.items(), arguments, strict=True):
            try:
                array = np.asarray(value, float)
            except (TypeError, ValueError):
                raise InputError(f"'{name}' is not an array of numbers.") from None
            if array.shape not in (shape, self._batch + shape):
                hint = "" if self._batch else " For many drones, give Pilot a count."
                raise InputError(
                    f"'{name}' has shape {array.shape}, not {self._batch + shape}.{hint}"
                )
            first = _OWNERS.index(name)
            self._inputs[:, slice(first, first + shape[0]) if shape else first] = array


def _explain(verdict: int) -> str:
    order = "Give x, y, z, w; level is 0, 0, 0, 1."
    if verdict == _NOT_A_ROTATION:
        return f"'attitude' is not a unit quaternion. {order}"
    if verdict == _UPSIDE_DOWN:
        return f"'attitude' begins upside down, as it would with w first. {order}"
    return (
        f"'{_OWNERS[verdict]}' holds a NaN, an infinity or a value beyond {_LARGEST:g}. "
        "Check the simulator's state."
    )


@law
def _relative(inputs: Array, origins: Array, drone: int, column: int) -> float:
    """Positions count from the flight's first, or map coordinates would not fit in float32."""
    axis = column if column < _TARGET else column - _TARGET
    return inputs[drone, column] - (origins[drone, axis] if axis < 3 else 0.0)


@law
def _check(inputs: Array, origins: Array, first_step: bool) -> int:
    for drone in range(len(inputs)):
        for column in range(inputs.shape[1]):
            if not abs(_relative(inputs, origins, drone, column)) <= _LARGEST:
                return column
        q = inputs[drone, _ATTITUDE:]
        tipped = q[0] * q[0] + q[1] * q[1]
        if abs(tipped + q[2] * q[2] + q[3] * q[3] - 1) > 0.02:
            return _NOT_A_ROTATION
        if first_step and tipped > 0.5:
            return _UPSIDE_DOWN
    return _FLOWN


@kernel
def _steer(
    cockpit: Cockpit,
    crew: Crew,
    network: TiledNetwork,
    origins: Array,
    inputs: Array,
    outputs: Array,
    dt: np.float32,
) -> int:
    """A step that is refused leaves no trace. `origins` are NaN until the first has flown."""
    count, first_step = len(inputs), np.isnan(origins[0, 0])
    places = inputs if first_step else origins
    verdict = _check(inputs, places, first_step)
    if verdict != _FLOWN:
        return verdict

    for drone in range(count):
        block, lane = divmod(drone, LANES)
        for axis in range(3 * first_step):
            origins[drone, axis] = inputs[drone, axis]
        for column in range(inputs.shape[1]):
            value = _relative(inputs, origins, drone, column)
            if column < _TARGET:
                cockpit.sensed[block, column, lane] = value
            else:
                cockpit.targets[block, column - _TARGET, lane] = value
    if first_step:
        copy(cockpit.previous, cockpit.sensed)

    for block in range(len(cockpit.sensed)):
        decide(cockpit, crew, block, dt, count > 0)  # a literal would compile a second `decide`
        neurons = cockpit.neurons[block]
        if count == 1:
            forward_one(neurons, network.tiles, network.biases, network.starts)
        else:
            forward(neurons, network.tiles, network.biases, network.starts)
        copy(cockpit.flown[block : block + 1], neurons[-1:])

    for drone in range(count):
        block, lane = divmod(drone, LANES)
        body = load(Body, cockpit.nominal, block, lane)
        speeds = allocate(load(Wrench, cockpit.flown, block, lane), body)
        thrust, torque = rotor_wrench(speeds, body)
        for column, value in enumerate((thrust, torque.x, torque.y, torque.z)):
            outputs[drone, column], outputs[drone, 4 + column] = value, speeds[column]
    return _FLOWN
