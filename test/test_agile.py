"""The geometric expert, the estimator, and the shipped policies that learnt from them."""

import csv

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from airframes import sane_airframe
from quad_il.compute.records import map_fields, to_array
from quad_il.control.agile_features import agile_features
from quad_il.control.layouts import LAYOUTS
from quad_il.control.policy import load_policy
from quad_il.control.rollout import fly
from quad_il.control.situation import Situation, feed_forward
from quad_il.evaluation.robustness import CASES
from quad_il.evaluation.tracking import position_error, tracking_metrics
from quad_il.flight import shapes
from quad_il.flight.geometry import ORIGIN, Quat, Vec3
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation
from quad_il.flight.starts import perturbed_start
from quad_il.flight.variation import Variation
from quad_il.formats.errors import InputError
from quad_il.formats.settings import SHIPPED
from quad_il.learning.recipe import load_recipe
from quad_il.learning.syllabus import brisk_acceleration

NEAR = Variation(mass=0.1, drag=(0.1, 0.4), noise=(1, 1), delay=(0.01, 0.01))
WIDE = Variation(mass=0.3, drag=(0.1, 0.4), noise=(1, 1), delay=(0, 0.02))
AGILE = ["agile_paper", "agile_crazyflie21plus", "onboard_crazyflie21plus"]


def varied(airframe, path, seconds, variation, count=64, **options):
    rng = np.random.default_rng(1)
    truth = variation.draw(airframe, count, rng)
    start = perturbed_start(truth.body, path, count, rng)
    options |= {"count": count, "start": start, "conditions": truth, "log_every": 10}
    return fly(airframe, path, seconds, **options), truth


def settled_rmse(airframe, *arguments, **options):
    metrics = tracking_metrics(varied(airframe, *arguments, **options)[0], airframe)
    assert not metrics["crashed"]
    return metrics["settled_rmse_m"]


def situation(body, motion):
    wrench = Wrench(10.0, Vec3(0.1, 0.2, 0.03))
    return Situation(motion, wrench, body.mass, body.inertia, 0.1, 0.0, ORIGIN, ORIGIN)


def test_feed_forward_is_the_motion_of_the_thrust_axis(paper, rng):
    dt = 0.004
    path = map_fields(np.float64, shapes.random_smooth(1, rng, 5, 2).sample(np.arange(500) * dt))
    level = Observation(ORIGIN, ORIGIN, Quat(0.0, 0.0, 0.0, 1.0), ORIGIN)
    asked = feed_forward(situation(paper.body, level), path)
    lift = np.add(to_array(path.acceleration)[:, 0], [0, 0, 9.81])
    length = np.linalg.norm(lift, axis=1, keepdims=True)
    rates = np.cross(lift / length, np.gradient(lift / length, dt, axis=0))
    for ours, differenced in (
        (asked.lift_growth, np.gradient(length, dt, axis=0)),
        (to_array(asked.rates)[:, 0], rates),
        (to_array(asked.angular_acceleration)[:, 0], np.gradient(rates, dt, axis=0)),
    ):
        np.testing.assert_allclose(ours[2:-2], differenced[2:-2], atol=0.002 * np.abs(ours).max())


