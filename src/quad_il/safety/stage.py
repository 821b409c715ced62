"""The safety stage: every drone's request goes in, and the nearest safe commands come out.

Each rule bounds the velocity with which a drone's stopping point may approach something, in
proportion to the room that is left (a control barrier function). The rules are applied in turn
until they agree. Distance is horizontal at every height, so no drone passes above another.
"""

import math
from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.control.velocity_drones import Command
from quad_il.flight.telemetry import Measurement
from quad_il.formats.errors import InputError
from quad_il.safety.limits import FENCE_MARGIN, GROUND_HEIGHT, MAX_DRONES, TOUCHDOWN_SPEED, Limits
from quad_il.safety.plane import (
    Codes,
    along,
    flat,
    length,
    put,
    shaped,
    shortened,
    unit,
    within,
)
from quad_il.safety.reckoning import Reckoning

SEPARATION_MARGIN = 0.09  # m, kept on top of the spacing even when the sensing is perfect
_SCATTERS = 3.0  # more margin, in units of the measurements' scatter
_DOUBT_SPEED = 0.3  # m/s at which the margin around an unheard drone grows
_DOUBT_MAX = 0.7  # m
_LOST_MARGIN = 0.3  # m more, around a drone that takes no commands
_APPROACH_GAIN = 3.0  # m/s allowed for each metre of room to a drone or to the ground
_BRAKING_SHARE = 0.4  # of the acceleration limit, planned for where the room is large
_RETURN_SPEED = 0.5  # m/s, back into the geofence
_SIDESTEP = 0.5  # m/s out of the other's path, for each m/s of giving way
_SKID_SPEED = 0.3  # m/s; a drone that moves faster is kept off the ground
_ABSURD_SPEED = 20.0  # m/s; such a request is a fault, and its direction means nothing
_LONGEST_TICK = 0.1  # s; a late tick does not earn a larger change of velocity
_ROUNDS = 24
_TOLERANCE = 1e-3  # m/s


class Authority(IntEnum):
    """What the stage can do about a drone."""

    COMMANDED = 0
    PLAYED = 1  # it flies its request whatever the stage says, as a recording does
    LOST = 2  # it takes no commands, and is expected to keep its velocity


class Intervention(IntFlag):
    """Why a command differs from its request."""

    BAD_REQUEST = 1
    STALE_STATE = 2
    SPEED = 4
    ACCELERATION = 8
    GEOFENCE = 16
    GROUND = 32
    SEPARATION = 64


_BAD_REQUEST, _STALE, _SPEED, _ACCELERATION, _GEOFENCE, _GROUND, _SEPARATION = map(
    int, Intervention.__members__.values()
)
_COMMANDED, _PLAYED, _LOST = map(int, Authority)

_CHANNEL = np.dtype(
    [
        ("velocity", float, 3),  # the request, and then the command
        ("motors_on", bool),
        ("previous", float, 3),  # the last command
        ("was_on", bool),
        ("authority", np.int64),
        ("can_give_way", bool),
        ("interventions", np.int64),
    ],
    align=True,
)


class _Bounds(NamedTuple):
    spacing: float
    speed: float
    vertical_speed: float
    acceleration: float
    stale_after: float
    west: float
    east: float
    south: float
    north: float
    ceiling: float


@law
def _approach_speed(room: float, bounds: _Bounds) -> float:
    """The fastest approach that can still be stopped within `room`; negative once it is used up."""
    braking = math.sqrt(2 * _BRAKING_SHARE * bounds.acceleration * max(room, 0.0))
    return min(_APPROACH_GAIN * room, braking)


@law
def _change(channel: Any, horizontal: complex, vertical: float, reason: int) -> None:
    difference = length(horizontal - flat(channel.velocity)) + abs(vertical - channel.velocity[2])
    if not difference <= _TOLERANCE:
        channel.interventions |= reason
    put(channel.velocity, horizontal, vertical)


