"""A leader's script: a YAML list of hover, move, land and signal steps, checked before take-off."""

import math
import reprlib
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from quad_il.escort.calls import LOWEST_GESTURE, PAUSE, listening_time, turned
from quad_il.escort.plans import LEADER_ACCELERATION, MAX_FLIGHT_SECONDS, Plan, Route, still, travel
from quad_il.escort.settings import TICK, EscortSettings, Phase
from quad_il.escort.signals import Vocabulary, overspeed
from quad_il.flight.references import Array
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings, SettingsFile, parse, read_settings
from quad_il.safety.limits import FENCE_MARGIN

LOWEST_FLIGHT = 0.3  # m; any lower, and followers could take a hover for a landing
SLOWEST = 0.1  # m/s; any slower, and they could take a move for a hover
_TURNING_ACCELERATION_MAX = 2.0  # m/s²

_Offset = Annotated[float, Field(ge=-1000, le=1000, strict=True)]
_Speed = Annotated[float, Field(ge=SLOWEST, description="m/s")]


class Script(SettingsFile):
    height: float = Field(default=1.0, ge=LOWEST_FLIGHT, le=100, description="m, of the take-off")
    take_off_speed: _Speed = 0.5
    steps: list[Any] = Field(min_length=1, max_length=1000, description="hover, move, land, signal")


class Hover(Settings):
    duration: float = Field(ge=0.05, le=MAX_FLIGHT_SECONDS, description="s")


class Move(Settings):
    by: tuple[_Offset, _Offset, _Offset] = Field(description="m: [x, y, z], world frame")
    speed: _Speed = 0.5
    turn: float = Field(default=0.0, ge=-3600, le=3600, description="degrees to the left")


class Land(Settings):
    speed: _Speed = 0.3
    abort_at: float | None = Field(default=None, ge=LOWEST_FLIGHT, description="m, a height")


class Gesture(Settings):
    name: str = Field(description="a signal of the classifier's vocabulary")
    course: float = Field(default=0.0, ge=-360, le=360, description="degrees from x to 'forward'")


_Step = Hover | Move | Land | Gesture
_STEPS: dict[str, type[_Step]] = {"hover": Hover, "move": Move, "land": Land, "signal": Gesture}
_EXAMPLES = "'- hover: 4', '- move: {by: [2, 0, 0], speed: 0.5}', '- signal: wiggle' or '- land'"


def makes_signals(path: Path) -> bool:
    steps = enumerate(read_settings(Script, path).steps, start=1)
    return any(_parse_step(step, f"{path}, step {number}")[0] == "signal" for number, step in steps)


def load_script(
    path: Path,
    settings: EscortSettings,
    mark: Array,
    kinematic: bool,
    vocabulary: Vocabulary | None = None,
) -> Plan:
    """The plan of a script, flown from `mark`. A kinematic leader has no inertia.

    One that signals is always flown, since it must be free to repeat itself.
    """
    kinematic = kinematic and not makes_signals(path)
    script = read_settings(Script, path)
    acceleration = min(LEADER_ACCELERATION, settings.acceleration_max)
    route = Route(mark, math.inf if kinematic else acceleration)
    climb = travel((0, 0, script.height), script.take_off_speed)
    _add(route, Phase.MOVE, climb, script.take_off_speed, settings, f"{path}, the take-off")

    has_landed = False
    for number, written in enumerate(script.steps, start=1):
        name, step = _parse_step(written, f"{path}, step {number}")
        place = f"{path}, step {number} ({name})"
        if has_landed:
            raise InputError(
                f"{place}: the leader has already landed, and followers do not take off twice. "
                "Remove this step, or give the landing an 'abort_at' height."
            )
        if isinstance(step, Hover):
            _add(route, Phase.HOVER, still(step.duration), 0.0, settings, place)
        elif isinstance(step, Move):
            _add(route, Phase.MOVE, _move(step, place), step.speed, settings, place)
        elif isinstance(step, Gesture):
            _call(route, step, vocabulary, settings, place)
        else:
            if (step.abort_at or 0) >= route.position[2] - route.floor:
                raise InputError(f"{place}: the leader is not above 'abort_at'. Lower it.")
            has_landed = step.abort_at is None
            descent = route.descent(step.speed, step.abort_at or 0.0)
            _add(route, Phase.LAND, descent, step.speed, settings, place)
    if not has_landed:
        route.add(Phase.HOVER, still(1.0))  # so that it ends at rest
    return route.plan(played=kinematic)


