import numpy as np
import pytest

from escort_tools import NANOBENCH, UNIX_TIME, fly, story, written
from quad_il.control.velocity_drones import Command, VelocityDrones, heading
from quad_il.escort.classifier import Reading
from quad_il.escort.follower import FsmFollower
from quad_il.escort.leader import Leader
from quad_il.escort.machine import State
from quad_il.escort.mission import plan_mission
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.escort.tiers import DRAG
from quad_il.escort.world import DEFAULT_AIRFRAME, starting_marks
from quad_il.evaluation.escort import escort_metrics, score_flight
from quad_il.evaluation.summary import failed
from quad_il.flight.airframe import load_airframe
from quad_il.flight.telemetry import NO_NEWS, Measurement, Telemetry
from quad_il.safety.stage import SafetyStage

LONG_STEPS = "steps: [hover: 10, move: {by: [-2, 3, 0], speed: 0.5}, land]"


def states_of(states):
    return story(State.spell(np.ravel(states)))


def late_in(log, phase):
    """The follower's offset from the leader over the last 2 s of a phase."""
    rows = np.flatnonzero(log.phase_true == phase)[-40:]
    return log.motion[rows, 1, :3] - log.motion[rows, 0, :3]


@pytest.mark.parametrize(("spacing", "ring"), [(0.3, 0.5), (0.6, 0.8)])
@pytest.mark.parametrize(("follower", "tolerance"), [("fsm", 0.06), ("ppo", 0.2)])
def test_it_orbits_trails_and_lands_clear(tmp_path, follower, tolerance, spacing, ring):
    (log,), settings = fly(
        follower=follower,
        leader=str(written(tmp_path, "leader.yaml", LONG_STEPS)),
        settings_file=written(tmp_path, "settings.yaml", f"spacing: {spacing}"),
    )
    orbit = late_in(log, Phase.HOVER) @ [1, 1j, 0]
    assert np.abs(orbit) == pytest.approx(ring, abs=tolerance)
    assert np.angle(orbit[-1] / orbit[0]) == pytest.approx(0.4 / ring * 1.95, rel=0.3)
    behind = settings.trail * np.array([2, -3, 0]) / np.hypot(2, 3)
    assert np.abs(late_in(log, Phase.MOVE) - behind).max() < tolerance
    assert log.motion[[0, -1], :, 2].max() == 0
    assert np.linalg.norm(log.motion[-1, 0, :2] - log.motion[-1, 1, :2]) > 0.75
    assert log.impact.max() < 0.5


def test_the_climb_is_half_a_metre_and_is_called_off_when_the_leader_flies_on():
    (log,), _ = fly(leader="tour")
    assert " ".join(states_of(log.state)) == (
        "wait take_off trail orbit trail climb trail orbit climb descend landed"
    )
    assert log.motion[:, 1, 2].max() - log.motion[:, 0, 2].max() == pytest.approx(0.5, abs=0.12)
    assert log.motion[np.argmax(log.state == State.DESCEND), 0, 2] < 0.15


def test_it_faces_the_leader_only_when_asked(tmp_path):
    (level,), _ = fly()
    assert np.abs(heading(level.motion[:, 1])).max() < 0.1
    (log,), _ = fly(settings_file=written(tmp_path, "settings.yaml", "face_leader: true"))
    to_leader = (log.motion[:, 0, :2] - log.motion[:, 1, :2]) @ [1, 1j]
    error = np.angle(to_leader * np.exp(-1j * heading(log.motion[:, 1])))
    assert np.abs(error[log.phase_true == Phase.HOVER][-40:]).max() < 0.15


def test_the_table_against_wrong_readings_and_silence():
    follower, now = FsmFollower(EscortSettings()), 0.0

    def after(seconds, phase, confidence=1.0, height=1.0, is_heard=True):
        nonlocal now
        states = []
        for _ in range(round(seconds / 0.05)):
            now += 0.05
            leader = Measurement(now, (0, 0, height)) if is_heard else NO_NEWS
            own = Measurement(now, (1, 0, 1))
            states.append(follower.step(now, leader, own, Reading(phase, confidence)).state)
        return states_of(states)

    assert after(2, Phase.MOVE, height=0.0) == ["wait"]
    assert after(2, Phase.HOVER)[-1] == "orbit"
    assert after(0.3, Phase.LAND) == ["orbit"]
    assert after(3, Phase.LAND, confidence=0.6) == ["orbit"]
    assert after(20, Phase.LAND) == ["orbit", "climb"]  # the leader is plainly still in the air
    assert after(5, Phase.LAND, is_heard=False) == ["climb", "hold"]
    assert after(2, Phase.MOVE) == ["hold", "trail"]
    assert after(1, Phase.NO_DATA, confidence=0.0) == ["hold"]
    assert after(9, Phase.HOVER, height=0.0) == ["hold", "orbit", "climb", "descend"]


