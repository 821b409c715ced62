"""`quad-il evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quad_il.cli.common import Animate, Json, Out, Seed
from quad_il.evaluation.summary import summary


def evaluate(
    logs: Annotated[
        list[Path],
        Argument(help="Run folders, bags, CSV files or TUM text. Several are compared."),
    ],
    topic: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=TOPIC",
            help="A drone's topic, such as cf1=/cf1/pose or cf1=/tf:FRAME; its reference as "
            "NAME.reference=TOPIC. May be repeated.",
            show_default="the usual names",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=LABEL",
            help="A column of a CSV file, such as x=east or 't=clock (ms)'. May be repeated.",
            show_default="the usual names",
        ),
    ] = None,
    animate: Animate = False,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score recorded flights, and write metrics, figures and report.html."""
    from quad_il.evaluation.sources import parse_mapping, read_logs

    topics, columns = parse_mapping("--topic", topic or []), parse_mapping("--column", column or [])
    read = list(read_logs(logs, topics, columns))

    from quad_il.evaluation.assessment import assess
    from quad_il.evaluation.report import write_report
    from quad_il.formats.run_folder import create_run_folder, to_json

    runs = [assess(name, log) for name, log in read]
    config = {"logs": list(map(str, logs)), "topics": topics, "columns": columns}
    folder = create_run_folder(out, "evaluate", config)
    metrics = write_report(folder, runs, animate)
    for run in runs:
        for note in run.log.notes:
            print(f"note: {run.name}: {note}", file=sys.stderr)
    if as_json:
        print(to_json({**metrics, "folder": str(folder)}))
        return
    for run in runs:
        drones = run.metrics["drones"]
        alone = next(iter(drones.values())) if len(drones) == 1 else {"drone_count": len(drones)}
        print(summary({"run": run.name} | alone | run.metrics, folder), end="\n\n")
    print(f"Open {folder / 'report.html'}")
