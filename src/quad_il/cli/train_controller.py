"""`quad-il train controller`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from quad_il.cli.common import Device, Json, Out, check_resumes_in_place, conclude, progress_bar
from quad_il.formats.errors import InputError

if TYPE_CHECKING:
    from quad_il.learning.recipe import TrainingConfig
    from quad_il.learning.training_run import TrainingRun


def train_controller(
    recipe: Annotated[
        str | None, Option(help="fast, paper, agile, onboard, or a YAML file.", show_default="fast")
    ] = None,
    airframe: Annotated[
        str | None, Option(help="A shipped airframe or a YAML file.", show_default="paper")
    ] = None,
    expert: Annotated[
        str | None,
        Option(
            help="pid, pid_ff, geometric, or your own as module:callable or file.py:callable.",
            show_default="the recipe's",
        ),
    ] = None,
    rounds: Annotated[
        int | None,
        Option(min=1, help="Stop after this round; --resume goes on.", show_default="the recipe's"),
    ] = None,
    resume: Annotated[
        Path | None, Option(help="The folder of an unfinished run, to go on with.")
    ] = None,
    device: Device = "cpu",
    out: Out = None,
    seed: Annotated[
        int | None, Option(help="The same seed gives the same policy.", show_default="0")
    ] = None,
    as_json: Json = False,
) -> None:
    """Learn a controller from an expert with DAgger."""
    config = _configure(recipe, airframe, expert, seed, resume)
    check_resumes_in_place(resume, out)
    if rounds and rounds > config.recipe.rounds:
        raise InputError(
            f"--rounds is {rounds}, and the recipe has {config.recipe.rounds}. "
            "For more, raise 'rounds' in a copy of the recipe."
        )

    from quad_il.control.experts import load_expert

    teacher = load_expert(config.expert or config.recipe.expert)

    from quad_il.evaluation.tracking_report import save_flight
    from quad_il.formats.run_folder import create_run_folder
    from quad_il.learning.dagger import Dagger
    from quad_il.learning.training_run import TrainingRun

    dagger = Dagger(config.airframe, config.recipe, expert=teacher, seed=config.seed, device=device)
    dagger.check_expert()
    folder = resume or create_run_folder(out, config.run, config.model_dump(mode="json"))
    run = TrainingRun(dagger, folder.resolve())
    try:
        run.resume()
        _train(run, rounds or config.recipe.rounds)
        metrics = save_flight(run.folder, run.finish(), config.airframe)
    except KeyboardInterrupt:
        kept = f"The best policy so far is {run.policy_path}." if run.best else "No policy yet."
        print(f"Interrupted. {kept} To go on, add --resume {run.folder}", file=sys.stderr)
        raise Exit(130) from None
    conclude(metrics, run.folder, as_json)


def _configure(
    recipe: str | None,
    airframe: str | None,
    expert: str | None,
    seed: int | None,
    resume: Path | None,
) -> "TrainingConfig":
    from quad_il.control.experts import BUILT_IN
    from quad_il.flight.airframe import load_airframe
    from quad_il.formats.run_folder import CONFIG
    from quad_il.formats.settings import parse, read_settings
    from quad_il.learning.recipe import TrainingConfig, load_recipe

    given = {
        "recipe": load_recipe(recipe or "fast"),
        "airframe": load_airframe(airframe or "paper"),
        "expert": expert,
        "seed": seed or 0,
    }
    if resume is None:
        return parse(TrainingConfig, given, "options")
    config = read_settings(TrainingConfig, resume / CONFIG)
    options = {"recipe": recipe, "airframe": airframe, "expert": expert, "seed": seed}
    for key, option in options.items():
        if option is not None and given[key] != getattr(config, key):
            raise InputError(f"{resume} was started with another {key}. Leave --{key} out.")
    if config.expert and config.expert.lower() not in BUILT_IN and expert is None:
        # A run folder may be someone else's, so nothing in it decides what code is imported.
        raise InputError(
            f"{resume} learns from your own expert. Name it again: --expert {config.expert}"
        )
    return config


def _train(run: "TrainingRun", rounds: int) -> None:
    recipe = run.dagger.recipe
    with progress_bar() as progress:
        bar = progress.add_task("DAgger", total=rounds * recipe.epochs, completed=len(run.history))
        while run.dagger.rounds_done < rounds:
            for validation in run.run_round():
                progress.print(validation.describe(recipe))
                progress.advance(bar)
