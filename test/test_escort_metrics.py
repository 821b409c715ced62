import numpy as np
import pytest

from quad_il.escort.machine import State
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.escort import escort_metrics, score_flight, slot_errors
from quad_il.evaluation.escort_report import save_escort
from quad_il.evaluation.phases import phase_metrics, pooled, score_phases
from quad_il.evaluation.summary import failed

TIME = np.arange(200) * 0.05
SETTINGS = EscortSettings()


def made_up(leader, follower, phase, state=State.ORBIT):
    """A log of two paths, each given as x, y and z over `TIME`."""
    motion = np.zeros((len(TIME), 2, 13))
    motion[..., 9] = 1
    for drone, path in enumerate((leader, follower)):
        motion[:, drone, :3] = np.column_stack([axis + 0 * TIME for axis in path])
    motion[..., 3:6] = np.gradient(motion[..., :3], TIME, axis=0, edge_order=2)
    phase, state = (np.broadcast_to(codes, TIME.shape).astype(int) for codes in (phase, state))
    flags = np.zeros((len(TIME), 2), int)
    return EscortLog(TIME, motion, phase, phase[:, None], state[:, None], motion[..., 3:6], flags)


def metrics_of(log):
    return escort_metrics([score_flight(log, SETTINGS, by_policy=False)], SETTINGS)


def test_phase_scores_of_a_late_reader_with_one_lucky_frame_and_one_false_landing():
    true = np.where(np.arange(200) < 100, Phase.HOVER, Phase.MOVE)
    read = np.where(np.arange(200) < 106, Phase.HOVER, Phase.MOVE)
    read[:15], read[101], read[150:153] = Phase.NO_DATA, Phase.MOVE, Phase.LAND
    metrics = phase_metrics([score_phases(TIME, true, read)])
    assert metrics["accuracy"] == pytest.approx(172 / 180)
    assert metrics["settled_accuracy"] == pytest.approx(167 / 170)
    assert metrics["confusion"]["move"] == {"hover": 5, "move": 92, "land": 3, "no_data": 0}
    assert metrics["detection_delay_s"] == pytest.approx(0.35)
    assert metrics["false_landings_per_hour"] == pytest.approx(3600 / 9.95)


def test_the_interval_over_flights_is_that_of_their_mean(rng):
    values = rng.normal(5, 1, 400)
    low, high = pooled("m", np.column_stack([values, np.ones(400)]))["m_interval"]
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.15)


def test_an_orbit_that_is_too_wide_and_too_high():
    metrics = metrics_of(made_up((0, 0, 1), (0.8 * np.cos(TIME), 0.8 * np.sin(TIME), 1.4), 0))
    assert metrics["settled_slot_rmse_m"] == pytest.approx(0.5)
    assert metrics["min_separation_m"] == pytest.approx(0.8)
    assert metrics["rms_jerk"] == pytest.approx(0.8, rel=0.05)  # r ω³
    assert metrics["action_variance"] == pytest.approx(0, abs=1e-6)
    assert not failed(metrics)


def test_the_slot_slides_around_to_the_trailing_point_within_its_speed():
    x = 0.5 * np.maximum(TIME - 3, 0)
    log = made_up((x, 0, 1), (x + 0.5, 0, 1), np.where(TIME > 3, Phase.MOVE, Phase.HOVER))
    error, settled = slot_errors(log, SETTINGS, by_policy=True)
    assert error[55] == pytest.approx(0)
    assert error[-1] == pytest.approx(1.5)
    assert np.abs(np.diff(error[55:])).max() <= (0.8 + 0.5) * 0.05
    assert 1.8 < TIME[np.argmax(error > 1.499)] - 3 < 3  # a half turn, not the way through
    assert not settled[61:120].any() and settled[122:].all()  # noqa: PT018


@pytest.mark.parametrize(
    ("leader", "follower", "phase", "verdict"),
    [
        ((0, 0, 1), (0.2, 0, 2), Phase.HOVER, "closer than the spacing"),
        ((0, 0, 1), (1, 0, np.maximum(3 - 1.5 * TIME, 0)), Phase.HOVER, "hit the ground"),
        ((0, 0, np.maximum(1 - 0.3 * TIME, 0)), (1, 0, 1), 1 + (TIME > 0), "follower in the air"),
    ],
)
def test_a_flight_that_went_wrong_fails_the_run_and_is_kept(
    tmp_path, leader, follower, phase, verdict
):
    logs = [made_up((0, 0, 1), (0.5, 0, 1), Phase.HOVER), made_up(leader, follower, phase)]
    metrics, _ = save_escort(tmp_path, logs, SETTINGS)
    assert failed(metrics)
    assert verdict in (metrics["crash"] or metrics["aborted"])
    assert (tmp_path / "episode_2" / "follower.csv").exists()


def test_a_descent_beside_a_flying_leader_is_counted():
    state = np.where(TIME < 5, State.CLIMB, State.DESCEND)
    assert metrics_of(made_up((0, 0, 1), (1, 0, 1), Phase.HOVER, state))["false_descents"] == 1


def test_a_touchdown_is_read_through_noise_and_is_unknown_until_it_is_seen(rng):
    sinking = np.maximum(1 - 0.3 * TIME, 0)
    log = made_up((0, 0, sinking), (1, 0, sinking), Phase.LAND)
    log.motion[..., 2] += rng.uniform(-0.02, 0.02, (len(TIME), 2))
    assert metrics_of(log)["max_touchdown_speed"] == pytest.approx(0.3)
    unseen = made_up((0, 0, sinking), (1, 0, 1), Phase.LAND)
    assert np.isnan(metrics_of(unseen)["max_touchdown_speed"])
