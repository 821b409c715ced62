"""`quad-il train classifier`."""

import time
from typing import Annotated

from typer import Option

from quad_il.cli.common import Json, Out, Seed, conclude, progress_bar


def train_classifier(
    flights: Annotated[
        int, Option(min=10, max=40_000, help="Simulated leader flights to learn from.")
    ] = 10_000,
    updates: Annotated[int, Option(min=1, max=1_000_000, help="Steps of the optimiser.")] = 8000,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train the network that reads the leader's phase."""
    from quad_il.escort.classifier import ClassifierDescription
    from quad_il.escort.networks import save_network
    from quad_il.formats.run_folder import add_metrics, create_run_folder

    config = {"flights": flights, "updates": updates, "seed": seed}
    folder = create_run_folder(out, "train_classifier", config)

    from quad_il.learning.classifier_training import ClassifierTraining

    started = time.perf_counter()
    with progress_bar() as progress:
        task = progress.add_task("training", total=updates)
        progress.print(f"flying {flights:,} leaders")
        training = ClassifierTraining(flights, seed)
        for done, accuracy in training.train(updates):
            progress.update(task, completed=done)
            progress.print(f"update {done}/{updates}  held-out accuracy {accuracy:.2%}")
    path = save_network(folder, training.calibrated_network(), ClassifierDescription(seed=seed))
    metrics = {
        "weights": path.name,
        "held_out_accuracy": accuracy,
        "training_s": time.perf_counter() - started,
    }
    conclude(add_metrics(folder, metrics), folder, as_json)