@pytest.mark.parametrize("follower", ["fsm", "ppo"])
def test_the_parts_fly_one_at_a_time_on_uneven_unix_ticks(rng, follower):
    mission = plan_mission(rng, follower=follower)
    settings, marks = mission.settings, starting_marks(mission.plans[0], mission.settings)
    drones = VelocityDrones(load_airframe(DEFAULT_AIRFRAME), marks, DRAG)
    telemetry, stage = Telemetry(mission.tier.sensing, (2,), rng), SafetyStage(settings, marks)
    leader, decide = Leader(mission.plans, settings), mission.crew.board(settings, 1)
    now, states = UNIX_TIME, []
    for elapsed in rng.uniform(0.02, 0.09, 450):
        motion = drones.motion
        news = telemetry.measure(now, motion[:, :3], motion[:, 3:6], heading(motion))
        lead, step = leader.step(now, news.of(0)), decide(now, news.of(0), news.of(1))
        request = Command(*map(np.concatenate, zip(lead.request, step.request, strict=True)))
        command, _ = stage.step(now, news, request)
        drones.step(command, elapsed)
        now += elapsed
        states.append(step.state)
    assert {"take_off", "orbit", "trail", "descend", "landed"} <= set(states_of(states))
    assert lead.finished and not command.motors_on.any()  # noqa: PT018
    assert drones.motion[0, :3] == pytest.approx([2, 0, 0], abs=0.1)
    assert drones.impact.max() < 0.5


@pytest.mark.parametrize(
    ("choices", "least", "most"),
    [
        ({"tier": "thesis"}, {"accuracy": 0.99}, {}),
        ({"tier": "thesis", "classifier": "ppo"}, {"accuracy": 0.99}, {}),
        ({"tier": "thesis", "follower": "ppo"}, {"accuracy": 0.99}, {"slot_rmse_m": 0.15}),
        (
            {"tier": "realistic", "episodes": 900},  # one flight in a hundred makes half the error
            {"accuracy": 0.94, "settled_accuracy": 0.99},
            {"settled_slot_rmse_m": 0.05},
        ),
        ({"tier": "hard"}, {}, {}),
        ({"tier": "hard", "follower": "ppo"}, {}, {}),
    ],
)
def test_the_shipped_weights_on_unseen_flights(choices, least, most):
    logs, settings = fly(**{"episodes": 300} | choices)
    scores = [score_flight(log, settings, "follower" in choices) for log in logs]
    metrics = escort_metrics(scores, settings)
    assert not failed(metrics)
    assert metrics["false_descents"] == 0
    assert metrics["descents_in_time"] >= 0.99 * metrics["leader_landings"] > 0
    assert metrics["max_touchdown_speed"] < 0.5
    assert all(metrics[key] >= value for key, value in least.items()), metrics
    assert all(metrics[key] <= value for key, value in most.items()), metrics


def test_the_confidence_is_the_chance_of_being_right():
    logs, _ = fly(tier="realistic", episodes=200)
    confidence = np.concatenate([log.confidence[20:, 0] for log in logs])
    is_right = np.concatenate([(log.phase[:, 0] == log.phase_true)[20:] for log in logs])
    for low, high in ((0.5, 0.8), (0.8, 0.95), (0.95, 1)):
        band = (low < confidence) & (confidence <= high)
        assert is_right[band].mean() == pytest.approx(confidence[band].mean(), abs=0.05)


def test_a_recorded_leader_is_played_exactly_even_straight_at_the_follower(tmp_path):
    for hover in np.arange(4, 12, 0.7):  # so that the orbit is met at every bearing
        times, xs = [0, hover, hover + 3, hover + 7], [0, 0, 3, 3]
        rows = "".join(f"{t},{x},0,{z}\n" for t, x, z in zip(times, xs, [1, 1, 1, 0], strict=True))
        (log,), _ = fly(leader=str(written(tmp_path, "leader.csv", f"t,x,y,z\n{rows}")))
        assert log.motion[:, 0, 0] == pytest.approx(np.interp(log.time, times, xs), abs=0.05)
        assert np.hypot(*(log.motion[:, 0, :2] - log.motion[:, 1, :2]).T).min() >= 0.3
        assert log.state[-1] == State.LANDED


@pytest.mark.skipif(not NANOBENCH, reason="the NanoBench flights are not beside the repository")
@pytest.mark.parametrize("follower", ["fsm", "ppo"])
def test_real_flights_are_escorted_to_the_ground(follower):
    for path in NANOBENCH:
        (log,), settings = fly(leader=str(path), follower=follower)
        metrics = escort_metrics([score_flight(log, settings, follower == "ppo")], settings)
        assert not failed(metrics)
        assert (metrics["false_descents"], metrics["descents_in_time"]) == (0, 1)
