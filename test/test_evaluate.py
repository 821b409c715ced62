"""`quad-il evaluate`, on flights whose answers are known."""

import csv
import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from foreign_bags import circle, pose, write_bag
from quad_il.evaluation.assessment import assess
from quad_il.evaluation.figures import blank_figure
from quad_il.evaluation.log_figures import _envelope, _space
from quad_il.evaluation.logs import Curve
from quad_il.evaluation.sources import read_log
from quad_il.formats.errors import InputError

SHARED = Path(__file__).parents[2] / "shared" / "data"
TIMES = np.arange(501) / 50


def metrics_of(path, **columns):
    return assess("run", read_log(path, {}, columns)).metrics


def write_csv(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_two_drones_at_different_rates_get_their_speeds_errors_and_separation(tmp_path):
    messages = [("/a/pose", t, pose(t, circle(t))) for t in TIMES]
    messages += [("/a/setpoint", t, pose(t, circle(t, 1.1))) for t in TIMES]
    messages += [("/b/pose", t, pose(t, circle(t, 0.4))) for t in TIMES[::2] + 0.007]
    metrics = metrics_of(write_bag(tmp_path / "bag", messages))
    assert metrics["min_separation_m"] == pytest.approx(0.6, abs=1e-3)
    assert metrics["rmse_m"] == pytest.approx(0.1, abs=1e-6)
    a, b = metrics["drones"].values()
    assert (a["distance_m"], a["max_speed"], a["rate_hz"]) == pytest.approx((10, 1, 50), rel=2e-3)
    assert (b["distance_m"], b["max_speed"], b["rate_hz"]) == pytest.approx((4, 0.4, 25), rel=2e-3)


def test_lost_positions_are_told_and_left_out(tmp_path):
    rows = [(t, *(("nan", "", "nan") if 2 < t < 4 else circle(t)), *circle(t, 1.1)) for t in TIMES]
    metrics = metrics_of(write_csv(tmp_path / "log.csv", "t,x,y,z,ref_x,ref_y,ref_z", rows))
    assert metrics["max_error_m"] == pytest.approx(0.1, abs=1e-6)
    assert metrics["drones"]["log"]["longest_gap_s"] == pytest.approx(2)
    assert "no position in 99" in metrics["notes"][0]


def test_columns_are_mapped_with_their_units(tmp_path):
    rows = [(1000 * t, *(1000 * np.array(circle(t)))) for t in TIMES]
    file = write_csv(tmp_path / "log.csv", "clock,east,north,up", rows)
    with pytest.raises(InputError, match="--column"):
        metrics_of(file)
    metrics = metrics_of(file, t="clock (ms)", x="east (mm)", y="north (mm)", z="up (mm)")
    assert metrics["drones"]["log"]["distance_m"] == pytest.approx(10, rel=1e-3)


def test_phases_of_any_name_get_a_confusion_matrix(tmp_path):
    rows = [
        (t, *circle(t), "wave" if t < 5 else "dip", "Wave." if t < 6 else "ｄｉｐ") for t in TIMES
    ]
    metrics = metrics_of(write_csv(tmp_path / "log.csv", "t,x,y,z,phase_true,phase", rows))
    assert metrics["confusion"] == {
        "dip": {"dip": 201, "wave": 50},
        "wave": {"dip": 0, "wave": 250},
    }
    assert metrics["accuracy"] == pytest.approx(451 / 501)


def test_a_long_curve_is_thinned_without_losing_a_peak(rng):
    values = rng.normal(size=100_003)
    thinned = _envelope(Curve(np.arange(len(values)), values))
    assert len(thinned.time) <= 3000
    assert (np.diff(thinned.time) >= 0).all()
    assert (thinned.values.min(), thinned.values.max()) == (values.min(), values.max())


@pytest.mark.parametrize("command", [["fly", "--duration", 3, "--animate"], ["escort"]], ids=str)
def test_a_run_folder_scores_as_its_run_did(quad_il, tmp_path, command):
    live = quad_il(*command, "--out", "run", "--json")
    again = metrics_of(tmp_path / "run")
    for key in live.keys() - {"folder", "format_version"}:
        assert again[key] == (
            pytest.approx(live[key], abs=1e-6) if isinstance(live[key], float) else live[key]
        )
    if "--animate" in command:
        assert Image.open(tmp_path / "run" / "flight.gif").n_frames > 25


def test_runs_are_compared_in_one_page_where_names_stay_text(quad_il, tmp_path):
    names = ["=1+1<script>alert(1)<x>.csv", '_$\\frac$ "><img src=x> 飛.csv']
    for name, radius in zip(names, (1, 2), strict=True):
        rows = [(t, *circle(t, radius), "<b>", "=cmd()") for t in TIMES]
        write_csv(tmp_path / name, "t,x,y,z,phase_true,phase", rows)
    result = quad_il("evaluate", *names, "--out", "out")
    assert "Warning" not in result.stderr
    out = tmp_path / "out"
    page = Page(out / "report.html")
    assert not page.tags & {"script", "x", "b", "link"}
    assert all(name in page.text for name in names)
    assert len(page.sources) == 14
    assert all(source.startswith("data:image/svg+xml") for source in page.sources)
    assert list(json.loads((out / "metrics.json").read_text())["runs"]) == names
    with (out / "metrics.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["run"] == f"'{names[0]}"
    assert [float(row["max_speed"]) for row in rows] == pytest.approx([1, 2], rel=1e-3)
    assert all("=" not in file.read_text() for file in out.glob("*/*.csv"))
    assert all(b"/Type3" not in file.read_bytes() for file in out.rglob("*.pdf"))


def test_bad_input_leaves_no_folder(quad_il, tmp_path):
    write_csv(tmp_path / "log.csv", "t,x,y,z", [(t, *circle(t)) for t in TIMES])
    assert "no such file" in quad_il("evaluate", "log.csv", "absent", status=2).stderr
    assert "NAME=VALUE" in quad_il("evaluate", "log.csv", "--topic", "/a", status=2).stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared/data")
def test_a_real_crazyflies_log_is_scored_where_it_had_a_setpoint():
    file = SHARED / "nanobench" / "B3_figure8_slow_rep1.csv"
    table = np.genfromtxt(file, delimiter=",", names=True)
    target = np.column_stack([table[f"sp_ctrltarget_{axis}"] for axis in "xyz"])
    error = (np.column_stack([table[f"p{axis}"] for axis in "xyz"]) - target)[target.any(axis=1)]
    assert metrics_of(file)["rmse_m"] == pytest.approx(np.sqrt((error**2).sum(axis=1).mean()))


@pytest.mark.parametrize("corner", [(4, 2, 1.5), (2, 2, 3), (13, 1, 1), (200, 200, 150)])
def test_no_label_of_the_paths_in_space_is_cut_off(corner):
    with blank_figure(3.5, 3.2) as drawing:
        axes = _space(drawing, np.array([(0, 0, 0), corner]) - [1, 1, 0])
        drawing.draw_without_rendering()
        for axis in axes.xaxis, axes.yaxis, axes.zaxis:
            assert all(drawing.bbox.contains(*p) for p in axis.label.get_window_extent().corners())
