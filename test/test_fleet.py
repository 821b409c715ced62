import copy

import pytest

from quad_il.formats.errors import InputError
from quad_il.formats.fleet import load_fleet, parse_fleet
from quad_il.formats.settings import write_yaml
from quad_il.safety.link import check_radio_budget


def fleet_of(*names):
    robots = {
        name: {
            "enabled": True,
            "type": "flow",
            "uri": f"radio://0/80/2M/E7E7E7E7{index:02}",
            "initial_position": [index, 0, 0],
        }
        for index, name in enumerate(names)
    }
    return parse_fleet({"robots": robots, "robot_types": {"flow": {}}}, "lab.yaml")


def test_a_lab_file_with_spare_drones_objects_and_three_levels_of_settings(tmp_path):
    (tmp_path / "crazyflies.yaml").write_text("""
fileversion: 3
robots:
  cf1:
    enabled: yes
    uri: radio://*/80/2M/E7E7E7E701
    initial_position: [0, -0.5, 0]
    type: small
    firmware_params: {stabilizer: {controller: 1}}
    firmware_logging:
  spare: {enabled: false, uri: not yet set}
  box: {enabled: true, type: obstacle}
robot_types:
  small:
    big_quad: false
    firmware_params: {stabilizer: {controller: 3, estimator: 2}}
  obstacle: {connection: none}
all:
  firmware_logging: {enabled: true}
  firmware_params: {stabilizer: {controller: 2, estimator: 1}, locSrv: {extPosStdDev: 1e-3}}
""")
    (robot,) = load_fleet(tmp_path / "crazyflies.yaml").robots.values()
    assert (robot.name, robot.mark) == ("cf1", (0, -0.5, 0))
    assert robot.settings["firmware_logging"] == {"enabled": True}
    assert robot.parameters == {
        "stabilizer.controller": 1,
        "stabilizer.estimator": 2,
        "locSrv.extPosStdDev": 0.001,
    }


def test_an_amended_copy_keeps_the_rest_and_leaves_the_original(tmp_path):
    fleet = load_fleet()
    before = copy.deepcopy(fleet.raw)
    changes = {"robots": {"leader": {"firmware_params": {"kalman": {"initialX": 0.5}}}}}
    write_yaml(tmp_path / "copy.yaml", fleet.amended(changes).raw)
    leader = load_fleet(tmp_path / "copy.yaml").robots["leader"]
    assert leader.parameters == fleet.robots["leader"].parameters | {"kalman.initialX": 0.5}
    assert fleet.raw == before


def test_roles_go_by_name_unless_given():
    fleet = fleet_of("follower10", "cf7", "follower2", "leader", "follower")
    assert {role: robot.name for role, robot in fleet.roles().items()} == {
        "leader": "leader",
        "follower": "follower",
        "follower2": "follower2",
        "follower3": "follower10",
    }
    assert [robot.name for robot in fleet.roles("cf7", ["leader"]).values()] == ["cf7", "leader"]
    with pytest.raises(InputError, match="two roles"):
        fleet.roles("cf7", ["cf7"])
    with pytest.raises(InputError, match="to fly as the follower; there are leader, cf7"):
        fleet_of("leader", "cf7").roles()


@pytest.mark.parametrize(
    ("follower", "message"),
    [
        ({"uri": "radio://1/080/2M/e7e7e7e701"}, "'leader' and 'follower' have the same address"),
        ({"initial_position": [0.05, 0, 1]}, "'leader' and 'follower' stand on one mark"),
        ({"uri": "radio://0/80/E7E7E7E702"}, "robot 'follower': .* Write radio://DONGLE"),
        ({"uri": "radio://0/126/2M/E7E7E7E702"}, "channel 0 to 125"),
        ({"uri": "udp://127.0.0.1:70000"}, "not a Crazyflie's URI"),
        ({"type": "cf21"}, "robot 'follower': its type 'cf21'"),
        ({"initial_position": [1, float("nan"), 0]}, "robot 'follower': 'initial_position.2'"),
        ({"initial_position": [1, 0]}, "robot 'follower': 'initial_position.3' is missing"),
        ({"enabled": "perhaps"}, "robots.follower.enabled"),
        ({"firmware_params": {"kalman": 1}}, "robot 'follower': 'firmware_params.kalman'"),
        ({"firmware_params": {"kalman": {"initialX": "1"}}}, "initialX' is '1'"),
    ],
)
def test_a_mistake_is_refused_with_the_drone_named(follower, message):
    with pytest.raises(InputError, match=message):
        load_fleet().amended({"robots": {"follower": follower}})


@pytest.mark.parametrize("name", ["../leader", "all", "cf-1"])
def test_a_name_must_suit_topics_and_files(name):
    with pytest.raises(InputError, match="Rename it"):
        fleet_of(name)


@pytest.mark.parametrize("raw", [None, [], {"robots": {}, "robot_types": {}}, {"mass": 1}])
def test_a_file_without_drones_is_refused(raw):
    with pytest.raises(InputError, match=r"lab\.yaml"):
        parse_fleet(raw, "lab.yaml")


def test_a_sixth_drone_needs_a_second_dongle():
    fleet = fleet_of(*"abcdef")
    with pytest.raises(InputError, match="share Crazyradio 0, which can serve 5"):
        check_radio_budget(fleet.robots.values())
    moved = fleet.amended({"robots": {"f": {"uri": "radio://1/90/2M/E7E7E7E705"}}})
    check_radio_budget(moved.robots.values())
