"""Crashes of agile policies, training on random airframes, and what training costs."""

import sys
import tempfile
import time

import numpy as np

from common import QUAD_IL, SEEDS, run_measured, show
from quad_il import api
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import tracking_metrics
from quad_il.flight import shapes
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
    return fly(
        policy.airframe, reference, SECONDS, policy=policy, count=count, start=start,
        conditions=truth, rng=rng, log_every=40,
    )  # fmt: skip


def count_crashes(policy, total, seed):
    """On smooth paths, on zigzags, and on quick paths whose peaks are beyond the thrust."""
    rng, brisk = np.random.default_rng([seed, 99]), brisk_acceleration(policy.airframe)
    most, fifth = 2 * total // 5, total // 5
    paths = [
        (shapes.random_smooth(most, rng, 0.8 * brisk, tempo=1.5), most),
        (shapes.random_corners(most, rng, speed=2.0), most),
        (shapes.random_smooth(fifth, rng, 1.5 * brisk, tempo=3.0), fifth),
    ]
    return sum(np.count_nonzero(fly_randomised(policy, *path, rng).crash) for path in paths)


def count_runaway_crashes(policy, total, seed):
    """On paths that stay beyond the thrust for seconds: drones left behind, and others."""
    rng = np.random.default_rng([seed, 98])
    path = shapes.random_smooth(total, rng, 2 * brisk_acceleration(policy.airframe), tempo=2.0)
    crash = fly_randomised(policy, path, total, rng).crash
    left_behind = np.count_nonzero(crash == Crash.OVER_10_M_FROM_THE_REFERENCE)
    return left_behind, np.count_nonzero(crash) - left_behind


def crashes():
    for airframe, recipe in SHIPPED:
        policies = [api.train(airframe, recipe, seed=seed) for seed in SEEDS]
        counts = [count_crashes(policy, 10_000, policy.seed) for policy in policies]
        show(f"{airframe}, {recipe}: crashes in 10,000", counts, "d")
        behind, lost = np.transpose([count_runaway_crashes(p, 2000, p.seed) for p in policies])
        show("  of 2,000 on runaway paths: left 10 m behind", behind, "d")
        show("  of 2,000 on runaway paths: overturned or hit the ground", lost, "d")


def airframes():
    rng = np.random.default_rng(0)
    print("mass (kg), thrust-to-weight, lag (ms); figure-eight RMSE (mm); crashes in 1,000")
    for index in range(20):
        airframe = sane_airframe(rng)
        policy = api.train(airframe, "agile", seed=index % len(SEEDS))
        eight = fly_randomised(policy, shapes.figure_eight(period=5.5), 64, rng)
        show(
            f"{airframe.mass:6.3f} {airframe.thrust_max / airframe.weight:4.1f} "
            f"{1000 * airframe.motor_time_constant:4.0f}",
            [
                1000 * tracking_metrics(eight, airframe)["settled_rmse_m"],
                count_crashes(policy, 1000, index),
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
