"""`quad-il run`."""

from typing import Annotated

from typer import Argument, Exit, Option

from quad_il.cli.common import Animate, Json, Out, animate_folder, conclude, require_ros
from quad_il.formats.errors import InputError


def run(
    graph: Annotated[
        str, Argument(help="sim_dagger, sim_track, escort_sim, escort_real or replay.")
    ],
    arguments: Annotated[
        list[str] | None, Argument(help="Launch arguments, as name:=value.")
    ] = None,
    show_args: Annotated[
        bool, Option("--show-args", "-s", help="List the graph's arguments.")
    ] = False,
    animate: Animate = False,
    out: Out = None,
    seed: Annotated[int | None, Option(help="The same as seed:=N.")] = None,
    as_json: Json = False,
) -> None:
    """Run the nodes of a launch file in one process, on real ROS 2."""
    from quad_il.formats.run_folder import read_metrics
    from quad_il.ros.graphs import GRAPHS

    chosen = GRAPHS.get(graph.removesuffix(".launch.py"))
    if chosen is None:
        raise InputError(f"there is no graph '{graph}'. Choose one of {', '.join(GRAPHS)}.")
    if show_args:
        print(chosen.description)
        for name, default, description in chosen.declared_arguments():
            print(f"  {name + ':=' + default:<24} {description}")
        return

    given = {
        name: str(value) for name, value in (("out", out), ("seed", seed)) if value is not None
    }
    for word in arguments or []:
        name, separator, value = word.partition(":=")
        if not separator:
            raise InputError(f"'{word}' is not an argument. Write it as name:=value.")
        given[name] = value
    require_ros()

    from quad_il.ros.process import run_together

    folder, nodes = chosen.prepare(given)
    status = run_together(nodes)
    if status == 2:  # a node has named the cause
        raise Exit(status)
    if animate and any((folder / name).exists() for name in ("quad.csv", "leader.csv")):
        animate_folder(folder)
    conclude(read_metrics(folder), folder, as_json, status)
