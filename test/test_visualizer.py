"""Each rviz2 view against the graph that it shows, and against rviz2's own names."""

import math

import pytest

pytest.importorskip("rclpy")

from nav_msgs.msg import Path
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy
from visualization_msgs.msg import Marker, MarkerArray

from quad_il.formats.settings import SHIPPED, read_yaml
from quad_il.ros import messages
from ros_tools import Processes, probe

pytestmark = pytest.mark.usefixtures("ros_domain")

# As Humble's and Jazzy's rviz_default_plugins name each display and its properties.
DISPLAYS = {
    "rviz_default_plugins/Grid": (None, {"Cell Size", "Plane Cell Count"}),
    "rviz_default_plugins/MarkerArray": (MarkerArray, {"Topic"}),
    "rviz_default_plugins/Path": (Path, {"Topic", "Color", "Line Style"}),
    "rviz_default_plugins/TF": (None, {"Marker Scale", "Show Arrows", "Show Names"}),
}
POLICIES = {
    "Keep Last": HistoryPolicy.KEEP_LAST,
    "Reliable": ReliabilityPolicy.RELIABLE,
    "Transient Local": DurabilityPolicy.TRANSIENT_LOCAL,
}


def watch(watcher, view):
    """Subscribe as rviz2 would. Returns the fixed frame, and what is heard by display."""
    manager = read_yaml(SHIPPED / "rviz" / f"{view}.rviz")["Visualization Manager"]
    heard = {}
    for display in manager["Displays"]:
        kind, properties = DISPLAYS[display["Class"]]
        assert set(display) <= {"Class", "Name", "Enabled", *properties}
        if topic := display.get("Topic"):
            profile = QoSProfile(
                depth=topic["Depth"],
                history=POLICIES[topic["History Policy"]],
                reliability=POLICIES[topic["Reliability Policy"]],
                durability=POLICIES[topic["Durability Policy"]],
            )
            heard[display["Name"]] = watcher.listen(kind, topic["Value"], profile)
    return manager["Global Options"]["Fixed Frame"], heard


def shapes(heard):
    return {marker.ns: marker for marker in heard["Drones"][-1].markers} if heard["Drones"] else {}


def gap(heard, *names):
    """m between two shapes. Wait for it: a starved visualizer draws them from different steps."""
    drawn = shapes(heard)
    if not drawn.keys() >= set(names):
        return math.inf
    return math.dist(*(messages.read_vector(drawn[name].pose.position) for name in names))


def check_frames(frame, heard):
    for name, seen in heard.items():
        for each in seen[-1].markers if name == "Drones" else [seen[-1], *seen[-1].poses]:
            assert each.header.frame_id == frame
    for marker in shapes(heard).values():
        assert marker.color.a > 0
        assert (marker.scale.z if marker.type == Marker.TEXT_VIEW_FACING else marker.scale.x) > 0
        assert marker.type != Marker.LINE_LIST or len(marker.points) % 2 == 0


def have_paths(heard):
    return all(seen and seen[-1].poses for name, seen in heard.items() if name != "Drones")


@pytest.mark.usefixtures("wire_types")
def test_the_tracking_view_shows_the_drone_on_its_reference(tmp_path):
    tf2_msgs = pytest.importorskip("tf2_msgs.msg")
    arguments = {"markers": True, "lockstep": True, "reference": "circle", "duration": 300}
    with probe() as watcher, Processes("sim_track", tmp_path / "run", arguments):
        frame, heard = watch(watcher, "tracking")
        watcher.until(lambda: have_paths(heard) and gap(heard, "quad/body", "quad/reference") < 0.4)
        check_frames(frame, heard)
        transforms = watcher.listen(tf2_msgs.TFMessage, "/tf")
        watcher.until(lambda: transforms)
        (link,) = transforms[-1].transforms
        assert (link.header.frame_id, link.child_frame_id) == (frame, "quad")


def test_the_escort_view_shows_the_orbit_the_slot_and_the_labels(tmp_path):
    (tmp_path / "hover.yaml").write_text("steps: [{hover: 600}, {land: {}}]")  # outlasts any wait
    arguments = {"markers": True, "lockstep": True, "real_time_factor": 3}
    arguments["leader"] = tmp_path / "hover.yaml"
    with probe() as watcher, Processes("escort_sim", tmp_path / "run", arguments):
        frame, heard = watch(watcher, "escort")

        def is_on_its_slot():
            return (
                gap(heard, "follower/body", "follower/slot") < 0.1
                and "orbit" in shapes(heard)["follower/label"].text
                and "true:hover" in shapes(heard)["leader/label"].text
            )

        watcher.until(lambda: have_paths(heard) and is_on_its_slot())
    check_frames(frame, heard)
    drawn = shapes(heard)
    assert drawn["orbit"].points[0].x == pytest.approx(0.5)
    assert max(point.z for point in drawn["geofence"].points) == 2.5


def test_without_rviz2_nothing_starts(quad_il, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "--animate" in quad_il("run", "sim_track", "rviz:=true", status=2).stderr
    assert not list(tmp_path.iterdir())
