"""Every launch file under the real `ros2 launch`, where that and a colcon build are sourced."""

import os
import shutil
import signal
import subprocess

import pytest

from quad_il.formats.run_folder import read_metrics

pytestmark = [
    pytest.mark.skipif(
        not shutil.which("ros2") or "quad_il" not in os.environ.get("AMENT_PREFIX_PATH", ""),
        reason="needs `ros2 launch` and a sourced colcon build of quad_il",
    ),
    pytest.mark.usefixtures("ros_domain"),
]

REHEARSAL = "backend:=cflib", "emulate:=true", "autostart:=true"


def command(graph, folder, *arguments):
    return ["ros2", "launch", "quad_il", f"{graph}.launch.py", f"out:={folder}", *arguments]


def launch(graph, folder, *arguments, status=0):
    assert subprocess.run(command(graph, folder, *arguments)).returncode == status
    return read_metrics(folder)


def test_sim_dagger_ends_with_a_policy_that_flies_the_square(tmp_path):
    metrics = launch("sim_dagger", tmp_path)
    assert metrics["settled_rmse_m"] < 1.03 * metrics["expert_settled_rmse_m"]
    assert (tmp_path / "policy.safetensors").exists()


@pytest.mark.parametrize(("delay", "status"), [(0.0, 0), (0.5, 1)])
def test_sim_track_ends_by_itself_with_a_truthful_status(tmp_path, delay, status):
    arguments = f"delay:={delay}", "duration:=8", "lockstep:=true"
    assert launch("sim_track", tmp_path, *arguments, status=status)["crashed"] == bool(status)


def test_a_misspelt_argument_starts_nothing(tmp_path):
    assert launch("sim_track", tmp_path, "duraton:=1", status=1) == {}


@pytest.mark.parametrize("follower", ["fsm", "ppo"])
def test_escort_sim_flies_and_its_bag_replays_with_the_same_readings(tmp_path, follower):
    arguments = f"follower:={follower}", "lockstep:=true", "record:=true"
    live = launch("escort_sim", tmp_path / "live", *arguments)
    assert live["ending"] == "completed"
    replayed = launch("replay", tmp_path / "replayed", f"bag:={tmp_path / 'live'}")
    assert replayed["phase_agreement"] == 1


def test_escort_sim_flies_four_followers_through_the_gestures(tmp_path):
    metrics = launch("escort_sim", tmp_path, "followers:=4", "leader:=gestures", "lockstep:=true")
    assert (metrics["ending"], metrics["calls_acknowledged"]) == ("completed", 4)


def test_escort_real_lands_its_software_drones_after_ctrl_c(tmp_path):
    words = command("escort_real", tmp_path, *REHEARSAL)
    with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert any(b"Armed" in line for line in process.stdout)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(3)
        os.killpg(process.pid, signal.SIGINT)
        process.communicate()
    truth = read_metrics(tmp_path / "emulator")
    assert 0 < truth["hardest_touchdown_m_s"] < 0.5
    assert not any(truth[key] for key in ("airborne", "locked", "crashed"))