def test_the_features_ignore_place_and_heading(paper):
    def seen_from(turn, shift):
        rng, world = np.random.default_rng(0), Rotation.from_euler("z", turn)
        vectors = [Vec3(*each) for each in world.apply(rng.normal(size=(7, 3)))]
        attitude = Quat(*(world * Rotation.from_rotvec([0.3, -0.2, 0.5])).as_quat())
        motion = Observation(vectors[0] + shift, vectors[1], attitude, Vec3(1, 2, 3))
        target = Setpoint(vectors[2] + shift, *vectors[3:], yaw=0.4 + turn)
        return to_array(agile_features(situation(paper.body, motion), target, paper.body))

    assert seen_from(2.0, Vec3(5, -3, 8)) == pytest.approx(seen_from(0.0, ORIGIN), abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_the_geometric_expert_flies_any_sane_airframe_without_being_told_the_truth(seed):
    airframe = sane_airframe(np.random.default_rng(seed))
    path = shapes.figure_eight(period=5.5)
    assert settled_rmse(airframe, path, 16, WIDE, expert="geometric") < 0.02


def test_quick_motors_with_little_torque_do_not_circle_the_goal(paper):
    inertia = tuple(2 * moment for moment in paper.inertia)
    airframe = paper.model_copy(update={"motor_time_constant": 0.02, "inertia": inertia})
    assert settled_rmse(airframe, shapes.circle(), 16, WIDE, 256, expert="geometric") < 0.02


def test_the_estimator_finds_mass_inertia_and_motor_lag(paper, rng):
    variation = WIDE.model_copy(update={"inertia": 0.2, "motor_lag": 0.2, "wind": 3})
    options = {"expert": "geometric", "log_features": True, "layout": "agile"}
    flights, truth = varied(paper, shapes.random_corners(64, rng), 8, variation, **options)
    found = dict(zip(LAYOUTS["agile"].names, flights.features[:, -1], strict=True))
    for name, ratio, share_left in (
        ("mass_ratio", truth.body.mass / paper.mass, 0.1),
        ("roll_inertia_ratio", truth.body.inertia.x / paper.inertia[0], 0.5),
        ("lag_ratio", truth.body.motor_time_constant / paper.motor_time_constant, 0.5),
    ):
        assert np.abs(found[name] - ratio).mean() < share_left * np.abs(ratio - 1).mean()


@pytest.mark.parametrize("name", AGILE[1:])
@pytest.mark.parametrize(("period", "most"), [(15, 0.008), (5.5, 0.014), (3.5, 0.025)])
def test_the_crazyflie_policies_hold_the_figure_eight(name, period, most):
    policy, path = load_policy(name), shapes.figure_eight(period=period)
    assert settled_rmse(policy.airframe, path, 15, NEAR, policy=policy) < most


def test_the_agile_policy_beats_the_feed_forward_pid(paper):
    def gain(path, seconds):
        pid = settled_rmse(paper, path, seconds, WIDE, expert="pid_ff")
        return pid / settled_rmse(paper, path, seconds, WIDE, policy=load_policy("agile_paper"))

    assert gain(shapes.circle(2, 3.5), 16) > 25
    assert gain(shapes.star(), 16) > 1.5


@pytest.mark.parametrize("name", AGILE)
def test_a_path_out_of_reach_does_not_overturn_a_policy(name, rng):
    policy = load_policy(name)
    path = shapes.random_smooth(512, rng, 1.5 * brisk_acceleration(policy.airframe), tempo=3.0)
    flights, _ = varied(policy.airframe, path, 5, WIDE, 512, policy=policy)
    assert position_error(flights)[len(flights.time) // 2 :].max() > 1
    assert np.count_nonzero(flights.crash) <= 1


def test_the_onboard_recipe_is_the_agile_one_with_other_features():
    assert load_recipe("onboard").model_copy(update={"features": None}) == load_recipe("agile")


def test_a_misspelt_range_is_named(tmp_path):
    typed = (SHIPPED / "recipes" / "agile.yaml").read_text().replace("motor_lag", "motor_lga")
    (tmp_path / "typed.yaml").write_text(typed)
    with pytest.raises(InputError, match=r"'variation\.motor_lga'\. Did you mean 'motor_lag'"):
        load_recipe(tmp_path / "typed.yaml")


def test_the_robustness_table_has_every_controller_and_counts_crashes(quad_il, tmp_path):
    printed = quad_il("robustness", "--flights", 8, "--out", "run").stdout
    with (tmp_path / "run" / "robustness.csv").open() as file:
        rows = {(row["case"], row["controller"]): row for row in csv.DictReader(file)}
    controllers = ["pid", "pid_ff", "geometric", "agile_paper", "paper"]
    assert list(rows) == [(case.name, name) for case in CASES for name in controllers]
    assert float(rows["usual", "agile_paper"]["rmse_m"]) < float(rows["usual", "pid"]["rmse_m"]) / 9
    assert printed.count("crashed") == sum(int(row["crashes"]) > 0 for row in rows.values())
