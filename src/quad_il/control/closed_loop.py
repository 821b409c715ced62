"""The compiled loop of a tracking flight: reference, sensors, expert, network, physics."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import ZERO, Scalar, where
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.control.cockpit import ORACLE, Cockpit, Crew, copy, decide
from quad_il.control.situation import reveal
from quad_il.flight.crashes import crash_code
from quad_il.flight.drones import advance
from quad_il.flight.dynamics import State
from quad_il.flight.geometry import Vec3
from quad_il.flight.references import Setpoint, extrapolate
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation, sense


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
    """The simulator's side of a flight. Every array has blocks as its first axis."""

    states: Lanes
    impacts: Lanes
    winds: Lanes
    bodies: Lanes
    trims: Lanes
    in_transit: Lanes
    delays: NDArray[np.int64]  # (blocks, 64) steps, or (blocks, 0) where all are the longest
    applied: Lanes  # the command with the trim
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
def follow(targets: Lanes, knots: Lanes, knot: int, elapsed: np.float32) -> None:
    for lane in range(LANES):
        store(targets, 0, lane, extrapolate(load(Setpoint, knots, knot, lane), elapsed))


@law
def _choose(commands: Lanes, labels: Lanes, outputs: Lanes, expert_flies: Lanes) -> None:
    for channel in range(4):
        for lane in range(LANES):
            label, output = labels[0, channel, lane], outputs[0, channel, lane]
            commands[0, channel, lane] = where(expert_flies[0, lane] > ZERO, label, output)


@law
def _deliver_unevenly(
    sensed: Lanes, in_transit: Lanes, delays: NDArray[np.int64], step: int
) -> None:
    for lane in range(len(delays)):
        slot = max(step - delays[lane], 0) % len(in_transit)
        store(sensed, 0, lane, load(Observation, in_transit, slot, lane))


@law
def _add_trim(applied: Lanes, commands: Lanes, trims: Lanes) -> None:
    for lane in range(LANES):
        thrust, torque = load(Wrench, commands, 0, lane)
        store(applied, 0, lane, Wrench(thrust, torque + load(Vec3, trims, 0, lane)))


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
    copy(sample[:17], states)
    copy(sample[17:20], targets)
    copy(sample[20:24], commands)
    copy(sample[24:], labels)


@kernel
def fly_stretch(
    batch: Batch,
    cockpit: Cockpit,
    crew: Crew,
    stretch: Stretch,
    dt: np.float32,
    halves: tuple[int, int],
    first: int,
    stop: int,
) -> None:
    """Fly blocks `first` to `stop`, one at a time so that each stays in the cache.

    A step has two halves, sensing and acting, and `halves` is the range of them to fly. An expert
    written in Python gives its labels between the two.
    """
    once = np.int64(1)  # a literal would compile a second `advance`
    for block in range(first, stop):
        one = slice(block, block + 1)
        states, impacts, bodies = batch.states[one], batch.impacts[one], batch.bodies[one]
        winds, trims, in_transit = batch.winds[one], batch.trims[one], batch.in_transit[block]
        sensed, targets, neurons = cockpit.sensed[one], cockpit.targets[one], cockpit.neurons[block]
        labels, commands = cockpit.labels[one], cockpit.flown[one]
        noise, expert_flies = stretch.noise[block], stretch.expert_flies[block]

        for half in range(halves[0], halves[1]):
            index, acting = divmod(half, 2)
            step, row = stretch.first_step + index, stretch.rows[index]
            if not acting:
                knot, since_knot = divmod(index, stretch.steps_per_knot)
                follow(targets, stretch.knots[block], knot, np.float32(since_knot) * dt)
                sense(sensed, in_transit, states, noise[index % len(noise) :], step)
                _deliver_unevenly(sensed, in_transit, batch.delays[block], step)
                if step == 0:
                    copy(cockpit.previous[one], sensed)
                continue

            if crew.expert == ORACLE:
                reveal(cockpit.truths[one], states, bodies, winds, trims)
            decide(cockpit, crew, block, dt, row >= 0)
            if len(crew.network.tiles):
                _choose(commands, labels, neurons[-1:], expert_flies[index % len(expert_flies)])
            else:
                copy(commands, labels)

            _judge(batch.outcomes[one], states, targets, impacts, np.float32(step))
            if row >= 0:
                _log(stretch.samples[block, row], states, targets, commands, labels)
                copy(stretch.features[block, row], neurons)
            _add_trim(batch.applied[one], commands, trims)
            advance(states, impacts, batch.applied[one], winds, bodies, dt, once)
