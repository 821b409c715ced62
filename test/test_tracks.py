from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from quad_il.compute.records import to_array
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import position_error
from quad_il.flight.airframe import load_airframe
from quad_il.flight.track_reference import load_track_reference
from quad_il.formats.errors import InputError
from quad_il.formats.tracks import read_track

FIGURE8 = Path(__file__).parents[2] / "shared/data/crazyswarm2/figure8.csv"
CLEAN = "t,x,y,z\n0,0.5,-1,1\n0.5,1.25,2,1.5\n"


def read(tmp_path, text):
    path = tmp_path / "track.csv"
    path.write_bytes(text.encode())
    return read_track(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n") + ",,,,\n\n",
        "Flight 3: t, x, y and z\n\n# by the window\n" + CLEAN,
        "# " + CLEAN,
        '"Time","P_X","py","pos z"\n"0","0,5",-1,1\n\n# turn\n0.5,1.25,2,1.5',
        "note,z,y,x,t\nup,1,-1,0.5,0\n,1.5,2,1.25,0.5\n",
        "t (ms),x [mm],y_cm,z (m)\n0,500,-100,1\n500,1250,200,1.5\n",
    ],
)
def test_usual_spellings_read_alike(tmp_path, text):
    track = read(tmp_path, text)
    assert track.time == pytest.approx([0, 0.5])
    assert track.position == pytest.approx(np.array([[0.5, -1, 1], [1.25, 2, 1.5]]))
    assert track.yaw is None


def test_yaw_in_degrees(tmp_path):
    track = read(tmp_path, "t,x,y,z,Yaw (deg)\n0,0,0,1,0\n1,0,0,1,90\n")
    assert track.yaw == pytest.approx([0, np.pi / 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("t,x,y\n0,0,0\n1,1,1\n", "names the column z"),
        ("t,x,y,z\n0,0,0,1\n", "at least two rows"),
        ("t,x,x,y,z\n", "line 1: two columns are named 'x'"),
        ("t,x (ft),y,z\n", r"unit of column 'x \(ft\)'"),
        (CLEAN + "0.2,0,0,1\n", "line 4: time runs backwards, from 0.5 to 0.2"),
        (CLEAN + "0.5,0,0,1\n", "line 4: time stands still"),
        (CLEAN + "\n1,nan,0,1\n", "line 5: 'x' is nan"),
        (CLEAN + "1,0,,1\n", "line 4: 'y' is empty"),
        (CLEAN + "#DIV/0!,0,0,1\n", "line 4: 't' is '#DIV/0!'"),
        (CLEAN + "1,0,0\n", "line 4: 'z' is empty"),
        (CLEAN + "1,0,two,1\n", "line 4: 'y' is 'two'"),
        (CLEAN.replace(".", ","), "line 2: 5 values stand under 4"),
        (CLEAN + "1,500000,0,1\n", "line 4: the position is over 1000 m"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("unit", [1, 1e3, 1e6, 1e9])
def test_unix_times_need_no_unit(tmp_path, unit):
    times = (1.7e9 + np.array([0, 0.5])) * unit
    track = read(tmp_path, f"%time,x,y,z\n{times[0]:.1f},0,0,1\n{times[1]:.1f},0,0,1\n")
    assert track.time - 1.7e9 == pytest.approx([0, 0.5], abs=1e-6)


@pytest.mark.parametrize(
    "top", ["", "# ground truth trajectory\n", "# poses\n# timestamp tx ty tz qx qy qz qw\n"]
)
def test_tum_text_gives_the_heading_of_its_attitude(tmp_path, top):
    turn = " ".join(map(str, Rotation.from_euler("ZYX", [2.0, 0.3, -0.2]).as_quat()))
    track = read(tmp_path, f"{top}10.0 1 2 3 {turn}\n10.5 4 5 6 0 0 0 1\n")
    assert track.position.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert track.yaw == pytest.approx([2, 0])


@given(
    rows=st.lists(st.tuples(*[st.floats(-900, 900)] * 3), min_size=2, max_size=6),
    separator=st.sampled_from(",;\t"),
    decimal_comma=st.booleans(),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    top=st.sampled_from([[], ["Flight 7"], ["# note", ""]]),
    order=st.permutations(range(5)),
    case=st.sampled_from([str.lower, str.upper, " {} ".format]),
)
def test_any_mixture_of_spellings_reads_alike(
    tmp_path_factory, rows, separator, decimal_comma, newline, top, order, case
):
    mark = "," if decimal_comma and separator != "," else "."
    table = [[case(name) for name in ("time", "p_x", "py", "z", "volts")]]
    table += [[f"{v:.6f}".replace(".", mark) for v in (n, *row, 4)] for n, row in enumerate(rows)]
    lines = [separator.join(row[place] for place in order) for row in table]
    track = read(tmp_path_factory.mktemp("spelling"), newline.join([*top, *lines, ""]))
    assert track.position == pytest.approx(np.array(rows), abs=1e-6)


def piece(duration, x=(), z=()):
    terms = [[*terms, *[0] * (8 - len(terms))] for terms in (x, (), z, ())]
    return ",".join(map(str, [duration, *np.ravel(terms)])) + ",\n"


def reference(tmp_path, text, airframe):
    (tmp_path / "path.csv").write_text(text)
    return load_track_reference(tmp_path / "path.csv", airframe)


POWERS = "duration," + "".join(f"{a}^{n}," for a in ("x", "y", "z", "yaw") for n in range(8)) + "\n"


@pytest.mark.parametrize("header", [POWERS, ""])
def test_polynomials_are_flown_exactly_from_a_start_1_m_up(tmp_path, paper, header):
    text = header + piece(2, x=(5, 0, 0, 0.125), z=(3,)) + piece(1, x=(6, 1.5, 0.75), z=(3,))
    at = reference(tmp_path, text, paper).sample(np.array([0, 1.003, 2.5]))
    assert at.position.x[:, 0] == pytest.approx([0, 1.003**3 / 8, 1.9375], abs=1e-5)
    assert at.acceleration.x[:, 0] == pytest.approx([0, 0.75 * 1.003, 1.5], abs=1e-5)
    assert at.position.z[:, 0] == pytest.approx(1)


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.integers(0, 50)] * 3), min_size=2, max_size=8, unique=True))
def test_waypoints_are_passed_gently_and_never_overshot(tmp_path_factory, paper, steps):
    points = np.array(steps) * 0.06 + [0, 0, 0.1]
    text = "x,y,z\n" + "".join(f"{x},{y},{z}\n" for x, y, z in points)
    path = reference(tmp_path_factory.mktemp("waypoints"), text, paper)
    at = path.sample(np.linspace(0, path.duration, 8000))
    position, velocity, acceleration = (to_array(field)[:, 0] for field in at[:3])
    assert np.linalg.norm(position[:, None] - points, axis=2).min(axis=0).max() < 0.01
    assert (np.abs(position - position.clip(points.min(0), points.max(0))) < 0.003).all()
    assert np.linalg.norm(velocity, axis=1).max() < 1.05
    assert np.linalg.norm(acceleration, axis=1).max() < 2.4


