"""One control step for a block of drones: estimate, label, extract features, run the network.

The closed loop and the step-by-step controllers both call `decide`.
"""

from typing import Any, NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.lanes import Lanes, blank, block_count, pack
from quad_il.compute.records import field_names
from quad_il.control.agile_features import Trend, extract_agile_features, run_trend
from quad_il.control.estimator import Memory, run_estimator
from quad_il.control.features import extract_features
from quad_il.control.feed_forward_pid import Integrals, run_feed_forward_pid
from quad_il.control.geometric import run_geometric
from quad_il.control.layouts import ONBOARD, PAPER, Layout
from quad_il.control.network import TiledNetwork, forward
from quad_il.control.pid import run_pid
from quad_il.control.situation import Situation
from quad_il.flight.airframe import Airframe
from quad_il.flight.geometry import ORIGIN
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation

# Who writes the labels. An oracle is the geometric controller, told the truth.
OUTSIDER, PID, FEED_FORWARD_PID, GEOMETRIC, ORACLE = range(5)


class Cockpit(NamedTuple):
    """What the controllers read, remember and write. Arrays have blocks as their first axis."""

    sensed: Lanes
    previous: Lanes
    targets: Lanes
    flown: Lanes  # the command of the previous step
    truths: Lanes  # for an oracle
    nominal: Lanes  # the airframe's `Body`
    gains: Lanes
    integrals: Lanes
    memories: Lanes
    estimates: Lanes
    trends: Lanes
    completed: Lanes  # `targets`, with estimated jerk and snap
    neurons: Lanes
    labels: Lanes


class Crew(NamedTuple):
    expert: int
    layout: int
    network: TiledNetwork  # without tiles, the expert is alone


def no_network(layout: Layout) -> TiledNetwork:
    """Has room for the features, so that they can be logged."""
    return TiledNetwork(
        np.zeros((0, 4, 4), np.float32),
        np.zeros((0, 4), np.float32),
        np.array([0, -(-len(layout.names) // 4)]),
    )


def new_cockpit(airframe: Airframe, gains: tuple[Any, ...], crew: Crew, count: int) -> Cockpit:
    """For `count` drones that have been hovering."""

    def room(record_type: type) -> Lanes:
        return blank(block_count(count), len(field_names(record_type)))

    return Cockpit(
        sensed=room(Observation),
        previous=room(Observation),
        targets=room(Setpoint),
        flown=pack(Wrench(airframe.weight, ORIGIN), count),
        truths=room(Situation),
        nominal=pack(airframe.body, count),
        gains=pack(gains, count),
        integrals=room(Integrals),
        memories=room(Memory),
        estimates=room(Situation),
        trends=room(Trend),
        completed=room(Setpoint),
        neurons=crew.network.neurons(block_count(count)),
        labels=room(Wrench),
    )


@law
def copy(destination: Lanes, source: Lanes) -> None:
    """Fill `destination` from the beginning of `source`."""
    to, origin = destination.flat, source.flat
    for index in range(destination.size):
        to[index] = origin[index]


@kernel
def decide(cockpit: Cockpit, crew: Crew, block: int, dt: np.float32, log_features: bool) -> None:
    """Write the expert's command to `labels`, and the network's to the last of `neurons`."""
    one = slice(block, block + 1)
    sensed, previous, targets = cockpit.sensed[one], cockpit.previous[one], cockpit.targets[one]
    labels, gains, integrals = cockpit.labels[one], cockpit.gains[one], cockpit.integrals[one]
    estimates, nominal = cockpit.estimates[one], cockpit.nominal[one]
    neurons, network = cockpit.neurons[block], crew.network

    if crew.layout != PAPER or crew.expert == GEOMETRIC:
        memories, flown = cockpit.memories[one], cockpit.flown[one]
        run_estimator(estimates, memories, sensed, previous, flown, nominal, dt)

    if crew.expert == PID:
        run_pid(labels, integrals, sensed, previous, targets, gains, dt)
    elif crew.expert == FEED_FORWARD_PID:
        run_feed_forward_pid(labels, integrals, sensed, previous, targets, gains, dt)
    elif crew.expert == GEOMETRIC:
        run_geometric(labels, estimates, targets, gains)
    elif crew.expert == ORACLE:
        run_geometric(labels, cockpit.truths[one], targets, gains)

    if crew.layout == ONBOARD:
        run_trend(cockpit.completed[one], cockpit.trends[one], targets, dt)
        targets = cockpit.completed[one]
    has_network = len(network.tiles) > 0
    if has_network or log_features:
        if crew.layout == PAPER:
            extract_features(neurons, sensed, previous, targets, dt)
        else:
            extract_agile_features(neurons, estimates, targets, nominal)
    if has_network:
        forward(neurons, network.tiles, network.biases, network.starts)
    copy(previous, sensed)
