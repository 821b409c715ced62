from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from escort_tools import UNIX_TIME
from quad_il.control.velocity_drones import Command, VelocityDrones, heading
from quad_il.escort.tiers import DRAG, HALL, TIERS
from quad_il.flight.airframe import load_airframe
from quad_il.flight.telemetry import Measurement, Telemetry
from quad_il.safety.limits import Limits
from quad_il.safety.stage import Authority, Intervention, SafetyStage


def guarded(marks, wish, seconds, limits=None, tier="realistic", lost_velocity=None):
    """Positions over time and the hardest touchdown, for drones that take off and then `wish`.

    With `lost_velocity`, drone 0 flies that whatever it is sent.
    """
    marks = np.array(marks, float)
    drones = VelocityDrones(load_airframe("crazyflie21plus"), marks, DRAG)
    telemetry = Telemetry(TIERS[tier].sensing, marks.shape[:-1], np.random.default_rng(0))
    stage, path = SafetyStage(limits or Limits(), marks), []
    authority = np.zeros(marks.shape[:-1], int)
    for time in np.arange(-2, seconds, 0.05):
        motion, now = drones.motion, UNIX_TIME + time
        path.append(motion[..., :3])
        news = telemetry.measure(now, motion[..., :3], motion[..., 3:6], heading(motion))
        is_lost = lost_velocity is not None and time >= 0
        authority[..., 0] = Authority.LOST * is_lost
        velocity = wish(path[-1]) if time >= 0 else (0, 0, 0.5)
        command, _ = stage.step(now, news, Command(velocity), authority)
        if is_lost:
            command.velocity[..., 0, :] = lost_velocity
        drones.step(command, 0.05)
    return np.array(path), drones.impact.max()


def least_distance(path):
    places = np.moveaxis(path[..., :2], -2, 0)
    return min(np.linalg.norm(a - b, axis=-1).min() for a, b in combinations(places, 2))


def on_a_circle(drones, radius):
    angles = 2 * np.pi * np.arange(drones) / drones
    return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


@pytest.mark.parametrize("tier", ["realistic", "hard"])
@pytest.mark.parametrize(("drones", "spacing"), [(2, 0.3), (3, 0.6), (9, 0.3)])
def test_drones_that_all_rush_to_one_point_keep_their_spacing(drones, spacing, tier):
    marks = np.tile(on_a_circle(drones, 3), (20, 1, 1))
    heights = np.linspace(0.5, 2, drones)[:, None] * [0, 0, 1]  # height is no way past
    path, _ = guarded(marks, lambda at: 2 * (heights - at), 8, Limits(spacing=spacing), tier)
    assert spacing <= least_distance(path) < spacing + 0.25


def test_two_drones_swap_places_without_deadlock():
    marks = on_a_circle(2, 2)
    goals = marks[::-1] + np.array([0, 0, 1])
    path, _ = guarded(marks, lambda at: (goals - at).clip(-1, 1), 12, tier="thesis")
    assert path[-1] == pytest.approx(goals, abs=0.05)
    assert least_distance(path) >= 0.3


def test_a_hovering_drone_leaves_the_path_of_one_that_takes_no_commands():
    marks = np.tile([[-2.5, 0, 0], [0, 0, 0]], (20, 1, 1))
    path, _ = guarded(marks, np.zeros_like, 8, Limits(geofence=HALL), lost_velocity=(1, 0, 0))
    assert least_distance(path) >= 0.3
    assert (path[-1, :, 0, 0] > path[-1, :, 1, 0] + 1).all()  # it was let past, not fled from


def test_the_geofence_and_the_floor_stop_a_drone_at_full_speed(rng):
    wishes = rng.normal(0, 4, (100, 1, 3))
    path, impact = guarded(np.zeros((100, 1, 3)), lambda at: wishes, 8)
    assert 3.8 < np.abs(path[..., :2]).max() <= 4
    assert 2.3 < path[..., 2].max() <= 2.5
    assert 0 < impact < 0.5


anything = st.floats() | st.floats(-3, 3)


@given(
    st.lists(
        st.tuples(st.floats(0, 0.3), st.lists(anything, min_size=16, max_size=16)), max_size=30
    )
)
def test_commands_keep_their_limits_whatever_comes_in(ticks):
    stage, now, before = SafetyStage(Limits(), [[0, 0, 0], [1, 0, 0]]), UNIX_TIME, np.zeros((2, 3))
    for elapsed, numbers in ticks:
        now, values = now + elapsed, np.reshape(numbers, (2, 8))
        news = Measurement(now - values[:, 0], values[:, 1:4])
        command, _ = stage.step(now, news, Command(values[:, 4:7], values[:, 7]))
        change, before = command.velocity - before, command.velocity
        assert (np.hypot(*command.velocity[:, :2].T) <= 2 + 1e-9).all()
        assert (np.abs(command.velocity[:, 2]) <= 1 + 1e-9).all()
        assert (np.abs(command.yaw_rate) <= 2).all()
        assert (np.hypot(*change[:, :2].T) <= 5 * elapsed + 1e-5).all()
        assert (np.abs(change[:, 2]) <= 5 * elapsed + 1e-5).all()


def hold(stage, start, seconds, request, is_heard=True):
    """One drone, reported at a height of 1 m."""
    for now in np.arange(start, start + seconds, 0.05):
        command, flags = stage.step(
            now, Measurement(now if is_heard else np.nan, (0, 0, 1)), request
        )
    return command, Intervention(int(flags[0]))


@pytest.mark.parametrize(
    ("asked", "is_heard", "sent", "reason"),
    [
        (Command((0.3, 0.2, 0.1)), True, (0.3, 0.2, 0.1), Intervention(0)),
        (Command((3, 4, 0)), True, (1.2, 1.6, 0), Intervention.SPEED),
        (Command((np.nan, 0, 0)), True, (0, 0, 0), Intervention.BAD_REQUEST),
        (Command((1e9, 0, 0)), True, (0, 0, 0), Intervention.BAD_REQUEST),
        (Command((0, 0, 0), motors_on=False), True, (0, 0, -0.25), Intervention.BAD_REQUEST),
        (Command((1, 0, 1)), False, (0, 0, 0), Intervention.STALE_STATE),
        (Command((1, 0, -1)), False, (0, 0, -0.25), Intervention.STALE_STATE),
    ],
)
def test_each_fault_has_its_answer(asked, is_heard, sent, reason):
    stage = SafetyStage(Limits(geofence=HALL), [[0, 0, 0]])
    hold(stage, 0, 1, Command((0, 0, 0)))
    command, flags = hold(stage, 1, 1.5, asked, is_heard)
    assert command.velocity[0] == pytest.approx(sent)
    assert command.motors_on[0]
    assert flags == reason


def test_a_drone_that_was_never_heard_is_not_started():
    command, _ = hold(SafetyStage(Limits(), [[0, 0, 0]]), 0, 1, Command((0, 0, 1)), is_heard=False)
    assert not command.motors_on[0]


def test_the_berth_around_a_silent_drone_widens():
    stage, position = SafetyStage(Limits(), [[0, 0, 0], [0.6, 0, 0]]), [[0, 0, 1], [0.6, 0, 1]]
    away = []
    for now in np.arange(0, 2.5, 0.05):
        news = Measurement([min(now, 1.0), now], position)
        away.append(stage.step(now, news, Command(np.zeros(3)))[0].velocity[1, 0])
    assert away[20] == 0
    assert away[-1] > 0.1
