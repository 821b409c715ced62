import numpy as np
import pytest

from escort_tools import written
from quad_il.escort.leader import load_plans
from quad_il.escort.mission import plan_mission
from quad_il.escort.settings import TICK, EscortSettings, Phase
from quad_il.escort.tiers import HALL, TIERS
from quad_il.formats.errors import InputError


def plan_of(path):
    return plan_mission(np.random.default_rng(0), leader=str(path)).plans[0]


def test_a_script_ends_where_its_steps_add_up_to(tmp_path):
    text = """
    height: 0.8
    steps:
      - move: {by: [3.14159, 0, 0], speed: 0.6, turn: 180}
      - Hover: 2
      - move: [-1, 0.5, 0.4]
      - hover: {duration: 1}
      - land
    """
    plan = plan_of(written(tmp_path, "s.yaml", text))
    assert plan.position[-1] == pytest.approx([-1, 2.5, 0], abs=0.06)
    assert plan.position[:, 2].max() == pytest.approx(1.2, abs=0.03)
    assert (plan.phase == Phase.HOVER).sum() * TICK == pytest.approx(3)
    assert plan.lands


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[hover: 1, flip: 2]", r"step 2: unknown step 'flip'.*hover, move, land"),
        ("[hover: 1, move: [5, 0, 0]]", r"step 2 \(move\).*\(5.00, 0.00, 1.00\).*geofence"),
        ("[move: {by: [9.4, 0, 0], turn: 180}]", r"step 1 \(move\).*geofence"),
        ("[move: [0, 0, 2]]", r"step 1 \(move\).*geofence"),
        ("[move: [1, 0, -1]]", r"step 1 \(move\).*land step"),
        ("[move: {by: [1, 0, 0], speed: 9}]", r"step 1 \(move\).*9 m/s is beyond"),
        ("[move: {by: [3, 0, 0], speed: 1.9}]", r"step 1 \(move\).*1.9 m/s is beyond"),
        ("[land: {speed: 1.4}]", r"step 1 \(land\).*1.4 m/s is beyond"),
        ("[move: {by: [1, 0, 0], speed: 1, turn: 360}]", r"step 1 \(move\).*turn"),
        ("[move: {by: [1, 0, 0], sped: 1}]", r"step 1 \(move\).*Did you mean 'speed'"),
        ("[move: [0, 0, 0]]", r"step 1 \(move\).*hover"),
        ("[move: [.nan, 0, 0]]", r"step 1 \(move\).*finite"),
        ("[hover: -1]", r"step 1 \(hover\).*duration"),
        ("[hover]", r"step 1 \(hover\).*missing"),
        ("[hover: 3000, hover: 3000]", r"step 2 \(hover\).*3600 s"),
        ("[land, hover: 1]", r"step 2 \(hover\).*already landed"),
        ("[land: {abort_at: 2}]", r"step 1 \(land\).*abort_at"),
        ("[{hover: 1, land: 1}]", r"step 1: .*not one step"),
        ("[]", r"'steps'"),
    ],
)
def test_a_bad_script_is_refused_naming_the_step(tmp_path, steps, message):
    with pytest.raises(InputError, match=rf"bad\.yaml.*{message}"):
        plan_of(written(tmp_path, "bad.yaml", f"steps: {steps}"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,0,1\n9,6,0,1", "geofence"),
        ("0,-3,0,1\n2,3,0,1", "moves at 3.00 m/s"),
        ("0,0,0,-1\n5,1,0,-1", "z points up"),
        ("0,0,0,1\n50000,1,0,1", r"t \(ms\)"),
    ],
)
def test_a_bad_recording_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}"):
        plan_of(written(tmp_path, "bad.csv", f"t,x,y,z\n{rows}\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spacing: 0.1", "spacing"),
        ("spaceing: 0.6", "Did you mean 'spacing'"),
        ("geofence: {x: [2, -2]}", "lowest, highest"),
        ("{spacing: 2, geofence: {x: [-1, 1]}}", "does not fit"),
        ("geofence: {x: [1, 9]}", "take-off.*geofence"),
    ],
)
def test_bad_settings_are_refused(tmp_path, rng, text, message):
    with pytest.raises(InputError, match=message):
        plan_mission(rng, settings_file=written(tmp_path, "bad.yaml", text))


def test_realistic_leaders_span_their_tier(rng):
    plans = load_plans("random", EscortSettings(geofence=HALL), TIERS["realistic"], rng, 200)
    speeds = [np.hypot(*np.diff(plan.position[:, :2], axis=0).T).max() / TICK for plan in plans]
    assert 0.09 < min(speeds) < 0.2 and 1.15 < max(speeds) <= 1.2 + 1e-9  # noqa: PT018
    assert 0.7 < np.mean([plan.lands for plan in plans]) < 0.9


@pytest.mark.parametrize("tier", TIERS)
def test_random_leaders_keep_inside_a_small_room(rng, tier):
    room = EscortSettings(geofence={"x": (-2, 2), "y": (-1.5, 1.5), "ceiling": 1.5})
    path = np.vstack([p.position for p in load_plans("random", room, TIERS[tier], rng, 100)])
    assert (np.abs(path) <= [2, 1.5, 1.5]).all()
