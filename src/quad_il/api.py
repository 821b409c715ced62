"""Train a policy, and fly it in any simulator. Only `train` imports torch.

    pilot = Pilot(load_policy("agile_paper"))
    command = pilot.step(position, velocity, attitude, rates, target_position=goal)

Units are SI. World z is up, body x is forward and y left, and quaternions are x, y, z, w.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quad_il.compute.records import from_array, to_array
from quad_il.control.controllers import PolicyController
from quad_il.control.experts import Expert, Moment, load_expert
from quad_il.control.policy import Policy, load_policy
from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.flight.geometry import Quat, Vec3
from quad_il.flight.references import Array, Setpoint
from quad_il.flight.rotors import allocate, rotor_wrench
from quad_il.flight.sensors import Observation
from quad_il.formats.errors import InputError
from quad_il.formats.settings import parse
from quad_il.learning.recipe import Recipe, TrainingConfig, load_recipe

__all__ = [
    "Airframe",
    "Command",
    "InputError",
    "Moment",
    "Pilot",
    "Policy",
    "load_airframe",
    "load_policy",
    "load_recipe",
    "train",
]

_NOTHING = (0.0, 0.0, 0.0)


def train(
    airframe: str | Path | Airframe = "paper",
    recipe: str | Path | Recipe = "agile",
    *,
    expert: Expert | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Policy:
    """The policy that `quad-il train controller` would write. Keep it with its `save`."""
    from quad_il.learning.dagger import Dagger
    from quad_il.learning.training_run import TrainingRun

    given = {
        "airframe": airframe if isinstance(airframe, Airframe) else load_airframe(airframe),
        "recipe": recipe if isinstance(recipe, Recipe) else load_recipe(recipe),
        "seed": seed,
    }
    config = parse(TrainingConfig, given, "train")
    expert = load_expert(expert) if isinstance(expert, str) else expert
    dagger = Dagger(config.airframe, config.recipe, expert=expert, seed=seed, device=device)
    dagger.check_expert()
    with tempfile.TemporaryDirectory() as folder:
        run = TrainingRun(dagger, Path(folder))
        for _ in range(config.recipe.rounds):
            list(run.run_round())
        return replace(load_policy(run.policy_path), name="the trained policy")


class Command(NamedTuple):
    """Within the rotors' limits. A batch adds a first axis."""

    thrust: Array  # () N
    torque: Array  # (3,) N·m, body frame
    rotor_speeds: Array  # (4,) rad/s: front right, back right, back left, front left


class Pilot:
    """Flies one drone or, given a `count`, that many. It remembers, so `reset` between flights."""

    def __init__(self, policy: Policy, count: int | None = None) -> None:
        if count is not None and count < 1:
            raise InputError(f"'count' is {count}. Give at least 1, or leave it out for one drone.")
        self.dt = 1 / policy.rate  # s between calls of `step`
        self._body = policy.airframe.body
        self._batch = () if count is None else (count,)
        self._controller = PolicyController(policy, count)

    def reset(self) -> None:
        self._controller.reset()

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
        quaternion = self._checked("attitude", attitude, 4)
        if np.abs(np.linalg.norm(quaternion, axis=-1) - 1).max() > 0.01:
            raise InputError(
                "'attitude' is not a unit quaternion. Give x, y, z, w; level is 0, 0, 0, 1."
            )
        sensed = Observation(
            self._vector("position", position),
            self._vector("velocity", velocity),
            from_array(Quat, quaternion),
            self._vector("rates", rates),
        )
        target = Setpoint(
            self._vector("target_position", target_position),
            self._vector("target_velocity", target_velocity),
            self._vector("target_acceleration", target_acceleration),
            self._vector("target_jerk", target_jerk),
            self._vector("target_snap", target_snap),
            self._checked("target_yaw", target_yaw),
            self._checked("target_yaw_rate", target_yaw_rate),
        )
        speeds = allocate(self._controller.command(sensed, target), self._body)
        thrust, torque = rotor_wrench(speeds, self._body)
        return Command(thrust, to_array(torque), to_array(speeds))

    def _vector(self, name: str, value: ArrayLike) -> Vec3:
        return from_array(Vec3, self._checked(name, value, 3))

    def _checked(self, name: str, value: ArrayLike, *width: int) -> Array:
        array = np.asarray(value, float)
        if array.shape not in (width, self._batch + width):
            hint = "" if self._batch else " For many drones, give Pilot a count."
            raise InputError(f"'{name}' has shape {array.shape}, not {self._batch + width}.{hint}")
        if not np.isfinite(array).all():
            raise InputError(f"'{name}' holds a NaN or an infinity. Check the simulator's state.")
        return array
