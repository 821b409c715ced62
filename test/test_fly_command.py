import numpy as np
import pytest

from quad_il.formats.settings import read_yaml

COLUMNS = (
    "t,x,y,z,vx,vy,vz,qx,qy,qz,qw,wx,wy,wz,ref_x,ref_y,ref_z,thrust,tau_x,tau_y,tau_z,"
    "expert_thrust,expert_tau_x,expert_tau_y,expert_tau_z,rotor_1,rotor_2,rotor_3,rotor_4"
)


def test_the_metrics_follow_from_the_log(quad_il, tmp_path):
    metrics = quad_il("fly", "--controller", "paper", "--duration", 8, "--out", "run", "--json")
    log = np.genfromtxt(tmp_path / "run" / "quad.csv", delimiter=",", names=True)
    assert ",".join(log.dtype.names) == COLUMNS
    assert log["t"] == pytest.approx(np.arange(1600) / 200)
    assert (log["x"][0], log["z"][0], log["vx"][0]) == (0, 2, 0)

    settled = log[log["t"] >= 2]
    error = sum((settled[axis] - settled[f"ref_{axis}"]) ** 2 for axis in "xyz")
    channels = [settled[c] - settled[f"expert_{c}"] for c in ("thrust", "tau_x", "tau_y", "tau_z")]
    assert metrics["settled_rmse_m"] == pytest.approx(np.sqrt(error.mean()), rel=1e-5)
    assert metrics["f"] == pytest.approx(np.sqrt(np.mean(np.square(channels), 1)).mean(), rel=1e-4)
    assert read_yaml(tmp_path / "run" / "config.yaml")["airframe"]["mass"] == 1.4


def test_a_users_track_on_a_crazyflie(quad_il, tmp_path):
    (tmp_path / "a $b$.csv").write_text("t;x;y;z\n0;0;0;0\n3;0;0;1\n6;1,5;0;1\n")
    metrics = quad_il("fly", "--reference", "a $b$.csv", "--airframe", "crazyflie21plus", "--json")
    assert metrics["duration_s"] == 6
    assert metrics["max_error_m"] < 0.25


def test_a_crash_exits_1_and_keeps_its_log(quad_il, tmp_path):
    metrics = quad_il("fly", "--delay", 0.5, "--out", "run", "--json", status=1)
    assert metrics["crashed"]
    assert (tmp_path / "run" / "quad.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--duration", "nan"], "'duration' is nan"),
        (["--duration", "1e9"], "over the limit"),
        (["--reference", "sqare"], "square, circle"),
        (["--controller", "paper", "--airframe", "crazyflie21"], "another airframe"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(quad_il, tmp_path, options, message):
    result = quad_il("fly", *options, status=2)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())
