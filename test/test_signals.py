from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from escort_tools import NANOBENCH, columns, fly, scripted_track, story, written
from quad_il.escort.classifier import classify_track, load_classifier
from quad_il.escort.machine import State
from quad_il.escort.mission import plan_mission
from quad_il.escort.settings import Phase
from quad_il.escort.signals import FIRST_GESTURE, load_vocabulary
from quad_il.escort.simulation import Crew, fly_escorts
from quad_il.evaluation.escort import escort_metrics, score_flight
from quad_il.evaluation.escort_figures import shown_phases
from quad_il.evaluation.summary import failed
from quad_il.evaluation.swarm import entries
from quad_il.formats.errors import InputError
from quad_il.formats.tracks import read_track
from strangers import FAMILIES, responses_to

EXAMPLES = Path(__file__).parents[1] / "examples"
HOP = "{path: [[0, 0, 1]], size: [0.3, 0.4], seconds: [2, 3], response: {spread: 2}}"


def metrics_of(logs, settings):
    return escort_metrics([score_flight(log, settings, False) for log in logs], settings)


def test_the_demonstration_spreads_closes_in_stays_and_goes_home():
    (log,), settings = fly(followers=4, leader="gestures")
    starts = np.flatnonzero(np.diff(log.signal_true) * (log.signal_true[:-1] == 0))
    assert [log.words[log.signal_true[row + 1]] for row in starts] == list(log.words[3:])
    radii = np.linalg.norm(log.motion[starts[:3], 1:, :2] - log.motion[starts[:3], :1, :2], axis=2)
    assert radii.mean(axis=1) / settings.ring == pytest.approx([1, 1.6, 1], abs=0.08)
    staying = log.motion[(log.state == State.STAY).all(axis=1) & (log.time > log.time[starts[2]])]
    assert np.ptp(staying[:, 0, 2]) > 0.45 > 0.1 > np.ptp(staying[:, 1:, :3], axis=0).max()
    to_marks = np.linalg.norm(log.motion[-1, 1:, None, :3] - log.motion[0, 1:, :3], axis=2)
    assert to_marks.min(axis=0).max() < 0.1
    true, read = shown_phases(log)
    assert Phase.LAND not in read[true == len(Phase)]  # as a bob's descent would be drawn
    assert story(true).count(len(Phase)) == 4
    metrics = metrics_of([log], settings)
    assert not failed(metrics)
    assert metrics["gestures"] == metrics["calls_acknowledged"] == 4


def test_random_gestures_are_recognised_and_acknowledged():
    metrics = metrics_of(*fly(tier="realistic", classifier="gestures", followers=2, episodes=150))
    assert not failed(metrics)
    assert metrics["gestures_recognised"] >= 0.98 * metrics["gestures"] > 200
    assert metrics["calls_unanswered"] <= 0.01 * metrics["calls_acknowledged"]
    assert metrics["false_gestures"] == 0


def test_motions_outside_the_vocabulary_get_no_response():
    made, acted = np.sum([responses_to(family, 5) for family in FAMILIES], axis=0)
    assert acted <= 0.1 * made


@pytest.mark.parametrize("repeats", [0, 2])
def test_a_signal_that_gets_no_answer_is_repeated_and_then_given_up(tmp_path, rng, repeats):
    class Deaf(Crew):
        def board(self, settings, count):
            return Crew(load_classifier()).board(settings, count)

    leader = str(written(tmp_path, "leader.yaml", "steps: [signal: wiggle, move: [1, 0, 0], land]"))
    settings = written(tmp_path, "settings.yaml", f"repeats: {repeats}")
    mission = plan_mission(rng, leader=leader, settings_file=settings, followers=2)
    (log,) = fly_escorts(
        mission.plans, Deaf(mission.crew.reader), mission.tier, mission.settings, rng
    )
    assert story(log.signal_true).count(FIRST_GESTURE) == 1 + repeats
    assert log.tally[-1].tolist() == [0, 1]  # so orbiting and trailing were not taken for one
    assert log.motion[-1, 0, :3] == pytest.approx([1, 0, 0], abs=0.1)
    assert (log.state[-1] == State.LANDED).all()


def test_a_signal_that_was_missed_once_is_acknowledged_the_second_time(tmp_path, rng):
    class Distracted(Crew):
        def board(self, settings, count):
            decide, blur = super().board(settings, count), np.array([0, 0, 1])

            def late(now, leader, team):
                seen = leader.position * (blur if now < 9 else 1)  # a wiggle is horizontal
                return decide(now, leader._replace(position=seen), team)

            return late

    leader = str(written(tmp_path, "leader.yaml", "steps: [signal: wiggle, land]"))
    mission = plan_mission(rng, leader=leader)
    crew = Distracted(mission.crew.reader)
    (log,) = fly_escorts(mission.plans, crew, mission.tier, mission.settings, rng)
    assert story(log.signal_true).count(FIRST_GESTURE) == 2
    assert (entries(log, State.ACKNOWLEDGE).sum(), log.tally[-1].tolist()) == (1, [1, 0])
    assert metrics_of([replace(log, signal_true=0 * log.signal_true)], mission.settings)[
        "false_gestures"
    ]


