import json
import os
import subprocess
import sys

import pytest

from quad_il.formats.fleet import load_fleet
from quad_il.formats.settings import write_yaml
from quad_il.hardware.checkup import check_crazyswarm2, check_fleet, check_radios


def test_a_bad_fleet_file_is_a_problem_with_a_remedy(quad_il, tmp_path):
    raw = load_fleet().raw
    raw["robots"]["follower"]["uri"] = raw["robots"]["leader"]["uri"]
    write_yaml(tmp_path / "fleet.yaml", raw)
    report = quad_il("doctor", "--fleet", "fleet.yaml", "--json", status=1)
    fleet = report["findings"][-1]
    assert (report["ok"], fleet["check"], fleet["status"]) == (False, "fleet", "problem")
    assert "same address" in fleet["detail"]
    assert fleet["remedy"].startswith("Give each drone its own")
    assert all(finding["remedy"] for finding in report["findings"] if finding["status"] != "ok")
    assert "leader at radio://" in check_fleet("flow_pair").detail


def test_without_cflib_it_says_what_to_install_and_opens_no_socket():
    program = """
import sys
sys.modules["cflib"] = None
sys.addaudithook(lambda event, _: event == "socket.__new__" and sys.exit("a socket was opened"))
from quad_il.cli.main import main
main()
"""
    command = [sys.executable, "-c", program, "doctor", "--json"]
    findings = json.loads(subprocess.run(command, capture_output=True).stdout)["findings"]
    (cflib,) = (finding for finding in findings if finding["check"] == "cflib")
    assert cflib["status"] != "ok"
    assert "pip install 'cflib" in cflib["remedy"]


def test_a_radio_is_judged_by_its_device_file(tmp_path, monkeypatch):
    assert check_radios(tmp_path)[0].status == "warning"
    listing = tmp_path / "sys/bus/usb/devices/1-2"
    listing.mkdir(parents=True)
    for name, value in {"idVendor": 1915, "idProduct": 7777, "busnum": 1, "devnum": 12}.items():
        (listing / name).write_text(f"{value}\n")
    assert "pass /dev/bus/usb through" in check_radios(tmp_path)[0].remedy

    (tmp_path / "dev/bus/usb/001").mkdir(parents=True)
    (tmp_path / "dev/bus/usb/001/012").touch()
    assert check_radios(tmp_path)[0].status == "ok"
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may open anything
    assert "99-bitcraze.rules" in check_radios(tmp_path)[0].remedy


@pytest.mark.usefixtures("wire_types")
def test_crazyswarm2_needs_its_launch_file_as_well_as_its_types(tmp_path, monkeypatch):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.setenv("ROS_DISTRO", "humble")
    assert check_crazyswarm2().remedy.endswith("apt install ros-humble-crazyflie")
    (tmp_path / "share/crazyflie/launch").mkdir(parents=True)
    (tmp_path / "share/crazyflie/launch/launch.py").touch()
    assert check_crazyswarm2().status == "ok"
