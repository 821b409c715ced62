"""What must hold before a motor starts. Each finding names the drone and the remedy."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from quad_il.formats.errors import InputError
from quad_il.formats.fleet import Robot
from quad_il.formats.settings import SettingsFile, locate, read_settings
from quad_il.safety.limits import FENCE_MARGIN, GROUND_HEIGHT, Limits
from quad_il.safety.link import Deck, Link, SupervisorBits, Telemetry
from quad_il.safety.stage import SEPARATION_MARGIN

LEAST_SPACING = 0.6  # m, on hardware: twice the radius that the firmware gives the downwash
LEAST_BATTERY = 3.7  # V at rest; about a quarter of the charge
_RESTING_SPEED = 0.1  # m/s
_PID, _KALMAN = 1, 2

_UNFIT = {
    SupervisorBits.LOCKED: "it is locked, after an emergency stop or a lost link. Restart it.",
    SupervisorBits.TUMBLED: "it is not upright. Stand it on its mark.",
    SupervisorBits.CRASHED: "it has crashed. Inspect it, and restart it.",
    SupervisorBits.FLYING: "it is already flying. Land it with the program that flies it.",
    SupervisorBits.DECK_FAULT: "one of its decks has failed. Reseat the decks, and restart it.",
}


class Positioning(SettingsFile):
    """How the drones know where they are, and what that allows."""

    deck: Deck | None = None
    knows_its_place: bool = Field(description="false if each drone must be told its mark")
    flight_time: float = Field(gt=0, le=900, description="s")
    mark_tolerance: float = Field(gt=0, le=0.5, description="m")
    settings: dict[str, Any] = Field(
        description="the escort's settings, unless a file says otherwise"
    )


def load_positioning(name: str | Path) -> Positioning:
    return read_settings(Positioning, locate(name, "positioning"))


def flight_parameters(robot: Robot, positioning: Positioning) -> dict[str, float]:
    """The firmware parameters that put a drone in the shared frame, in the order of writing."""
    # Only the PID controller follows velocity setpoints; Crazyswarm2's stock file selects another.
    values: dict[str, float] = {"stabilizer.controller": _PID, "stabilizer.estimator": _KALMAN}
    if not positioning.knows_its_place:
        names = (f"kalman.initial{axis}" for axis in ("X", "Y", "Z", "Yaw"))
        values |= dict(zip(names, map(float, (*robot.mark, 0)), strict=True))
    return values | {"kalman.resetEstimation": 1}


def check_marks(robots: Mapping[str, Robot], limits: Limits) -> None:
    if limits.spacing < LEAST_SPACING:
        raise InputError(
            f"'spacing' is {limits.spacing:g} m. Real drones need {LEAST_SPACING} m or more."
        )
    for robot in robots.values():
        mark = np.array(robot.mark)
        if abs(mark[2]) >= GROUND_HEIGHT or not limits.geofence.holds(mark, FENCE_MARGIN):
            raise InputError(
                f"{robot.name}: its 'initial_position' {list(robot.mark)} is not on the floor "
                f"inside the geofence ({limits.geofence}). Move it, or widen 'geofence'."
            )
    needed = limits.spacing + SEPARATION_MARGIN
    for first, second in itertools.combinations(robots.values(), 2):
        if (distance := math.dist(first.mark[:2], second.mark[:2])) < needed:
            raise InputError(
                f"{first.name} and {second.name} stand {distance:.2f} m apart, and need "
                f"{needed:.2f} m. Move one, and correct its 'initial_position'."
            )


def unfitness(link: Link, positioning: Positioning) -> str | None:
    """Why a connected drone must not fly."""
    assert link.telemetry is not None
    for bit, problem in _UNFIT.items():
        if bit in link.telemetry.supervisor:
            return problem
    if positioning.deck and link.decks is not None and positioning.deck not in link.decks:
        deck = positioning.deck.name.title()
        return f"it has no {deck} deck. Fit one, or choose another 'positioning'."
    if not link.telemetry.battery >= LEAST_BATTERY:
        return (
            f"its battery is at {link.telemetry.battery:.2f} V, under {LEAST_BATTERY}. Charge it."
        )
    return None


def unrest(telemetry: Telemetry, robot: Robot, positioning: Positioning) -> str | None:
    """Why a drone's estimate is not that of a drone standing on its mark."""
    if not (speed := math.hypot(*telemetry.velocity)) < _RESTING_SPEED:
        return (
            f"it believes that it moves at {speed:.2f} m/s. Leave it standing still where its "
            "positioning works; a Flow deck needs a lit floor with a pattern."
        )
    x, y, z = telemetry.position
    # A floor that reads too low would have a landing stop the motors in the air.
    is_on_the_floor = abs(z) < GROUND_HEIGHT
    if not (math.dist((x, y), robot.mark[:2]) < positioning.mark_tolerance and is_on_the_floor):
        return (
            f"it believes that it is at [{x:.2f}, {y:.2f}, {z:.2f}], and its mark is "
            f"{list(robot.mark)}. Put it there, or correct its 'initial_position'. The floor must "
            "be at z = 0."
        )
    return None
