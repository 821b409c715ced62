from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import torch

from quad_il import api
from quad_il.api import InputError
from quad_il.compute.records import to_array
from quad_il.control.controllers import ExpertController
from quad_il.control.experts import BUILT_IN, ExpertName
from quad_il.control.rollout import fly
from quad_il.flight import shapes
from quad_il.flight.starts import perturbed_start

EXAMPLE = f"{Path(__file__).parents[1] / 'examples' / 'my_expert.py'}:cascade"


def test_the_example_expert_is_learnt(quad_il):
    words = ["--expert", EXAMPLE, "--airframe", "crazyflie21plus", "--out", "run"]
    metrics = quad_il("train", "controller", *words, "--json")
    assert metrics["settled_rmse_m"] == pytest.approx(metrics["expert_settled_rmse_m"], rel=0.1)
    assert metrics["f"] < metrics["f_constant_hover"] / 2
    # The folder never decides what is imported.
    assert "Name it again" in quad_il("train", "controller", "--resume", "run", status=2).stderr


def test_settings_offer_every_built_in_expert():
    assert set(get_args(ExpertName)) == set(BUILT_IN)


def test_a_class_is_made_anew_for_each_batch_and_sees_every_step(paper, rng):
    steps = []

    class Stateful:
        def __init__(self):
            self.pid = ExpertController(paper, count=70)
            steps.append([])

        def __call__(self, now):
            steps[-1].append(now.step)
            return to_array(self.pid.command(*now.records()))

    path = shapes.random_smooth(70, rng)
    options = {"count": 70, "start": perturbed_start(paper.body, path, 70, rng)}
    built_in = to_array(fly(paper, path, 0.5, **options).samples)
    for _ in range(2):
        theirs = to_array(fly(paper, path, 0.5, expert=Stateful, **options).samples)
        np.testing.assert_allclose(theirs, built_in, atol=1e-4)
    assert steps == [list(range(100))] * 2


@pytest.mark.parametrize(
    ("expert", "message"),
    [
        (lambda now: np.tile([30, 1, 0, 0], (64, 1)), "cannot fly this airframe: it crashed in 64"),
        (lambda now: None, "returned None for 64 drones"),
        (lambda now: np.zeros((4, 64)), r"returned shape \(4, 64\)"),
        (lambda now: np.full((64, 4), np.nan), "NaN or an infinity, 0 s into"),
        (lambda now: now.speed, r"AttributeError at .*test_own_expert.py, line \d+"),
        (lambda now: torch.zeros(64, 4, requires_grad=True), "a Tensor that is no array.*detach"),
        (lambda: 0, "It is called with one Moment"),
        ("no_such_module:fly", "cannot be imported: ModuleNotFoundError"),
        ("math:pi", "no function or class 'pi'"),
        ("mellinger", "Choose one of pid"),
    ],
)
def test_training_stops_with_the_reason(expert, message):
    with pytest.raises(InputError, match=message):
        api.train(expert=expert)
