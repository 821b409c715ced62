"""`quad-il call`."""

from enum import Enum
from typing import Annotated

from typer import Argument, Exit, Option

from quad_il.cli.common import require_ros


class Service(str, Enum):
    START = "start"
    LAND = "land"
    EMERGENCY = "emergency"


def call(
    service: Annotated[Service, Argument(help="emergency cuts the motors, and the drones fall.")],
    on_enter: Annotated[
        bool, Option("--on-enter", help="Connect now, and call the moment that Enter is pressed.")
    ] = False,
) -> None:
    """Start, land or stop a running escort."""
    require_ros()
    from quad_il.ros.remote import connected

    with connected(service.value) as trigger:
        if on_enter:
            input(f"Connected. Press Enter for '{service.value}', or Ctrl-C to leave. ")
        reply = trigger()
    print(reply.message)
    raise Exit(0 if reply.success else 1)
