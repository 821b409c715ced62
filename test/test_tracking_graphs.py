"""Real rclpy nodes over real DDS, in one process and in one process each."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("rclpy")

from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from quad_il.compute.records import flatten
from quad_il.control.controllers import ExpertController
from quad_il.control.policy import load_policy
from quad_il.control.rollout import fly
from quad_il.flight.conditions import Conditions
from quad_il.flight.geometry import Quat, Vec3
from quad_il.flight.references import Setpoint
from quad_il.flight.sensors import Observation
from quad_il.flight.shapes import figure_eight
from quad_il.formats.run_folder import read_metrics
from quad_il.formats.settings import SHIPPED, write_yaml
from quad_il.learning.recipe import load_recipe
from quad_il.ros import messages, qos
from quad_il.ros.graphs import GRAPHS
from ros_tools import Processes, probe

pytestmark = pytest.mark.usefixtures("ros_domain")

ODOM = "/quad_il/quad/odom"


def read_log(folder):
    return np.genfromtxt(folder / "quad.csv", delimiter=",", names=True)


@pytest.fixture
def short_recipe(tmp_path):
    recipe = load_recipe("fast").model_dump(mode="json") | {"rounds": 2, "flights": 256}
    write_yaml(tmp_path / "short.yaml", recipe)
    return tmp_path / "short.yaml"


def test_odometry_has_its_twist_in_the_body_frame():
    rotation = Rotation.from_euler("xyz", [0.3, -0.5, 2.0])
    motion = Observation(Vec3(1, 2, 3), Vec3(0.5, -1, 2), Quat(*rotation.as_quat()), Vec3(4, 5, 6))
    message = messages.write_odometry(messages.new_odometry("quad"), motion, 1_500_000_000)
    linear = messages.read_vector(message.twist.twist.linear)
    assert linear == pytest.approx(rotation.inv().apply([0.5, -1, 2]), abs=1e-6)
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (1, 500_000_000)
    assert flatten(messages.read_odometry(message)) == pytest.approx(flatten(motion), abs=1e-6)


def test_a_reference_survives_its_message():
    target = Setpoint(Vec3(1, 2, 3), Vec3(4, 5, 6), Vec3(7, 8, 9), yaw=-2.5, yaw_rate=0.3)
    message = messages.write_reference(messages.new_reference("quad"), target, 0)
    assert flatten(messages.read_reference(message)) == pytest.approx(flatten(target), abs=1e-6)


def test_jerk_and_snap_survive_a_message_that_has_no_field_for_them():
    target = Setpoint(*(Vec3(n, -2 * n, n + 0.5) for n in (1.0, 3.0, 5.0, 20.0, 70.0)))
    message = messages.write_reference(messages.new_reference("quad", True), target, 0)
    assert flatten(messages.read_reference(message)) == pytest.approx(flatten(target), rel=1e-4)


def test_an_agile_policy_flies_the_batchs_flight(quad_il, tmp_path):
    words = ["controller:=agile_paper", "reference:=figure8", "mass_factor:=1.2", "duration:=3"]
    quad_il("run", "sim_track", "lockstep:=true", "out:=run", *words)
    policy, log = load_policy("agile_paper"), read_log(tmp_path / "run")
    world = Conditions(mass_factor=1.2)
    batch = fly(policy.airframe, figure_eight(), 3, policy=policy, conditions=world).samples
    for axis, expected in zip("xyz", batch.state.position, strict=True):
        assert log[axis] == pytest.approx(expected[:, 0], abs=5e-4)


def test_lockstep_repeats_exactly_loses_no_step_and_matches_the_batch(quad_il, tmp_path):
    arguments = {"lockstep": "true", "duration": 6, "controller": "paper", "reference": "random"}
    with Processes("sim_track", tmp_path / "apart", arguments) as graph:
        assert graph.nodes["simulator"].wait(120) == 0
    quad_il("run", "sim_track", "out:=together", *(f"{k}:={v}" for k, v in arguments.items()))
    quad_il(
        "fly", "--out", "batch", "--duration", 6, "--controller", "paper", "--reference", "random"
    )

    apart, together, batch = (read_log(tmp_path / name) for name in ("apart", "together", "batch"))
    assert len(apart) == 1200
    assert np.array_equal(apart, together)
    for column in ("t", "x", "y", "z", "qz", "ref_x", "thrust", "expert_thrust"):
        assert apart[column] == pytest.approx(batch[column], abs=2e-3)


@pytest.mark.parametrize("lockstep", [True, False])
def test_the_policy_takes_over_from_a_killed_expert(tmp_path, lockstep):
    # Slowly, because discovery can take 3 s to show the probe to the nodes.
    arguments = {"backup": "policy", "duration": 6, "lockstep": lockstep, "real_time_factor": 0.5}
    with probe() as watcher, Processes("sim_track", tmp_path / "run", arguments) as graph:
        odometry = watcher.listen(Odometry, ODOM)
        pilots = watcher.listen(String, "/quad_il/quad/pilot", qos.LATCHED)
        watcher.until(lambda: odometry and odometry[-1].header.stamp.sec >= 1)
        graph.nodes["pid_expert"].kill()
        watcher.until(lambda: graph.nodes["simulator"].poll() is not None)
    assert graph.nodes["simulator"].returncode == 0
    assert (pilots[0].data, pilots[-1].data) == ("expert", "policy")
    assert read_metrics(graph.folder)["max_error_m"] < 0.55  # the expert's own corner is 0.43


def test_without_a_backup_a_killed_expert_fails_the_run(tmp_path):
    with probe() as watcher, Processes("sim_track", tmp_path / "run", {}) as graph:
        odometry = watcher.listen(Odometry, ODOM)
        watcher.until(lambda: odometry and odometry[-1].header.stamp.sec >= 1)
        graph.nodes["pid_expert"].kill()
        assert graph.nodes["simulator"].wait(60) == 1
    assert len(read_log(graph.folder)) > 200


def test_ctrl_c_keeps_the_flight_and_a_second_graph_is_refused(quad_il, tmp_path):
    with probe() as watcher, Processes("sim_track", tmp_path / "run", {"duration": 500}) as graph:
        odometry = watcher.listen(Odometry, ODOM)
        watcher.until(lambda: odometry and odometry[-1].header.stamp.sec >= 1)
        assert "ROS_DOMAIN_ID" in quad_il("run", "sim_track", status=2).stderr
    assert read_metrics(graph.folder)["aborted"] == "interrupted"
    assert len(read_log(graph.folder)) > 200
    assert not any("Traceback" in graph.log(name) for name in graph.nodes)


def test_the_demo_ends_with_the_network_flying_alone(quad_il, tmp_path):
    metrics = quad_il("run", "sim_dagger", "duration:=20", "out:=run", "--json")
    assert metrics["f"] < 0.02
    assert metrics["settled_rmse_m"] < 0.15
    log = read_log(tmp_path / "run")
    by_expert = (log["thrust"] == log["expert_thrust"]) & (log["tau_x"] == log["expert_tau_x"])
    assert by_expert[:400].all()
    assert 0.4 < by_expert[801:1200].mean() < 0.6
    assert not by_expert[-4000:].any()
    assert metrics["training"]["history"][0]["samples"] == 512 * 40 + 400
    assert load_policy(tmp_path / "run").rate == 200


def test_training_over_topics_repeats_exactly_across_processes(quad_il, tmp_path, short_recipe):
    arguments = {"recipe": short_recipe, "duration": 2, "round_duration": 1}
    with Processes("sim_dagger", tmp_path / "apart", arguments) as graph:
        assert graph.nodes["simulator"].wait(200) == 0
    quad_il("run", "sim_dagger", "out:=together", *(f"{k}:={v}" for k, v in arguments.items()))
    for name in ("quad.csv", "policy.safetensors"):
        assert (tmp_path / "apart" / name).read_bytes() == (
            tmp_path / "together" / name
        ).read_bytes()


def test_anyones_node_can_be_the_teacher(tmp_path, paper, short_recipe):
    """This teacher keeps 0.3 m above the reference, which the PID would never teach."""
    arguments = {"expert": "external", "collect": "topics", "recipe": short_recipe}
    arguments |= {"round_duration": 12, "duration": 6}
    pid, latest, answered = ExpertController(paper), {}, {}

    def teach(kind, message):
        latest[kind] = message
        if len({messages.read_stamp(m.header.stamp) for m in latest.values()}) == 1 < len(latest):
            stamp = messages.read_stamp(message.header.stamp)
            if stamp not in answered:
                target = messages.read_reference(latest["reference"])
                higher = target._replace(position=target.position + Vec3(0, 0, 0.3))
                answered[stamp] = pid.command(messages.read_odometry(latest["odom"]), higher)
            output.publish(messages.write_wrench(WrenchStamped(), answered[stamp], stamp))

    with probe() as teacher, Processes("sim_dagger", tmp_path / "run", arguments) as graph:
        node = teacher.node
        output = node.create_publisher(WrenchStamped, "/quad_il/quad/expert/cmd_wrench", 10)
        node.create_subscription(Odometry, ODOM, lambda m: teach("odom", m), 10)
        node.create_subscription(
            MultiDOFJointTrajectory, "/quad_il/quad/reference", lambda m: teach("reference", m), 10
        )
        teacher.until(lambda: graph.nodes["simulator"].poll() is not None, timeout=250)
    assert "pid_expert" not in graph.nodes
    assert graph.nodes["simulator"].returncode == 0
    solo = read_log(graph.folder)[-600:]
    assert not (solo["thrust"] == solo["expert_thrust"]).all()
    assert np.mean(solo["z"] - solo["ref_z"]) == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sim_track", "duraton:=5"], "Did you mean 'duration'"),
        (["sim_track", "duration=5"], "name:=value"),
        (["sim_track", "backup:=policy", "airframe:=crazyflie21"], "another airframe"),
        (["sim_dagger", "expert:=external"], "collect:=topics"),
        (["sim_trak"], "sim_track"),
    ],
)
def test_bad_arguments_start_nothing(quad_il, tmp_path, words, message):
    assert message in quad_il("run", *words, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_every_graph_has_a_launch_file_and_describes_its_arguments():
    launch_files = SHIPPED.resolve().with_name("launch").glob("*.launch.py")
    assert {path.name.removesuffix(".launch.py") for path in launch_files} == set(GRAPHS)
    assert all(text for graph in GRAPHS.values() for *_, text in graph.declared_arguments())
