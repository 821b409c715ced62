"""The compiled loop of a tracking flight: reference, sensors, expert, network, physics."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import ZERO, Scalar, where
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.control.features import extract_features
from quad_il.control.network import TiledNetwork, forward
from quad_il.control.pid import run_pid
from quad_il.flight.crashes import crash_code
from quad_il.flight.drones import advance
from quad_il.flight.dynamics import State
from quad_il.flight.geometry import Vec3
from quad_il.flight.references import Setpoint, extrapolate
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import sense


class Sample(NamedTuple):
    """One logged step."""

    state: State
    target: Vec3  # m, the reference's position
    command: Wrench  # what flew
    label: Wrench  # what the expert asked for in the same state


class Outcome(NamedTuple):
    crash: Scalar  # the first `Crash`, as a number
    step: Scalar  # the step of that crash, or the latest step


class Batch(NamedTuple):
    """What lasts from step to step. Every array has blocks as its first axis."""

    states: Lanes
    impacts: Lanes
    winds: Lanes
    bodies: Lanes
    in_transit: Lanes
    sensed: Lanes
    previous: Lanes
    targets: Lanes
    gains: Lanes
    integrals: Lanes
    labels: Lanes
    commands: Lanes
    neurons: Lanes
    outcomes: Lanes


class Stretch(NamedTuple):
    """The inputs and the log of some consecutive steps. Arrays are (blocks, rows, fields, 64)."""

    first_step: int  # a multiple of `steps_per_knot`
    steps: int
    steps_per_knot: int
    knots: Lanes  # of `Setpoint`
    noise: Lanes  # rows repeat, here and in `expert_flies`
    expert_flies: Lanes  # 1 or 0
    rows: NDArray[np.int64]  # (steps,) where to log each step, or -1
    samples: Lanes
    features: Lanes  # without fields if they are not wanted


@law
def _copy(destination: Lanes, source: Lanes) -> None:
    to, origin = destination.flat, source.flat
    for index in range(destination.size):
        to[index] = origin[index]


@law
def _follow(targets: Lanes, knots: Lanes, knot: int, elapsed: np.float32) -> None:
    for lane in range(LANES):
        store(targets, 0, lane, extrapolate(load(Setpoint, knots, knot, lane), elapsed))


@law
def _choose(commands: Lanes, labels: Lanes, outputs: Lanes, expert_flies: Lanes) -> None:
    for channel in range(4):
        for lane in range(LANES):
            label, output = labels[0, channel, lane], outputs[0, channel, lane]
            commands[0, channel, lane] = where(expert_flies[0, lane] > ZERO, label, output)


@law
def _judge(outcomes: Lanes, states: Lanes, targets: Lanes, impacts: Lanes, step: Scalar) -> None:
    for lane in range(LANES):
        state, target = load(State, states, 0, lane), load(Setpoint, targets, 0, lane)
        now = crash_code(state, target.position, impacts[0, 0, lane])
        before = load(Outcome, outcomes, 0, lane)
        over = before.crash > ZERO
        outcome = Outcome(where(over, before.crash, now), where(over, before.step, step))
        store(outcomes, 0, lane, outcome)


@law
def _log(sample: Lanes, states: Lanes, targets: Lanes, commands: Lanes, labels: Lanes) -> None:
    """The fields of `Sample`, in its order. A `Setpoint` begins with its position."""
    _copy(sample[:17], states)
    _copy(sample[17:20], targets)
    _copy(sample[20:24], commands)
    _copy(sample[24:], labels)


@kernel
def fly_stretch(
    batch: Batch, stretch: Stretch, network: TiledNetwork, dt: np.float32, first: int, stop: int
) -> None:
    """Fly blocks `first` to `stop`, one at a time so that each stays in the cache.

    A network without tiles leaves the flying to the expert.
    """
    once = np.int64(1)  # a literal would compile a second `advance`
    has_network = len(network.tiles) > 0
    for block in range(first, stop):
        one = slice(block, block + 1)
        states, impacts, targets = batch.states[one], batch.impacts[one], batch.targets[one]
        sensed, previous, neurons = batch.sensed[one], batch.previous[one], batch.neurons[block]
        labels = batch.labels[one]
        commands = batch.commands[one] if has_network else labels
        noise, expert_flies = stretch.noise[block], stretch.expert_flies[block]

        for index in range(stretch.steps):
            step, row = stretch.first_step + index, stretch.rows[index]
            knot, since_knot = divmod(index, stretch.steps_per_knot)
            _follow(targets, stretch.knots[block], knot, np.float32(since_knot) * dt)
            _copy(previous, sensed)
            sense(sensed, batch.in_transit[block], states, noise[index % len(noise) :], step)
            if step == 0:
                _copy(previous, sensed)

            run_pid(labels, batch.integrals[one], sensed, previous, targets, batch.gains[one], dt)
            if has_network or row >= 0:
                extract_features(neurons, sensed, previous, targets, dt)
            if has_network:
                forward(neurons, network.tiles, network.biases, network.starts)
                _choose(commands, labels, neurons[-1:], expert_flies[index % len(expert_flies)])

            _judge(batch.outcomes[one], states, targets, impacts, np.float32(step))
            if row >= 0:
                _log(stretch.samples[block, row], states, targets, commands, labels)
                _copy(stretch.features[block, row], neurons)
            advance(states, impacts, commands, batch.winds[one], batch.bodies[one], dt, once)
