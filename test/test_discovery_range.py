import pytest

from quad_il.ros.graph import local_only

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


@pytest.mark.parametrize(
    ("environment", "reach"),
    [
        ({}, "LOCALHOST"),
        ({"ROS_DISTRO": "jazzy", RANGE: "SUBNET"}, "LOCALHOST"),  # as setup.bash leaves it
        ({RANGE: "SYSTEM_DEFAULT"}, "SYSTEM_DEFAULT"),
        ({RANGE: "OFF"}, "OFF"),
    ],
)
def test_discovery_leaves_this_host_only_by_the_users_own_choice(environment, reach):
    assert local_only(environment) == {RANGE: reach}
