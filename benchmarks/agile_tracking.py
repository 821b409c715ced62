"""Agile policies against a tuned PID and RAPTOR, in this simulator. Columns are training seeds.

RAPTOR is flown where `foundation-policy` is installed.
"""

import importlib.util
import math
import sys

import numpy as np
from scipy.spatial.transform import Rotation

from agile_policies import trained
from common import SEEDS, show
from pid_search import flying_start, tune_pid
from quad_il.compute.records import from_array, to_array
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import position_error, rms
from quad_il.flight import shapes
from quad_il.flight.references import Harmonics
from quad_il.flight.rotors import Rotors, rotor_wrench
from quad_il.flight.variation import Variation

DRONES = 128
NEAR = Variation(mass=0.1, drag=(0.1, 0.4), noise=(1, 1), delay=(0.01, 0.01))
WIDE = Variation(mass=0.3, drag=(0.1, 0.4), noise=(1, 1), delay=(0, 0.02))


def trefoil(period=7.0):
    """A knot, 4.5 m across and 1 m tall."""
    amplitudes = 0.75 * np.array([[-1j, -2j, 0], [1, -2, 0], [0, 0, 0.67j], [0, 0, 0]])
    centre = np.array([[0.0], [0.0], [3.0], [0.0]])
    return Harmonics(centre, amplitudes[..., None], 2 * math.pi / period * np.arange(1.0, 4.0))


FAST_PATHS = {
    "figure-eight, 4.8 m/s": (shapes.figure_eight(3, 5.5), 22),
    "circle, 3.6 m/s": (shapes.circle(2, 3.5), 21),
    "trefoil, 3.4 m/s": (trefoil(), 28),
}
CORNERS = {"square": (shapes.square(), 20), "star": (shapes.star(), 16)}


def raptor(limit):
    """RAPTOR as a batched expert, with its position and velocity errors clipped to `limit`."""
    from foundation_policy import Raptor

    class Expert:
        def __init__(self):
            self.network, self.action = Raptor(), np.zeros((DRONES, 4))
            self.network.reset()

        def __call__(self, now):
            inputs = [
                np.clip(now.position - now.target_position, -limit, limit),
                Rotation.from_quat(now.attitude).as_matrix().reshape(-1, 9),
                np.clip(now.velocity - now.target_velocity, -2 * limit, 2 * limit),
                now.rates,
                self.action,
            ]
            self.action = np.clip(self.network.evaluate_step(np.hstack(inputs)), -1, 1)
            speeds = now.airframe.rotor_speed_min, now.airframe.rotor_speed_max
            rotors = from_array(Rotors, np.interp(self.action, (-1, 1), speeds))
            return to_array(rotor_wrench(rotors, now.airframe.body))

    return Expert


def trial(airframe, reference, seconds, variation, seed, **pilot):
    """The RMSE in mm, after the first quarter, of the drones that did not crash; and crashes."""
    rng = np.random.default_rng(seed)
    truth = variation.draw(airframe, DRONES, rng)
    start = flying_start(truth.body, reference)
    flights = fly(
        airframe, reference, seconds, count=DRONES, start=start, conditions=truth, rng=rng,
        log_every=4, **pilot,
    )  # fmt: skip
    error = position_error(flights)[flights.time >= seconds / 4][:, flights.crash == 0]
    return 1000 * rms(error), np.count_nonzero(flights.crash)


def report(name, task, pilots):
    errors, crashes = np.transpose(
        [trial(*task, s, **p) for s, p in zip(SEEDS, pilots, strict=True)]
    )
    show(f"  {name} (mm; {crashes.sum():.0f} crashes)", errors, "6.1f")
    return errors


def compare(policies, paths, variation, with_raptor=False):
    airframe = policies[0].airframe
    for name, (reference, seconds) in paths.items():
        print(name)
        task = airframe, reference, seconds, variation
        ours = report("agile", task, [{"policy": policy} for policy in policies])
        report("geometric", task, [{"expert": "geometric"}] * len(SEEDS))
        rivals = {"tuned PID": {"expert": "pid_ff", "gains": tune_pid(*task)}}
        if with_raptor:
            variants = [{"expert": raptor(limit), "rate": 100} for limit in (0.3, 1.0, 100.0)]
            rivals["RAPTOR"] = min(variants, key=lambda pilot: trial(*task, 1000, **pilot)[::-1])
        for rival, pilot in rivals.items():
            show(f"  {rival} / agile", report(rival, task, [pilot] * len(SEEDS)) / ours, "6.2f")


def crazyflie():
    crazyflies = {recipe: trained("crazyflie21plus", recipe) for recipe in ("agile", "onboard")}
    for period in (15, 5.5, 3.5):
        print(f"crazyflie21plus, figure-eight in {period} s")
        for recipe, policies in crazyflies.items():
            task = policies[0].airframe, shapes.figure_eight(period=period), 4 * period, NEAR
            report(recipe, task, [{"policy": policy} for policy in policies])
    print("== crazyflie21plus, corners")
    compare(crazyflies["agile"], CORNERS, NEAR)


def paper():
    policies = trained("paper", "agile")
    has_raptor = importlib.util.find_spec("foundation_policy") is not None
    print("== paper, fast paths" + ("" if has_raptor else " (RAPTOR is not installed)"))
    compare(policies, FAST_PATHS, WIDE, has_raptor)
    print("== paper, corners")
    compare(policies, CORNERS, WIDE)
    print("== paper, corners, with no noise, delay or drag and the right mass")
    compare(policies, CORNERS, Variation())


if __name__ == "__main__":
    parts = {"crazyflie": crazyflie, "paper": paper}
    for name in sys.argv[1:] or parts:
        parts[name]()
