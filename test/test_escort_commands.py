import numpy as np
import pytest
from PIL import Image

from escort_tools import UNIX_TIME, columns, scripted_track, settled_truth, written
from quad_il.formats.run_folder import MOTION_COLUMNS
from quad_il.formats.settings import SHIPPED


def test_escort_leaves_a_run_folder_whose_logs_give_its_metrics(quad_il, tmp_path):
    metrics = quad_il("escort", "--out", "run", "--json")
    leader, follower = (
        columns(tmp_path / "run" / f"{name}.csv") for name in ("leader", "follower")
    )
    assert list(leader)[:15] == ["t", *MOTION_COLUMNS, "phase_true"]
    assert list(follower)[:16] == ["t", *MOTION_COLUMNS, "phase", "state"]
    assert metrics["accuracy"] == pytest.approx(
        np.mean((leader["phase_true"] == follower["phase"])[20:])
    )
    apart = [leader[axis].astype(float) - follower[axis].astype(float) for axis in "xy"]
    assert metrics["min_separation_m"] == pytest.approx(np.hypot(*apart).min(), abs=1e-5)
    assert len(list((tmp_path / "run").glob("*.png"))) == 4


def test_the_same_seed_flies_the_same_and_the_animation_moves(quad_il, tmp_path):
    script = written(tmp_path, "short.yaml", "{height: 0.5, steps: [hover: 1]}")
    for out, more in (("a", ["--animate"]), ("b", [])):
        quad_il("escort", "--leader", script, "--follower", "ppo", "--seed", 3, "--out", out, *more)
    assert (tmp_path / "a/follower.csv").read_bytes() == (tmp_path / "b/follower.csv").read_bytes()
    with Image.open(tmp_path / "a/escort.gif") as animation:
        assert animation.n_frames > 30


def test_classify_writes_a_row_for_each_row_with_its_own_time(quad_il, tmp_path):
    track = scripted_track(100, 0.001)
    table = np.column_stack([track.time + UNIX_TIME, track.position])
    np.savetxt(tmp_path / "flight.csv", table, delimiter=",", header="t,px,py,pz")
    quad_il("classify", "flight.csv", "--out", "run")
    result = columns(tmp_path / "run/flight.phases.csv")
    assert list(result) == ["t", "phase", "confidence"]
    assert (result["t"].astype(float) == table[:, 0]).all()
    truth = settled_truth(track.time)
    assert np.mean((result["phase"] == truth)[truth != ""]) > 0.98
    assert result["phase"][0] == "no_data"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["escort", "--leader", "bad.yaml"], "bad.yaml, step 2: unknown step 'loop'"),
        (["escort", "--tier", "easy"], "thesis, realistic, hard"),
        (["escort", "--followers", "9"], "less than or equal to 8"),
        (["escort", "--followers", "2", "--follower", "ppo"], "a team of 1, not 2"),
        (["escort", "--drop-out", "follower2@5"], "The names are follower."),
        (["escort", "--follower", "pid"], "neither fsm, ppo nor a file"),
        (
            ["escort", "--follower", SHIPPED / "classifiers/default.safetensors"],
            "not a quad_il follower",
        ),
        (["classify", "slow.csv"], "slow.csv: its rows come at 1 Hz"),
        (["classify", "slow.csv", "other/slow.csv"], "both be written"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(quad_il, tmp_path, words, message):
    written(tmp_path, "bad.yaml", "steps: [hover: 1, loop]")
    written(tmp_path, "slow.csv", "t,x,y,z\n0,0,0,1\n1,0,0,1\n2,0,0,1\n")
    assert message in quad_il(*words, status=2).stderr
    assert not (tmp_path / "runs").exists()
