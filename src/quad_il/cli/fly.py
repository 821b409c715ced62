"""`quad-il fly`."""

from typing import Annotated

from typer import Context, Option

from quad_il.cli.common import Animate, Json, Out, Seed, animate_folder, conclude


def fly(
    context: Context,
    controller: Annotated[
        str,
        Option(
            help="pid, pid_ff, geometric, a policy file, or a shipped policy: paper, agile_paper, "
            "agile_crazyflie21plus, onboard_crazyflie21plus."
        ),
    ] = "pid",
    reference: Annotated[
        str, Option(help="square, circle, figure8, star, random, or a CSV file with t,x,y,z[,yaw].")
    ] = "square",
    airframe: Annotated[
        str,
        Option(
            help="paper, crazyflie21, crazyflie21plus, crazyflie21_brushless, or a YAML file.",
            show_default="the policy's, else paper",
        ),
    ] = "",
    duration: Annotated[
        float | None, Option(help="Seconds.", show_default="the reference's")
    ] = None,
    rate: Annotated[
        float | None, Option(help="Control rate in Hz.", show_default="the policy's, else 200")
    ] = None,
    mass_factor: Annotated[float, Option(help="The true mass over the airframe's.")] = 1.0,
    drag: Annotated[float, Option(help="m/s² per m/s, added to the airframe's.")] = 0.0,
    wind: Annotated[float, Option(help="m/s along world x. It acts through drag.")] = 0.0,
    noise: Annotated[
        float, Option(help="Sensor noise; 1 is 2 mm, 0.01 m/s, 0.2°, 0.01 rad/s.")
    ] = 0.0,
    delay: Annotated[float, Option(help="The age of the sensed state, in seconds.")] = 0.0,
    animate: Animate = False,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fly an expert or a policy along a reference."""
    import numpy as np

    from quad_il.control import rollout
    from quad_il.control.flight_plan import FlightRequest, plan_flight
    from quad_il.evaluation.tracking_figures import EXPERT, NETWORK, draw_flights
    from quad_il.evaluation.tracking_report import save_flight
    from quad_il.formats.run_folder import create_run_folder
    from quad_il.formats.settings import parse

    request = parse(
        FlightRequest, {key: context.params[key] for key in FlightRequest.model_fields}, "options"
    )
    plan = plan_flight(request)
    folder = create_run_folder(out, "fly", request.model_dump() | plan.resolved())
    flight = rollout.fly(
        plan.airframe,
        plan.reference,
        plan.duration,
        expert=plan.expert,
        policy=plan.policy,
        conditions=request,
        rate=plan.rate,
        rng=np.random.default_rng(seed),
    ).drone(0)
    metrics = save_flight(folder, flight, plan.airframe)
    draw_flights(folder / "flight.png", {NETWORK if plan.policy else EXPERT: flight})
    if animate:
        animate_folder(folder)
    conclude(metrics, folder, as_json)
