"""The `quad-il` command."""

import gc
import sys

import typer

from quad_il.cli import (
    call,
    classify,
    doctor,
    emulate,
    escort,
    evaluate,
    export,
    fly,
    robustness,
    run,
    sweep,
    train_classifier,
    train_controller,
    train_follower,
)
from quad_il.formats.errors import InputError

app = typer.Typer(
    help="Learn quadrotor controllers by imitation, and fly them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
train = typer.Typer(help="Train a network.", no_args_is_help=True)

app.command()(fly.fly)
app.command()(escort.escort)
app.command()(classify.classify)
app.command()(evaluate.evaluate)
app.command()(run.run)
app.command()(call.call)
app.command()(robustness.robustness)
app.command()(sweep.sweep)
app.command()(export.export)
app.command()(emulate.emulate)
app.command()(doctor.doctor)
app.add_typer(train, name="train")
train.command("controller")(train_controller.train_controller)
train.command("classifier")(train_classifier.train_classifier)
train.command("follower")(train_follower.train_follower)


def main() -> None:
    # torch and numba make millions of lasting objects, and collecting them costs a second or two.
    gc.set_threshold(10_000)
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()
