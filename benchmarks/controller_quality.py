"""How well the dynamics, the expert and the `fast` recipe do, over five seeds."""

import numpy as np

from common import SEEDS, show
from euler_model import compare
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import tracking_metrics
from quad_il.flight import shapes
from quad_il.flight.airframe import load_airframe
from quad_il.flight.references import Harmonics
from quad_il.flight.starts import perturbed_start
from quad_il.learning.dagger import Dagger
from quad_il.learning.recipe import load_recipe

AIRFRAME = load_airframe("paper")
TREFOIL = Harmonics(  # a knot in three dimensions, flown while yawing
    centre=np.array([[0.0], [0], [3], [0]]),
    amplitudes=np.array([[-1j, -2j, 0], [1, -2, 0], [0, 0, 1j], [1, 0, 0]])[..., None],
    frequencies=0.3 * np.array([1.0, 2, 3]),
)
SHAPES = {
    "square": shapes.square(),
    "circle": shapes.circle(),
    "figure-eight, 15 s": shapes.figure_eight(),
    "figure-eight, 5.5 s": shapes.figure_eight(period=5.5),
    "star": shapes.star(),
    "trefoil": TREFOIL,
}


def train(recipe, seed):
    dagger = Dagger(AIRFRAME, recipe, seed=seed)
    results = [(v.rank, dagger.latest) for _ in range(recipe.rounds) for v in dagger.run_round()]
    return min(results, key=lambda result: result[0])[1]


def score(shape, policy=None):
    return tracking_metrics(fly(AIRFRAME, shape, 50, policy=policy), AIRFRAME)


def crashes(policy, seed, size):
    """Of 1,000 flights of 10 s, half on smooth paths and half on zigzags."""
    rng, total = np.random.default_rng([1000, seed]), 0
    for paths in (shapes.random_smooth(500, rng), shapes.random_corners(500, rng)):
        start = perturbed_start(AIRFRAME.body, paths, 500, rng, size)
        flights = fly(AIRFRAME, paths, 10, policy=policy, count=500, start=start, log_every=500)
        total += np.count_nonzero(flights.crash)
    return total


def main():
    gaps = [compare(AIRFRAME, np.random.default_rng(seed))[0] for seed in SEEDS]
    show("distance from the Euler-angle model after 2 s (mm)", np.multiply(gaps, 1000))
    show("expert RMSE on the square (m)", [score(SHAPES["square"])["settled_rmse_m"]])

    fast = load_recipe("fast")
    cloning = fast.model_copy(update={"beta_decay": 1.0})  # the same data volume and updates
    for name, recipe in {"DAgger": fast, "cloning": cloning}.items():
        policies = [train(recipe, seed) for seed in SEEDS]
        square = [score(SHAPES["square"], policy) for policy in policies]
        show(f"{name}: F on the square", [m["f"] for m in square])
        show(f"{name}: F over a constant hover's", [m["f"] / m["f_constant_hover"] for m in square])
        for label, shape in SHAPES.items():
            expert = score(shape)["settled_rmse_m"]
            ratios = [score(shape, policy)["settled_rmse_m"] / expert for policy in policies]
            show(f"{name}: RMSE over the expert's, {label}", ratios, ".3f")
        for size in (1, 3):
            counts = [crashes(policy, seed, size) for seed, policy in enumerate(policies)]
            show(f"{name}: crashes in 1,000, perturbation x{size}", counts, "d")
    show("expert: crashes in 1,000, perturbation x3", [crashes(None, s, 3) for s in SEEDS], "d")


if __name__ == "__main__":
    main()
