"""A policy's step around its network, as recorded arithmetic on flat arrays.

    sensed, target, memory  →  features, next_memory  →  network  →  command  →  feasible

`memory` begins as zeros. Its last four values are the previous command, which the exported code
puts there once the network has run.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from quad_il.compute.elementwise import ONE, ZERO, Scalar, rational_tanh, where
from quad_il.compute.records import field_names, flatten, map_fields, unflatten
from quad_il.control.agile_features import Trend, agile_features, follow_trend
from quad_il.control.estimator import Memory, estimate, remember
from quad_il.control.features import features
from quad_il.control.policy import Policy
from quad_il.flight.airframe import GRAVITY
from quad_il.flight.geometry import ORIGIN
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench, allocate, rotor_wrench
from quad_il.flight.sensors import Observation
from quad_il.learning.export.tape import Operation, Tape

EXPORT_VERSION = 1
SENSED_NAMES = field_names(Observation)
TARGET_NAMES = tuple(name for name in field_names(Setpoint) if name != "yaw_acceleration")


class Program(NamedTuple):
    operations: Mapping[int, Operation]
    results: Mapping[str, list[int]]  # by array, the operation that gives each element


class Past(NamedTuple):
    started: Scalar
    previous: Observation
    estimator: Memory
    trend: Trend
    flown: Wrench


MEMORY_SIZE = len(field_names(Past))


def feature_program(policy: Policy) -> Program:
    """What `control.cockpit.decide` does before the network."""
    tape = Tape()
    sensed = unflatten(Observation, tape.inputs("sensed", len(SENSED_NAMES)))
    target = unflatten(Setpoint, [*tape.inputs("target", len(TARGET_NAMES)), ZERO])
    started, previous, memory, trend, flown = unflatten(Past, tape.inputs("memory", MEMORY_SIZE))
    body, dt = map_fields(np.float32, policy.airframe.body), np.float32(1 / policy.rate)

    def unless_first(remembered: Any, first: Any) -> Any:
        pairs = zip(flatten(remembered), flatten(first), strict=True)
        return unflatten(type(first), (where(started > ZERO, *pair) for pair in pairs))

    previous = unless_first(previous, sensed)
    inputs: tuple[Any, ...]
    if policy.layout == "paper":
        inputs = features(sensed, previous, target, dt)
    else:
        flown = unless_first(flown, Wrench(body.mass * GRAVITY, ORIGIN))
        memory = remember(memory, sensed, previous, flown, body, dt)
        if policy.layout == "onboard":
            trend, target = follow_trend(trend, target, dt)
        inputs = agile_features(estimate(memory, sensed, body), target, body)
    return _program(tape, features=inputs, next_memory=(ONE, sensed, memory, trend))


def allocation_program(policy: Policy) -> Program:
    """The rotor speeds for a command, and the wrench that they give."""
    tape, body = Tape(), map_fields(np.float32, policy.airframe.body)
    speeds = allocate(unflatten(Wrench, tape.inputs("command", 4)), body)
    return _program(tape, rotor_speeds=speeds, feasible=rotor_wrench(speeds, body))


def tanh_program() -> Program:
    tape = Tape()
    return _program(tape, value=(rational_tanh(*tape.inputs("value", 1)),))


def _program(tape: Tape, **records: tuple[Any, ...]) -> Program:
    results = {name: list(map(tape.number, flatten(record))) for name, record in records.items()}
    return Program(tape.needed_for(n for numbers in results.values() for n in numbers), results)
