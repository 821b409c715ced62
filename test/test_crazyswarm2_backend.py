"""The Crazyswarm2 backend over DDS, with wire-identical types and a stand-in for the server."""

import signal

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("cflib")

from quad_il.formats.fleet import load_fleet
from quad_il.formats.settings import read_yaml
from quad_il.hardware.emulator.crazyflie import Build
from quad_il.ros import topics
from real_flight import HOP, real_flight
from ros_tools import probe

pytestmark = pytest.mark.usefixtures("ros_domain", "wire_types")

PLAIN_CFLIB_SERVER = "cflib", {}


@pytest.fixture
def prepared_cpp_server():
    from quad_il.ros.crazyswarm2_link import LOG_TOPIC, LOG_VARIABLES

    topic = {LOG_TOPIC: {"frequency": 50, "vars": list(LOG_VARIABLES)}}
    return "cpp", {"all": {"firmware_logging": {"custom_topics": topic}}}


def test_it_joins_a_server_asks_for_its_log_and_flies_brushless_drones(tmp_path):
    options = {"steps": HOP, "build": Build(brushless=True), "server": PLAIN_CFLIB_SERVER}
    with real_flight(tmp_path, **options) as flight:
        assert flight.ending() == "completed"
    follower = flight.room.drones["follower"].firmware
    assert follower.parameters.values["kalman.initialX"] == pytest.approx(-1.2)
    assert not follower.supervisor.armed


def test_it_replaces_the_stock_controller_and_lands_on_ctrl_c(tmp_path, prepared_cpp_server):
    with real_flight(tmp_path, server=prepared_cpp_server) as flight:
        for drone in flight.room.drones.values():  # while the nodes are still starting
            drone.firmware.parameters.values["stabilizer.controller"] = 2
        flight.until_aloft()
        flight.graph.signal_all(signal.SIGINT)
        assert flight.ending() == "interrupted"


def test_a_drone_whose_height_is_unknown_still_lands_softly(tmp_path, prepared_cpp_server):
    with real_flight(tmp_path, "leader:frozen,airborne=1.5", server=prepared_cpp_server) as flight:
        assert flight.ending() == "leader: its estimate is frozen"


def test_the_emergency_service_reaches_every_drone(tmp_path, prepared_cpp_server):
    with real_flight(tmp_path, server=prepared_cpp_server) as flight, probe() as watcher:
        flight.until_aloft()
        assert watcher.call(topics.EMERGENCY).success
        assert flight.ending(unreachable=flight.room.drones) == "emergency stop"
        assert all(drone["locked"] for drone in flight.room.metrics()["drones"].values())


def test_a_server_that_logs_nothing_gets_a_file_to_restart_with(tmp_path):
    with real_flight(tmp_path, server=("cpp", {})) as flight:
        reason, written = flight.refusal(), tmp_path / "run" / "crazyflies.yaml"
    assert "it sends no quad_il_state" in reason
    assert str(written) in reason
    follower = load_fleet(written).robots["follower"]
    assert follower.parameters["stabilizer.controller"] == 1
    assert follower.parameters["kalman.initialX"] == -1.2
    assert read_yaml(written)["all"] == load_fleet().raw["all"]
    logged = follower.settings["firmware_logging"]["custom_topics"]["quad_il_state"]["vars"]
    assert "stateEstimateZ.vx" in logged  # world frame on both servers, unlike their odom
