"""Train a policy, and fly it in any simulator. Only `train` imports torch.

    pilot = Pilot(load_policy("agile_paper"))
    command = pilot.step(position, velocity, attitude, rates, target_position=goal)

Units are SI. World z is up, body x is forward and y left, and quaternions are x, y, z, w.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

from quad_il.control.experts import Expert, Moment, load_expert
from quad_il.control.pilot import Command, Pilot
from quad_il.control.policy import Policy, load_policy
from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.flight.simulator import Motion, Simulator
from quad_il.formats.errors import InputError
from quad_il.formats.settings import parse
from quad_il.learning.recipe import Recipe, TrainingConfig, load_recipe

__all__ = [
    "Airframe",
    "Command",
    "InputError",
    "Moment",
    "Motion",
    "Pilot",
    "Policy",
    "Simulator",
    "load_airframe",
    "load_policy",
    "load_recipe",
    "train",
]


def train(
    airframe: str | Path | Airframe = "paper",
    recipe: str | Path | Recipe = "agile",
    *,
    expert: Expert | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Policy:
    """The policy that `quad-il train controller` would write. Keep it with its `save`."""
    from quad_il.learning.dagger import Dagger
    from quad_il.learning.training_run import TrainingRun

    given = {
        "airframe": airframe if isinstance(airframe, Airframe) else load_airframe(airframe),
        "recipe": recipe if isinstance(recipe, Recipe) else load_recipe(recipe),
        "seed": seed,
    }
    config = parse(TrainingConfig, given, "train")
    expert = load_expert(expert) if isinstance(expert, str) else expert
    dagger = Dagger(config.airframe, config.recipe, expert=expert, seed=seed, device=device)
    dagger.check_expert()
    with tempfile.TemporaryDirectory() as folder:
        run = TrainingRun(dagger, Path(folder))
        for _ in range(config.recipe.rounds):
            list(run.run_round())
        return replace(load_policy(run.policy_path), name="the trained policy")