def _parse_step(written: Any, place: str) -> tuple[str, _Step]:
    if isinstance(written, str):
        written = {written: None}
    if not isinstance(written, dict) or len(written) != 1:
        raise InputError(
            f"{place}: {reprlib.repr(written)} is not one step. Write each as {_EXAMPLES}."
        )
    ((spelling, values),) = written.items()
    name = str(spelling).strip().lower()
    if name not in _STEPS:
        raise InputError(
            f"{place}: unknown step {reprlib.repr(spelling)}. The steps are {', '.join(_STEPS)}, "
            f"as in {_EXAMPLES}. The take-off needs no step."
        )
    if values is not None and not isinstance(values, dict):
        values = {next(iter(_STEPS[name].model_fields)): values}  # the short form
    return name, parse(_STEPS[name], values or {}, f"{place} ({name})")


def _move(step: Move, place: str) -> Array:
    distance, turn = math.hypot(*step.by), math.radians(step.turn)
    if distance < 0.05:
        raise InputError(f"{place}: 'by' is under 5 cm. Lengthen it, or use a hover step.")
    turn_rate = abs(turn) * step.speed / distance
    if turn_rate * step.speed * math.hypot(*step.by[:2]) / distance > _TURNING_ACCELERATION_MAX:
        raise InputError(
            f"{place}: the turn needs over {_TURNING_ACCELERATION_MAX:g} m/s². "
            "Lower 'speed' or 'turn', or lengthen 'by'."
        )
    return travel(step.by, step.speed, turn)


def _add(
    route: Route, phase: Phase, velocities: Array, speed: float, limits: EscortSettings, place: str
) -> None:
    """Add a leg, unless it cannot be flown."""
    too_fast = (
        speed > math.hypot(limits.leader_speed_max, limits.vertical_speed_max)
        or np.hypot(*velocities[:, :2].T).max() > limits.leader_speed_max + 1e-6
        or np.abs(velocities[:, 2]).max() > limits.vertical_speed_max + 1e-6
    )
    if too_fast:
        raise InputError(
            f"{place}: a speed of {speed:g} m/s is beyond the leader's limits of "
            f"{limits.leader_speed_max:g} m/s horizontally and {limits.vertical_speed_max:g} m/s "
            "vertically. Lower it."
        )
    path = np.vstack([route.preview(velocities), route.position + velocities.sum(axis=0) * TICK])
    check_inside(path, limits, place)
    if phase == Phase.MOVE and path[-1, 2] - route.floor < LOWEST_FLIGHT - 0.05:
        raise InputError(
            f"{place}: it ends at a height of {path[-1, 2]:.2f} m. "
            f"Stay above {LOWEST_FLIGHT:g} m, and come down with a land step."
        )
    route.add(phase, velocities)
    _check_length(route, place)


def _call(
    route: Route, step: Gesture, vocabulary: Vocabulary | None, limits: EscortSettings, place: str
) -> None:
    name, known = step.name.strip().lower(), vocabulary.signals if vocabulary else {}
    if vocabulary is None or name not in known:
        raise InputError(
            f"{place}: the followers do not know {reprlib.repr(step.name)}; they know "
            f"{', '.join(known) or 'no gestures'}. Fly the fsm with a classifier from "
            "`quad-il train classifier --signals FILE`."
        )
    if vocabulary.sends_home(call.signal for call in route.calls):
        raise InputError(
            f"{place}: an earlier signal has sent the followers home, so none would read "
            f"'{name}'. Remove this step, or make it first."
        )
    offsets = turned(known[name].offsets(), math.radians(step.course))
    answer = vocabulary.acknowledgement.offsets()
    if (excess := max(overspeed(offsets, limits), overspeed(answer, limits))) > 1:
        raise InputError(
            f"{place}: '{name}' or its acknowledgement is {excess:.2f} times too fast for the "
            "speed and acceleration limits. Raise them in the settings, or train a slower signal."
        )
    route.add(Phase.HOVER, still(PAUSE))
    path = route.position + np.vstack([offsets, answer * [0, 0, 1]])
    check_inside(path, limits, place)
    if (lowest := path[:, 2].min() - route.floor) < LOWEST_GESTURE:
        raise InputError(
            f"{place}: '{name}' or its acknowledgement comes down to {lowest:.2f} m, and must "
            f"stay above {LOWEST_GESTURE:g} m. Climb first."
        )
    route.call(vocabulary.words.index(name), offsets, listening_time(vocabulary))
    _check_length(route, place)


def _check_length(route: Route, place: str) -> None:
    if route.seconds > MAX_FLIGHT_SECONDS:
        raise InputError(f"{place}: the flight passes {MAX_FLIGHT_SECONDS:g} s here. Shorten it.")


def check_inside(path: Array, settings: EscortSettings, place: str) -> None:
    outside = path[~settings.geofence.holds(path, FENCE_MARGIN)]
    if len(outside):
        x, y, z = outside[-1]
        raise InputError(
            f"{place}: the path reaches ({x:.2f}, {y:.2f}, {z:.2f}) m, and must stay "
            f"{FENCE_MARGIN:g} m inside the geofence ({settings.geofence}). "
            "Change the path, or widen 'geofence' in the settings."
        )
