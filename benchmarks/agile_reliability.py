"""Crashes of agile policies, training on random airframes, and what training costs."""

import sys
import tempfile
import time

import numpy as np

from agile_policies import trained
from common import QUAD_IL, SEEDS, run_measured, show
from quad_il import api
from quad_il.compute.records import to_array
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import tracking_metrics
from quad_il.flight import shapes
from quad_il.flight.airframe import GRAVITY
from quad_il.flight.crashes import Crash
from quad_il.flight.starts import perturbed_start
from quad_il.flight.variation import Variation
from quad_il.learning.syllabus import brisk_acceleration

from airframes import sane_airframe  # isort: skip (common puts it on the path)

SECONDS = 10.0
SHIPPED = [("paper", "agile"), ("crazyflie21plus", "agile"), ("crazyflie21plus", "onboard")]
EVERYTHING = Variation(
    mass=0.3, inertia=0.2, motor_lag=0.2, trim=0.05, wind=3,
    drag=(0.1, 0.4), noise=(1, 1), delay=(0, 0.02),
)  # fmt: skip


def fly_randomised(policy, reference, count, rng):
    truth = EVERYTHING.draw(policy.airframe, count, rng)
    start = perturbed_start(truth.body, reference, count, rng)
    flights = fly(
        policy.airframe, reference, SECONDS, policy=policy, count=count, start=start,
        conditions=truth, rng=rng, log_every=40,
    )  # fmt: skip
    return flights, truth


def is_out_of_reach(airframe, reference, truth):
    """For each drone: its path takes more thrust than it has, for over a quarter of the time."""
    path = reference.sample(np.arange(0, SECONDS, 0.1))
    lift = to_array(path.acceleration + (path.velocity - truth.wind) * truth.body.drag)
    thrust = truth.body.mass * np.linalg.norm(lift - [0, 0, -GRAVITY], axis=-1)
    return (thrust > airframe.thrust_max).mean(axis=0) > 0.25


def trial(policy, total, seed):
    """On smooth paths, zigzags and quick paths: each flight's `Crash`, and `is_out_of_reach`."""
    rng, brisk = np.random.default_rng([seed, 99]), brisk_acceleration(policy.airframe)
    most, fifth = 2 * total // 5, total // 5
    paths = [
        (shapes.random_smooth(most, rng, 0.8 * brisk, tempo=1.5), most),
        (shapes.random_corners(most, rng, speed=2.0), most),
        (shapes.random_smooth(fifth, rng, 1.5 * brisk, tempo=3.0), fifth),
    ]
    results = []
    for path, count in paths:
        flights, truth = fly_randomised(policy, path, count, rng)
        results.append((flights.crash, is_out_of_reach(policy.airframe, path, truth)))
    return np.concatenate(results, axis=1)


def crashes():
    for airframe, recipe in SHIPPED:
        trials = [trial(policy, 10_000, policy.seed) for policy in trained(airframe, recipe)]
        crash, beyond = np.stack(trials, axis=1)
        show(f"{airframe}, {recipe}: crashes in 10,000", (crash > 0).sum(axis=1), "d")
        for kind in np.unique(crash[crash > 0]):
            show(f"  {Crash(kind)!s}", (crash == kind).sum(axis=1), "d")
        show("  on paths within reach", ((crash > 0) & (beyond == 0)).sum(axis=1), "d")
        show("  paths out of reach", beyond.sum(axis=1), "d")


def airframes():
    rng = np.random.default_rng(0)
    print("mass (kg), thrust-to-weight, lag (ms); figure-eight RMSE (mm); crashes in 1,000")
    for index in range(20):
        airframe = sane_airframe(rng)
        policy = api.train(airframe, "agile", seed=index % len(SEEDS))
        eight, _ = fly_randomised(policy, shapes.figure_eight(period=5.5), 64, rng)
        show(
            f"{airframe.mass:6.3f} {airframe.thrust_max / airframe.weight:4.1f} "
            f"{1000 * airframe.motor_time_constant:4.0f}",
            [
                1000 * tracking_metrics(eight, airframe)["settled_rmse_m"],
                np.count_nonzero(trial(policy, 1000, index)[0]),
            ],
        )


def training_time():
    def alone(recipe, seed):
        start = time.process_time()
        api.train("paper", recipe, seed=seed)
        return time.process_time() - start

    alone("fast", 0)  # imports torch and loads the kernels
    with tempfile.TemporaryDirectory() as folder:

        def whole(recipe, seed):
            words = ["train", "controller", "--recipe", recipe, "--seed", str(seed)]
            return run_measured([*QUAD_IL, *words], cwd=folder)[0]

        for name, measure in (("whole command", whole), ("training alone, CPU", alone)):
            fast, agile = np.transpose([(measure("fast", s), measure("agile", s)) for s in SEEDS])
            show(f"{name}: agile (s)", agile)
            show(f"{name}: agile / fast", agile / fast)


if __name__ == "__main__":
    parts = {"crashes": crashes, "airframes": airframes, "time": training_time}
    for name in sys.argv[1:] or parts:
        parts[name]()
