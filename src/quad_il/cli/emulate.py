"""`quad-il emulate`."""

import signal
import sys
from typing import Annotated

from typer import Option

from quad_il.cli.common import Json, Out, Seed, conclude
from quad_il.formats.errors import InputError

MAX_DURATION = 4 * 3600.0  # s; each drone's true flight takes 19 MB of memory an hour
MAX_LINGER = 60.0  # s


def emulate(
    fleet: Annotated[str, Option(help="A crazyflies.yaml with udp://127.0.0.1:PORT robots.")],
    deck: Annotated[str, Option(help="flow, lighthouse, mocap or none.")] = "flow",
    brushless: Annotated[
        bool, Option("--brushless", help="Crazyflie 2.1 Brushless, which must be armed.")
    ] = False,
    drift: Annotated[float, Option(help="Multiplies the Flow deck's drift.")] = 1.0,
    fault: Annotated[
        list[str] | None,
        Option(
            help="DRONE:KIND[=VALUE][,at=S][,airborne=S][,duration=S][,bearing=RAD], once for each "
            "fault. DRONE can be all. The kinds are loss, delay, silence, frozen, jump, "
            "low_battery, ignore_takeoff, locked, old_firmware, dark_floor, wind and tumble."
        ),
    ] = None,
    duration: Annotated[float, Option(help="Seconds, unless Ctrl-C comes first.")] = 3600.0,
    linger: Annotated[
        float, Option(help="Seconds for which a flight may go on after Ctrl-C or SIGTERM.")
    ] = 8.0,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run software Crazyflies for cflib or Crazyswarm2 to fly."""
    from quad_il.formats.fleet import load_fleet
    from quad_il.formats.run_folder import create_run_folder
    from quad_il.formats.settings import parse
    from quad_il.hardware.emulator.crazyflie import Build
    from quad_il.hardware.emulator.faults import parse_fault
    from quad_il.hardware.emulator.room import Room
    from quad_il.hardware.emulator.server import Server, software_robots

    if not 0 < duration <= MAX_DURATION:
        raise InputError(f"--duration is {duration:g}. Give over 0 and up to {MAX_DURATION:g} s.")
    if not 0 <= linger <= MAX_LINGER:
        raise InputError(f"--linger is {linger:g}. Give 0 to {MAX_LINGER:g} s.")
    build = parse(Build, {"deck": deck.lower(), "brushless": brushless, "drift": drift}, "options")
    faults = [parse_fault(text) for text in fault or []]
    robots = software_robots(load_fleet(fleet))
    room = Room.of(robots, build, seed)
    for name, planned in faults:
        room.inject(name, planned)

    with Server(room, robots, linger=linger) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: server.stop())
        config = {
            "drones": {robot.name: {"uri": robot.uri, "mark": robot.mark} for robot in robots},
            **build.model_dump(mode="json"),
            "faults": [{"drone": name, **planned.model_dump()} for name, planned in faults],
            "duration": duration,
            "linger": linger,
            "seed": seed,
        }
        folder = create_run_folder(out, "emulate", config)
        for robot in robots:
            print(f"{robot.name} is listening on {robot.uri}", file=sys.stderr, flush=True)
        server.serve(duration)
    conclude(room.save(folder), folder, as_json)
