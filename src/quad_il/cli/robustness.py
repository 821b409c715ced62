"""`quad-il robustness`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from quad_il.cli.common import Json, Out, Seed, conclude, progress_bar

if TYPE_CHECKING:
    from quad_il.control.policy import Policy
    from quad_il.flight.airframe import Airframe


def robustness(
    policies: Annotated[
        list[str] | None,
        Argument(help="Policies to compare.", show_default="those shipped for the airframe"),
    ] = None,
    airframe: Annotated[
        str,
        Option(help="A shipped airframe or a YAML file.", show_default="the policies', else paper"),
    ] = "",
    flights: Annotated[int, Option(min=1, max=10_000, help="Flights for each cell.")] = 64,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Compare the experts and policies across speed, mass, wind, noise and delay."""
    from quad_il.evaluation.robustness import CASES, as_markdown, score
    from quad_il.evaluation.summary import csv_table
    from quad_il.formats.run_folder import add_metrics, create_run_folder

    vehicle, controllers = _contestants(policies or [], airframe)
    config = {"controllers": list(controllers), "flights": flights, "seed": seed}
    folder = create_run_folder(
        out, "robustness", config | {"airframe": vehicle.model_dump(mode="json")}
    )
    with progress_bar() as progress:
        scores = [
            score(vehicle, case, name, controller, flights, seed)
            for case in progress.track(CASES, description="Flying")
            for name, controller in controllers.items()
        ]
    table, rows = as_markdown(scores), [each._asdict() for each in scores]
    (folder / "robustness.csv").write_bytes(csv_table(rows))
    (folder / "robustness.md").write_text(f"{table}\n", encoding="utf-8")
    if not as_json:
        print(f"{table}\n")
    results = {"flights_per_cell": flights, "scores": rows}
    conclude(add_metrics(folder, results), folder, as_json)


def _contestants(names: list[str], airframe: str) -> tuple["Airframe", dict[str, "str | Policy"]]:
    from quad_il.control.experts import BUILT_IN
    from quad_il.control.policy import load_policy
    from quad_il.flight.airframe import load_airframe
    from quad_il.formats.settings import shipped_names

    policies = {name: load_policy(name) for name in names if name.lower() not in BUILT_IN}
    if policies and not airframe:
        vehicle = next(iter(policies.values())).airframe
    else:
        vehicle = load_airframe(airframe or "paper")
    for policy in policies.values():
        policy.check_fits(vehicle, policy.rate)
    if not names:
        shipped = {name: load_policy(name) for name in shipped_names("policies")}
        policies = {name: policy for name, policy in shipped.items() if policy.airframe == vehicle}
    return vehicle, {**{name: name for name in BUILT_IN}, **policies}
