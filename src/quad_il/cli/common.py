"""The options and the ending that commands share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from quad_il.evaluation.summary import failed, summary
from quad_il.formats.errors import InputError

if TYPE_CHECKING:
    from rich.progress import Progress

Out = Annotated[
    Path | None,
    typer.Option(help="A new or empty folder for the results.", show_default="a new one in runs/"),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the results as one JSON object.")]
Animate = Annotated[bool, typer.Option("--animate", help="Also write flight.gif.")]
Device = Annotated[str, typer.Option(help="Where torch trains, such as cpu or cuda.")]


def conclude(metrics: Mapping[str, Any], folder: Path, as_json: bool, status: int = 0) -> NoReturn:
    """Print a run's results, and exit with 1 if it crashed or was aborted."""
    from quad_il.formats.run_folder import to_json

    print(to_json({**metrics, "folder": str(folder)}) if as_json else summary(metrics, folder))
    raise typer.Exit(status or int(failed(metrics)))


def check_resumes_in_place(resume: Path | None, out: Path | None) -> None:
    if resume and out and out.resolve() != resume.resolve():
        raise InputError("--resume goes on in the folder that it names. Leave --out out.")


def require_ros() -> None:
    if find_spec("rclpy") is None:
        raise InputError("ROS 2 was not found. Source its setup file, or run: pip install '.[ros]'")


def animate_folder(folder: Path) -> None:
    """Write flight.gif from the logs of a run."""
    from quad_il.evaluation.assessment import assess
    from quad_il.evaluation.log_figures import animate_run
    from quad_il.evaluation.sources import read_log

    animate_run(folder, assess(folder.name, read_log(folder, {}, {})))


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar on stderr where that is a terminal. Lines given to its `print` show anywhere."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        yield progress