@law
def _screen(channel: Any, drone: Any, bounds: _Bounds) -> None:
    """Replace a request that cannot be flown at all."""
    if not length(flat(channel.velocity)) + abs(channel.velocity[2]) <= _ABSURD_SPEED:
        _change(channel, 0j, 0.0, _BAD_REQUEST)
    channel.can_give_way = False
    if channel.authority == _LOST:
        put(channel.velocity, 0j, 0.0)
    if channel.authority != _COMMANDED:
        return
    is_stale = not drone.age <= bounds.stale_after
    if not channel.motors_on and channel.was_on and drone.position[2] > 2 * GROUND_HEIGHT:
        channel.motors_on = True  # cutting them up here would drop the drone
        channel.interventions |= _BAD_REQUEST
        put(channel.velocity, 0j, -TOUCHDOWN_SPEED)
    if is_stale:  # a blind drone may stop or sink, and may not start
        channel.motors_on = channel.motors_on and channel.was_on
        channel.interventions |= _STALE if channel.was_on else 0
        _change(channel, 0j, within(channel.velocity[2], -TOUCHDOWN_SPEED, 0.0), _STALE)
    if not channel.motors_on:
        put(channel.velocity, 0j, 0.0)
    channel.can_give_way = channel.motors_on and not is_stale


@law
def _toward_wall(room: float, bounds: _Bounds) -> float:
    return max(_approach_speed(room - FENCE_MARGIN, bounds), -_RETURN_SPEED)


@law
def _would_skid(channel: Any, drone: Any) -> bool:
    """By its own doing: a drone that the wind or a fault carries along must still come down."""
    wanted, flown, slip = flat(channel.velocity), flat(drone.model_velocity), flat(drone.slip)
    over_ground = max(length(wanted + slip), length(flown + slip))
    return min(max(length(wanted), length(flown)), over_ground) > _SKID_SPEED


@law
def _confine(channel: Any, drone: Any, bounds: _Bounds, tick: float) -> None:
    """Apply the rules that concern one drone. Acceleration comes last, so it always holds."""
    if channel.authority != _COMMANDED or not channel.motors_on:
        return
    velocity, (x, y, z) = channel.velocity, drone.stop
    climb = within(velocity[2], -bounds.vertical_speed, bounds.vertical_speed)
    _change(channel, shortened(flat(velocity), bounds.speed), climb, _SPEED)

    if channel.can_give_way:
        west, east = _toward_wall(x - bounds.west, bounds), _toward_wall(bounds.east - x, bounds)
        south = _toward_wall(y - bounds.south, bounds)
        north = _toward_wall(bounds.north - y, bounds)
        fenced = complex(within(velocity[0], -west, east), within(velocity[1], -south, north))
        climb = max(min(climb, _toward_wall(bounds.ceiling - z, bounds)), -bounds.vertical_speed)
        _change(channel, shortened(fenced, bounds.speed), climb, _GEOFENCE)

    sink = 1.2 * TOUCHDOWN_SPEED + _approach_speed(max(z - GROUND_HEIGHT, 0.0), bounds)
    if drone.position[2] > GROUND_HEIGHT and _would_skid(channel, drone):
        sink = min(sink, _approach_speed(max(z - 2 * GROUND_HEIGHT, 0.0), bounds))
    _change(channel, flat(velocity), max(climb, -sink), _GROUND)

    most, before = bounds.acceleration * tick, channel.previous
    horizontal = flat(before) + shortened(flat(velocity) - flat(before), most)
    climb = within(velocity[2], before[2] - most, before[2] + most)
    _change(channel, horizontal, climb, _ACCELERATION)


@law
def _doubt(channel: Any, drone: Any) -> float:
    """m by which a drone may be off its estimate, beyond the scatter of its measurements."""
    is_moving = channel.motors_on or channel.authority != _COMMANDED
    unheard = min(_DOUBT_SPEED * max(drone.age - 0.15, 0.0), _DOUBT_MAX) if is_moving else 0.0
    return unheard + (_LOST_MARGIN if channel.authority == _LOST else 0.0)


@law
def _expected_velocity(channel: Any, drone: Any) -> complex:
    if channel.authority == _LOST:
        return flat(drone.velocity)
    return flat(channel.velocity) + flat(drone.slip)


@law
def _touches_down(channel: Any, drone: Any) -> bool:
    return drone.position[2] < 2 * GROUND_HEIGHT and channel.velocity[2] < 0


