import numpy as np
import pytest

from quad_il.formats.errors import InputError
from quad_il.formats.tracks import read_track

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
