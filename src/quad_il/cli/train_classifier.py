"""`quad-il train classifier`."""

import time
from typing import Annotated, Any

from typer import Option

from quad_il.cli.common import Json, Out, Seed, conclude, progress_bar


def train_classifier(
    signals: Annotated[
        str,
        Option(
            help="A YAML file of gestures, or the shipped gestures. They are learnt beside the "
            "shipped hover, move and land.",
            show_default="none: learn hover, move and land",
        ),
    ] = "",
    flights: Annotated[
        int | None,
        Option(
            min=10,
            max=40_000,
            help="Simulated leader flights to learn from.",
            show_default="16,000; 6,000 with --signals",
        ),
    ] = None,
    updates: Annotated[
        int | None,
        Option(
            min=1,
            max=1_000_000,
            help="Steps of the optimiser.",
            show_default="16,000; 3,000 with --signals",
        ),
    ] = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train the network that reads the leader's phase, or the one that reads its gestures."""
    from quad_il.escort.classifier import Classifier, load_classifier, save_classifier
    from quad_il.escort.signals import load_vocabulary
    from quad_il.formats.run_folder import add_metrics, create_run_folder

    vocabulary = load_vocabulary(signals) if signals else None
    flights = flights or (6000 if vocabulary else 16_000)
    updates = updates or (3000 if vocabulary else 16_000)
    config = {"signals": signals or None, "flights": flights, "updates": updates, "seed": seed}
    folder = create_run_folder(out, "train_classifier", config)

    from quad_il.learning.classifier_training import ClassifierTraining

    started = time.perf_counter()
    with progress_bar() as progress:
        task = progress.add_task("training", total=updates)
        progress.print(f"flying {flights:,} leaders")
        training = ClassifierTraining(flights, seed, vocabulary)
        for done, accuracy in training.train(updates):
            progress.update(task, completed=done)
            progress.print(f"update {done}/{updates}  held-out accuracy {accuracy:.2%}")
    network = training.calibrated_network()
    classifier = Classifier(network)
    metrics: dict[str, Any] = {"held_out_accuracy": accuracy}
    if vocabulary:
        classifier = Classifier(load_classifier().phases, network, vocabulary)
        metrics |= training.confusions()
    metrics["weights"] = save_classifier(folder, classifier, seed).name
    metrics["training_s"] = time.perf_counter() - started
    conclude(add_metrics(folder, metrics), folder, as_json)