def test_a_vocabulary_leaves_the_phases_as_they_are_and_finds_no_gesture_in_real_flights():
    plain, gestures = load_classifier(), load_classifier("gestures")
    assert gestures.vocabulary == load_vocabulary("gestures")
    for track in (scripted_track(50, 0.003), *map(read_track, NANOBENCH)):
        reading = classify_track(gestures, track)
        assert (reading.confidence == classify_track(plain, track).confidence).all()
        assert reading.signal.max() < FIRST_GESTURE


def test_classify_names_a_gesture_written_from_its_formula(quad_il, tmp_path):
    time = np.arange(0, 10, 0.02)
    turn = 2 * np.pi * np.clip((time - 3) / 3.2, 0, 1)
    table = np.column_stack([time, 0.2 * np.cos(turn), 0.2 * np.sin(turn), 1 + 0 * time])
    np.savetxt(tmp_path / "flight.csv", table, delimiter=",", header="t,x,y,z")
    quad_il("classify", "flight.csv", "--classifier", "gestures", "--out", "run")
    read = columns(tmp_path / "run/flight.phases.csv")["phase"]
    assert read[[100, 250, 340, 480]].tolist() == ["hover", "unknown", "circle", "hover"]


def test_the_example_signal_is_learnt_and_flown(quad_il, tmp_path):
    signals, leader = EXAMPLES / "loop_signal.yaml", EXAMPLES / "loop_leader.yaml"
    brief = ["--flights", 1500, "--updates", 600]
    quad_il("train", "classifier", "--signals", signals, *brief, "--out", "loop")
    (log,), _ = fly(followers=3, leader=str(leader), classifier=str(tmp_path / "loop"))
    row = np.flatnonzero(log.phase_true == 0)[-1]
    offset, velocity = ((log.motion[row, 1:] - log.motion[row, 0])[:, k : k + 3] for k in (0, 3))
    assert offset[:, 2] == pytest.approx(0.4, abs=0.06)
    assert (np.cross(offset, velocity)[:, 2] < -0.2).all()


def test_training_reports_signals_that_cannot_be_told_apart(quad_il, tmp_path):
    written(tmp_path, "twins.yaml", f"signals: {{hop: {HOP}, skip: {HOP}}}")
    words = ["--signals", "twins.yaml", "--flights", 500, "--updates", 150, "--json"]
    verdict = quad_il("train", "classifier", *words, status=1)["aborted"]
    assert "'hop' is read as 'skip'" in verdict or "'skip' is read as 'hop'" in verdict


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[2, 3]", "[3, 2]", r"signals.hop.seconds.*least, most"),
        ("[2, 3]", "[2, 9]", r"signals.hop.seconds.*less than or equal to 4"),
        ("[0.3, 0.4]", "[0.3, 1]", r"signals.hop.*too fast"),
        ("[0, 0, 1]", "[0, 1]", r"signals.hop.path"),
        ("[0, 0, 1]", "[0, 0, 0]", r"signals.hop.*too small"),
        ("spread: 2", "then: flip", r"'escort', 'stay' or 'home'"),
        ("spread", "sprad", r"unknown key 'signals.hop.response.sprad'. Did you mean 'spread'"),
        ("response", "responce", r"Did you mean 'response'"),
        ("[0.3, 0.4]", "0.3", r"size' is 0.3. It should be a list.*\[least, most\]"),
        ("{spread: 2}", "home", r"response' is 'home'.*'key: value' \(spread, above"),
        ("hop:", "land:", r"'land', which has a meaning"),
        ("hop:", "=1+1:", r"a-z"),
    ],
)
def test_a_bad_vocabulary_is_refused_naming_the_signal(tmp_path, old, new, message):
    text = f"signals:\n  hop: {HOP}".replace(old, new)
    with pytest.raises(InputError, match=rf"bad\.yaml.*{message}"):
        load_vocabulary(written(tmp_path, "bad.yaml", text))


@pytest.mark.parametrize(
    ("script", "choices", "message"),
    [
        ("steps: [signal: wave]", {}, "do not know 'wave'; they know wiggle, bob"),
        ("steps: [signal: bob]", {"follower": "ppo"}, "know no gestures"),
        ("{height: 0.35, steps: [signal: wiggle]}", {}, "acknowledgement comes down to"),
        ("{height: 2.3, steps: [signal: bob]}", {}, "geofence"),
    ],
)
def test_a_signal_that_cannot_be_flown_is_refused(tmp_path, rng, script, choices, message):
    with pytest.raises(InputError, match=rf"step 1 \(signal\).*{message}"):
        plan_mission(rng, leader=str(written(tmp_path, "bad.yaml", script)), **choices)


def test_a_signal_to_followers_that_have_gone_home_is_refused(tmp_path, rng):
    leader = written(tmp_path, "bad.yaml", "steps: [signal: zigzag, hover: 2, signal: bob]")
    with pytest.raises(InputError, match=r"step 3 \(signal\).*sent the followers home"):
        plan_mission(rng, leader=str(leader))


def test_a_signals_file_given_as_the_classifier_is_sent_to_training(rng):
    with pytest.raises(InputError, match=r"train classifier --signals .*loop_signal\.yaml"):
        plan_mission(rng, classifier=str(EXAMPLES / "loop_signal.yaml"))
