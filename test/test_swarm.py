import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist

from escort_tools import fly, written
from quad_il.escort.formation import PLACE, Formation, Team
from quad_il.escort.history import MOTION
from quad_il.escort.machine import State
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.evaluation.escort import escort_metrics, score_flight
from quad_il.evaluation.summary import failed


def offsets(log, row):
    return (log.motion[row, 1:, :2] - log.motion[row, 0, :2]) @ [1, 1j]


def gaps(points):
    bearings = np.sort(np.angle(points))
    return np.diff(bearings, append=bearings[0] + 2 * np.pi)


def last_row(log, phase):
    return np.flatnonzero(log.phase_true == phase)[-1]


@given(st.integers(2, 8), st.sampled_from([State.ORBIT, State.TRAIL, State.HOME]), st.integers(0))
def test_each_follower_alone_finds_the_assignment_of_least_squares(count, state, seed):
    starts, homes = np.random.default_rng(seed).uniform(-3, 3, (2, 1, count, 2)) @ [1, 1j]
    formation, team = Formation(EscortSettings(followers=count)), Team(starts, starts != 0, homes)
    place, leader, goals = np.zeros((1, 1), PLACE), np.zeros((1, 1), MOTION), []
    place["state"], place["spread"], leader["velocity"] = state, 1, 0.3 + 0.4j
    for member in range(count):
        formation.assign(place, leader, team, member)
        goals.append(place["goal"].item())
    costs = np.abs(starts.T - goals) ** 2
    assert len(set(goals)) == count
    assert np.trace(costs) == pytest.approx(costs[linear_sum_assignment(costs)].sum())


@pytest.mark.parametrize(("count", "shape"), [(2, "line"), (5, "line"), (8, "wedge")])
def test_they_space_an_orbit_evenly_form_a_rank_and_land_on_a_ring(tmp_path, count, shape):
    steps = "steps: [move: [-3, 0, 0], move: [3, 0, 0], hover: 8, move: [0, 5, 0], land]"
    room = f"{{formation: {shape}, geofence: {{x: [-9, 9], y: [-9, 9]}}}}"
    (log,), settings = fly(
        followers=count,
        leader=str(written(tmp_path, "leader.yaml", steps)),
        settings_file=written(tmp_path, "settings.yaml", room),
    )
    orbit = offsets(log, last_row(log, Phase.HOVER))
    assert gaps(orbit) == pytest.approx(2 * np.pi / count, abs=0.1)
    assert np.abs(orbit) == pytest.approx(max(0.5, 0.325 / np.sin(np.pi / count)), abs=0.06)
    rank = offsets(log, last_row(log, Phase.MOVE))
    assert np.diff(np.sort(rank.real)) == pytest.approx(0.65, abs=0.1)
    sweep = 0.7 * np.abs(rank.real) * (shape == "wedge")
    assert rank.imag == pytest.approx(-1 - sweep, abs=0.1)
    assert (log.state[-1] == State.LANDED).all()
    assert pdist(log.motion[-1, :, :2]).min() > 0.5
    assert score_flight(log, settings, False).separation >= 0.3


def test_the_orbit_closes_up_and_goes_on_around_one_that_drops_out(tmp_path):
    leader = str(written(tmp_path, "leader.yaml", "steps: [hover: 40, land]"))
    (log,), settings = fly(followers=4, leader=leader, drop_outs=["follower2@8"])
    row = last_row(log, Phase.HOVER)
    assert log.state[row].tolist() == [State.ORBIT, State.LANDED, State.ORBIT, State.ORBIT]
    late = np.array([offsets(log, r)[[0, 2, 3]] for r in range(row - 400, row)])
    assert np.mean([gaps(each).min() for each in late]) > 1.8  # four would be 1.57 apart
    assert np.angle(late[1:] / late[:-1]).sum(axis=0).min() > 2 * np.pi
    metrics = escort_metrics([score_flight(log, settings, False)], settings)
    assert not failed(metrics)
    assert metrics["false_descents"] == 0


@pytest.mark.parametrize(
    "choices", [{"tier": "realistic", "drop_outs": ["follower5@9"]}, {"tier": "hard"}], ids=str
)
def test_eight_followers_keep_apart_and_all_land(choices):
    logs, settings = fly(followers=8, episodes=60, **choices)
    metrics = escort_metrics([score_flight(log, settings, False) for log in logs], settings)
    assert not failed(metrics)
    assert metrics["deadlocks"] == metrics["false_descents"] == 0
    assert metrics["max_touchdown_speed"] < 0.5


def test_beside_a_wall_they_stand_inside_the_geofence_and_apart(tmp_path):
    room = written(tmp_path, "settings.yaml", "geofence: {x: [-0.5, 4], y: [-3, 3]}")
    (log,), settings = fly(followers=6, settings_file=room)
    assert log.motion[..., 0].min() > -0.5
    assert not failed(escort_metrics([score_flight(log, settings, False)], settings))


def test_a_follower_that_stands_still_in_its_orbit_is_a_deadlock(tmp_path):
    leader = str(written(tmp_path, "leader.yaml", "steps: [hover: 12]"))
    (log,), settings = fly(followers=2, leader=leader)
    assert not score_flight(log, settings, False).is_deadlocked
    log.motion[150:, 2] = log.motion[150, 2]
    assert score_flight(log, settings, False).is_deadlocked