@pytest.mark.parametrize("count", [12, 100, 2000])
def test_waypoints_on_a_circle_are_flown_without_stopping(tmp_path, paper, count):
    angles = np.linspace(0, 2 * np.pi, count)
    path = reference(
        tmp_path, "".join(f"{2 * np.cos(a)},{2 * np.sin(a)},1\n" for a in angles), paper
    )
    assert 4 * np.pi < path.duration < 1.3 * 4 * np.pi
    assert position_error(fly(paper, path, path.duration)).max() < 0.3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Zeit,x,y,z\n0,0,0,1\n1,1,0,1\n", "'Zeit' may be the time"),
        ("t,x,y\n0,0,1\n1,1,1\n", "names the column z"),
        ("a,b,c\n0,0,1\n1,1,1\n", "no header row"),
        ("0,0,0,1\n1,1,0,1\n", "no header row"),
        ("0 1 2 3 4 5 6 7\n1 1 2 3 4 5 6 7\n", "line 1: qx, qy, qz, qw is no rotation"),
        ("x,y,z\n0,0,1\n", "1 waypoints"),
        ("x,y,z\n0,0,1\n0,0,1\n", "are the same"),
        ("x,y,z,yaw\n0,0,1,0\n1,0,1,90\n", "degrees"),
        ('t,x (mm),y,z\n0,"1,200",0,1.5\n1,900,0,1.5\n', "line 2: .* decimals or thousands"),
        ("t;x (mm);y;z\n0;1.200;0;1,5\n1;900;0;1,5\n", "line 2: .* decimals or thousands"),
        (POWERS, "no polynomial"),
        (POWERS.replace("z^7,", "") + piece(1), "names the column z7"),
        (POWERS + piece(0), "line 2: the duration is 0"),
        (POWERS + piece(1) + piece(1, x=(1,)), "line 3: this piece starts 1 m"),
        (POWERS + piece(1, x=(0, 1e200)), "over 1000 m"),
        (POWERS + piece(1) + piece(2, x=(0, 0, 30)), r"from 1\.00 s .* needs .* N .* has 36.9 N"),
    ],
)
def test_a_path_that_is_unclear_or_unflyable_is_refused(tmp_path, paper, text, message):
    with pytest.raises(InputError, match=message):
        reference(tmp_path, text, paper)


@pytest.mark.skipif(not FIGURE8.exists(), reason="needs ../shared/data")
def test_crazyswarms_own_figure_eight_flies():
    airframe = load_airframe("crazyflie21plus")
    reference = load_track_reference(FIGURE8, airframe)
    flight = fly(airframe, reference, reference.duration, expert="geometric")
    assert reference.duration == pytest.approx(7.283, abs=1e-3)
    assert position_error(flight).max() < 0.05
