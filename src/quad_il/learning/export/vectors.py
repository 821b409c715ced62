"""Test vectors: the beginnings of some flights, with the commands that Python gave."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from quad_il.compute.records import to_array
from quad_il.control.controllers import PolicyController
from quad_il.control.experts import Moment
from quad_il.control.network import Floats
from quad_il.control.policy import OUTPUT_NAMES, Policy
from quad_il.control.rollout import fly
from quad_il.flight import shapes
from quad_il.flight.conditions import Conditions
from quad_il.flight.starts import perturbed_start
from quad_il.formats.run_folder import write_table
from quad_il.learning.export.program import SENSED_NAMES, TARGET_NAMES

FLIGHTS, STEPS = 4, 40
TOLERANCE = 1e-5  # of full scale


class Vectors(NamedTuple):
    """Arrays are (flights, steps, values). Each flight begins with a fresh memory."""

    sensed: Floats
    target: Floats
    command: Floats


def full_scale(policy: Policy) -> Floats:
    """The span of thrust and of each torque, from the least that the rotors give to the most."""
    body = policy.airframe.body
    span = 4 * (body.rotor_thrust_max - body.rotor_thrust_min)
    return np.array([1, body.lever, body.lever, body.torque_per_thrust], np.float32) * span


def record_vectors(
    policy: Policy, seed: int, flights: int = FLIGHTS, steps: int = STEPS
) -> Vectors:
    controller, rows = PolicyController(policy, flights), []

    def recording(moment: Moment) -> Floats:
        sensed, target = moment.records()
        command = to_array(controller.command(sensed, target))
        rows.append((to_array(sensed), to_array(target)[:, : len(TARGET_NAMES)], command))
        return command

    rng = np.random.default_rng(seed)
    path = shapes.random_smooth(flights, rng)
    start = perturbed_start(policy.airframe.body, path, flights, rng, np.linspace(0, 1, flights))
    fly(
        policy.airframe,
        path,
        steps / policy.rate,
        expert=recording,
        count=flights,
        start=start,
        conditions=Conditions(noise=1),
        rate=policy.rate,
        rng=rng,
    )
    return Vectors(*(np.stack(part, axis=1).astype(np.float32) for part in zip(*rows, strict=True)))


def write_vectors(path: Path, vectors: Vectors) -> None:
    flight, step = np.indices(vectors.sensed.shape[:2]).reshape(2, -1)
    columns = {"flight": flight, "step": step}
    for part, names in zip(
        Vectors._fields, (SENSED_NAMES, TARGET_NAMES, OUTPUT_NAMES), strict=True
    ):
        values = getattr(vectors, part).reshape(len(step), -1).T
        columns.update(zip((f"{part}.{name}" for name in names), values, strict=True))
    write_table(path, columns)
