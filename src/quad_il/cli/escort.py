"""`quad-il escort`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from quad_il.cli.common import Json, Out, Seed, conclude, progress_bar


def escort(
    follower: Annotated[str, Option(help="fsm, ppo, or a trained follower's file.")] = "fsm",
    followers: Annotated[int | None, Option(help="How many, up to 8.", show_default="1")] = None,
    leader: Annotated[
        str,
        Option(
            help="thesis, tour, gestures, random, a YAML script, or a CSV file with t,x,y,z.",
            show_default="random with --tier, else thesis",
        ),
    ] = "",
    tier: Annotated[
        str,
        Option(
            help="thesis, realistic or hard: the sensing, the wind and the random leaders.",
            show_default="realistic",
        ),
    ] = "",
    episodes: Annotated[int, Option(min=1, max=20_000, help="Flights to fly and score.")] = 1,
    classifier: Annotated[
        str,
        Option(
            help="What reads the phase for the fsm: default, gestures, a classifier's file, or a "
            "policy's phase head as ppo or ppo:FILE.",
            show_default="gestures for a script that signals, else default",
        ),
    ] = "",
    settings: Annotated[
        Path | None, Option(help="A YAML file of spacing, formation, limits and geofence.")
    ] = None,
    drop_out: Annotated[
        list[str] | None,
        Option(help="A follower that lands early, as in follower2@12 (s). May be repeated."),
    ] = None,
    animate: Annotated[
        bool, Option("--animate", help="Also write the first flight as escort.gif.")
    ] = False,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fly a leader, and followers that read its motion."""
    import numpy as np

    from quad_il.escort.mission import plan_mission
    from quad_il.escort.simulation import fly_escorts
    from quad_il.evaluation.escort_figures import draw_escort
    from quad_il.evaluation.escort_report import save_escort
    from quad_il.formats.run_folder import create_run_folder

    rng = np.random.default_rng(seed)
    mission = plan_mission(
        rng,
        follower=follower,
        classifier=classifier,
        leader=leader,
        tier=tier,
        settings_file=settings,
        episodes=episodes,
        followers=followers,
        drop_outs=drop_out or (),
    )
    config = {"follower": follower, "classifier": classifier or None, "episodes": episodes}
    chosen = config | {"drop_outs": drop_out, "seed": seed}
    folder = create_run_folder(out, "escort", chosen | mission.resolved())
    logs = fly_escorts(mission.plans, mission.crew, mission.tier, mission.settings, rng)
    with progress_bar() as progress:
        flown = progress.track(logs, total=episodes, description="flying")
        metrics, first_few = save_escort(folder, flown, mission.settings, mission.crew.policy_flies)
    draw_escort(folder, first_few)
    if animate:
        from quad_il.evaluation.escort_animation import animate_escort

        animate_escort(folder / "escort.gif", first_few[0])
    conclude(metrics, folder, as_json)
