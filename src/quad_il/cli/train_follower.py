"""`quad-il train follower`."""

import time
from typing import Annotated

from typer import Option

from quad_il.cli.common import Json, Out, Seed, conclude, progress_bar


def train_follower(
    iterations: Annotated[
        int, Option(min=1, max=100_000, help="Rounds of flying a batch and learning from it.")
    ] = 300,
    followers: Annotated[
        int, Option(min=1, max=8, help="A team shares one policy, and has a central critic.")
    ] = 1,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train the two-headed policy, which flies the follower and reads the phase, with PPO."""
    from quad_il.escort.networks import save_network
    from quad_il.formats.run_folder import add_metrics, create_run_folder

    config = {"iterations": iterations, "followers": followers, "seed": seed}
    folder = create_run_folder(out, "train_follower", config)

    from quad_il.learning.ppo import Ppo

    started, history = time.perf_counter(), []
    with progress_bar() as progress:
        ppo = Ppo(seed, followers=followers)
        for report in progress.track(ppo.train(iterations), total=iterations, description="PPO"):
            history.append(report._asdict())
            if report.iteration % 10 == 0 or report.iteration == iterations:
                # Saved as it goes, so that an interruption leaves a policy.
                path = save_network(folder, ppo.network, ppo.description)
                progress.print(
                    f"iteration {report.iteration}/{iterations}  steps {report.steps:,}  "
                    f"return {report.mean_return:.1f}"
                )
    metrics = {
        "weights": path.name,
        "steps": report.steps,
        "mean_return": report.mean_return,
        "training_s": time.perf_counter() - started,
        "history": history,
    }
    conclude(add_metrics(folder, metrics), folder, as_json)