@law
def _separate(channels: Any, drones: Any, i: int, j: int, bounds: _Bounds, turn: int) -> bool:
    """Slow the approach of drones `i` < `j`. Says whether they needed it."""
    first, second = channels[i], channels[j]
    if not (first.can_give_way or second.can_give_way):
        return False
    apart = unit(flat(drones[j].position) - flat(drones[i].position))
    scatter = max(drones[i].scatter, drones[j].scatter)
    doubt = _doubt(first, drones[i]) + _doubt(second, drones[j])
    keep = bounds.spacing + SEPARATION_MARGIN + _SCATTERS * scatter + doubt
    room = along(flat(drones[j].stop) - flat(drones[i].stop), apart) - keep
    closing = _expected_velocity(first, drones[i]) - _expected_velocity(second, drones[j])
    excess = along(closing, apart) - _approach_speed(room, bounds)
    if excess <= _TOLERANCE:
        return False

    push = apart * excess
    if turn == 0:  # backing straight away from a drone would never leave its path
        side = -1j * apart if along(closing, 1j * apart) > 0 else 1j * apart
        push += side * _SIDESTEP * min(excess, max(along(closing, apart), 0.0))
    # The leader, drone 0, yields only what the others turn out to be unable to.
    # Before it comes a drone that is touching down, which would skid.
    share = 0.5
    if turn < _ROUNDS // 4:
        rank = int(_touches_down(first, drones[i])) * 2 + int(i == 0)
        rank -= int(_touches_down(second, drones[j])) * 2
        share = 0.5 - 0.5 * within(rank, -1, 1)
    share = share if first.can_give_way else 0.0
    share = share if second.can_give_way else 1.0
    _change(first, flat(first.velocity) - push * share, first.velocity[2], _SEPARATION)
    _change(second, flat(second.velocity) + push * (1 - share), second.velocity[2], _SEPARATION)
    return True


@kernel
def _make_safe(all_channels: Any, estimates: Any, bounds: _Bounds, tick: float) -> None:
    for flight in range(len(all_channels)):
        channels, drones = all_channels[flight], estimates[flight]
        for i in range(len(drones)):
            _screen(channels[i], drones[i], bounds)
        for turn in range(_ROUNDS + 1):
            for i in range(len(drones)):
                _confine(channels[i], drones[i], bounds, tick)
            conflict = False
            for i in range(len(drones) if turn < _ROUNDS else 0):
                for j in range(i + 1, len(drones)):
                    conflict |= _separate(channels, drones, i, j, bounds, turn)
            if not conflict:
                break


class SafetyStage:
    """Guards drones that start on `marks`: (drones, 3) m, or (flights, drones, 3) for a batch.

    Drone 0 has the right of way. Arguments and results have the leading axes of `marks`.
    """

    def __init__(self, limits: Limits, marks: Any) -> None:
        marks = np.array(marks, np.float64)
        if marks.shape[-2] > MAX_DRONES:
            raise InputError(f"{marks.shape[-2]} drones are too many. Fly {MAX_DRONES} at most.")
        fence = limits.geofence
        self._bounds = _Bounds(
            limits.spacing,
            limits.speed_max,
            limits.vertical_speed_max,
            limits.acceleration_max,
            limits.stale_after,
            *fence.x,
            *fence.y,
            fence.ceiling,
        )
        self._yaw_rate_max = limits.yaw_rate_max
        self._channels = np.zeros(marks.shape[:-1], _CHANNEL)
        self._reckoning = Reckoning(marks)

    @property
    def estimates(self) -> Any:
        """Each drone's `ESTIMATE` at the last step."""
        return self._reckoning.estimates

    def step(
        self, now: float, news: Measurement, request: Command, authority: Any = Authority.COMMANDED
    ) -> tuple[Command, Codes]:
        """The commands to send, and each drone's `Intervention` flags."""
        channels, shape = self._channels, self._channels.shape
        channels["previous"], channels["was_on"] = channels["velocity"], channels["motors_on"]
        channels["velocity"], channels["motors_on"] = request.velocity, request.motors_on
        channels["authority"] = authority
        self._reckoning.update(now, news, channels["previous"], channels["authority"] != _LOST)

        yaw_rate = shaped(request.yaw_rate, *shape)
        is_sane = np.abs(yaw_rate) <= _ABSURD_SPEED
        channels["interventions"] = np.where(is_sane, 0, _BAD_REQUEST)
        _make_safe(
            channels.reshape(-1, shape[-1]),
            self.estimates.reshape(-1, shape[-1]),
            self._bounds,
            min(self._reckoning.elapsed, _LONGEST_TICK),
        )
        yaw_rate = np.where(is_sane & channels["can_give_way"], yaw_rate, 0.0)
        yaw_rate = yaw_rate.clip(-self._yaw_rate_max, self._yaw_rate_max)
        command = Command(channels["velocity"].copy(), yaw_rate, channels["motors_on"].copy())
        return command, channels["interventions"].copy()
