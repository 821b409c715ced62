import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from quad_il.flight.geometry import Vec3
from quad_il.formats.fleet import load_fleet
from quad_il.formats.settings import write_yaml
from quad_il.hardware.emulator.server import on_free_ports
from software_drones import until


@pytest.fixture
def fleet(tmp_path):
    fleet = on_free_ports(load_fleet())
    write_yaml(tmp_path / "fleet.yaml", fleet.raw)
    return fleet


def test_a_flight_outlives_ctrl_c_and_is_logged(fleet, tmp_path):
    pytest.importorskip("cflib")
    from quad_il.hardware.cflib_link import CflibLink

    words = "-m quad_il emulate --fleet fleet.yaml --out run --json --linger 60 --deck lighthouse"
    with subprocess.Popen(
        [sys.executable, *words.split()], cwd=tmp_path, stdout=subprocess.PIPE
    ) as emulator:
        try:
            link = CflibLink("follower", fleet.robots["follower"].uri, patience=60)
            until(lambda: link.telemetry)
            until(
                lambda: link.telemetry.position.z > 0.1, lambda: link.set_velocity(Vec3(0, 0, 0.3))
            )
            emulator.send_signal(signal.SIGINT)
            emulator.send_signal(signal.SIGTERM)
            link.close()
            metrics = json.loads(emulator.communicate(timeout=120)[0])
        finally:
            emulator.kill()
    assert emulator.returncode == 0
    assert not any(metrics[key] for key in ("airborne", "locked", "crashed"))
    assert metrics["least_separation_m"] == pytest.approx(1.2, abs=0.05)
    assert not metrics["drones"]["leader"]["motors_ran"]

    log = np.genfromtxt(tmp_path / "run" / "follower.csv", delimiter=",", names=True)
    assert ",".join(log.dtype.names) == "t,x,y,z,vx,vy,vz,qx,qy,qz,qw,wx,wy,wz"
    last_in_the_air = log[log["z"] > 0.001][-1]
    assert metrics["hardest_touchdown_m_s"] == pytest.approx(-last_in_the_air["vz"], abs=0.05)


def test_lingering_is_bounded(fleet):
    from quad_il.hardware.emulator.room import Room
    from quad_il.hardware.emulator.server import Server

    room = Room.of(fleet.robots.values())
    take_off = b"\x8c\x07\x00" + np.float32([1, 0]).tobytes() + b"\x01" + np.float32(1).tobytes()
    room.drones["leader"].receive(take_off)
    room.advance(2)
    with Server(room, fleet.robots.values(), linger=0.2) as server:
        server.stop()
        server.serve()
    assert room.metrics()["airborne"]


def test_a_fault_strikes_at_its_time(fleet, quad_il):
    faults = ["--fault", "leader:locked,at=0.1", "--fault", "follower:locked,at=60"]
    metrics = quad_il("emulate", "--fleet", "fleet.yaml", "--duration", 0.3, *faults, "--json")
    assert [drone["locked"] for drone in metrics["drones"].values()] == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fleet", "flow_pair"], "no enabled robot is a software Crazyflie"),
        (["--fleet", "fleet.yaml", "--fault", "cf1:loss"], "leader, follower, or to all"),
        (["--fleet", "fleet.yaml", "--duration", "nan"], "--duration is nan"),
        (["--fleet", "fleet.yaml"], "'follower' cannot listen on udp://"),
    ],
)
def test_bad_input_leaves_no_run_behind(fleet, quad_il, tmp_path, options, message):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", fleet.robots["follower"].address.loopback_port))
        assert message in quad_il("emulate", *options, status=2).stderr
    assert not (tmp_path / "runs").exists()


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[1] / "docs" / "emulator.md").read_text()
    names = {}
    exec(manual.split("```python")[1].split("```")[0], names)
    assert names["room"].time == pytest.approx(0.11)
