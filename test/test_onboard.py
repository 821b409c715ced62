"""The exported Crazyflie controller, against declarations of the firmware's types."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from exported import (
    FIRMWARE,
    FULL_STATE,
    POSITION,
    STOP,
    STRICT,
    THRUST,
    VELOCITY,
    Firmware,
    build_library,
    needs_cc,
)
from quad_il.api import InputError, Simulator, load_policy
from quad_il.compute.records import to_array
from quad_il.flight import shapes
from quad_il.learning.export.crazyflie import check_flies_on_board, write_crazyflie_app

POLICY = load_policy("onboard_crazyflie21plus")
HOVER = (0, 0, 1)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    write_crazyflie_app(folder, POLICY)
    return folder


@pytest.fixture(scope="module")
def library(app):
    return build_library(app, f"-I{FIRMWARE}", "quad_il_controller.c", *FIRMWARE.glob("*.c"))


@pytest.fixture
def flying(library):
    firmware = Firmware(library)
    firmware.receive(POSITION, HOVER)
    assert firmware.tick(HOVER)[0] == pytest.approx(POLICY.airframe.weight, rel=0.1)
    return firmware


@needs_cc
def test_a_disabled_set_point_gives_zero_at_once(flying):
    flying.receive(STOP, HOVER)
    assert flying.tick(HOVER, rates=(1, 2, 3)).tolist() == [0, 0, 0, 0]


@needs_cc
@pytest.mark.parametrize("kind", [VELOCITY, THRUST])
def test_other_set_points_are_the_stock_pids(flying, kind):
    flying.receive(kind, HOVER)
    assert flying.tick(HOVER) is None
    flying.receive(POSITION, HOVER)
    assert flying.tick(HOVER) is not None


@needs_cc
@pytest.mark.parametrize(
    "outside",
    [
        {"position": (1.1, 0, 1)},
        {"position": (0, 0, np.nan)},
        {"velocity": (0, 3.1, 0)},
        {"attitude": (0.6, 0, 0, 0.8)},
        {"attitude": (0, 0, np.nan, 1)},
        {"rates": (0, 0, 13)},
    ],
    ids=str,
)
def test_outside_the_envelope_the_stock_pid_has_the_rest_of_the_flight(flying, outside):
    assert flying.tick(**{"position": HOVER, **outside}) is None
    assert flying.tick(HOVER) is None
    flying.receive(STOP, HOVER)
    flying.tick((0, 0, 0))
    flying.receive(POSITION, HOVER)
    assert flying.tick(HOVER) is not None


@needs_cc
@pytest.mark.parametrize("ground", [0, 0.75], ids=["floor", "table"])
def test_the_stock_pid_takes_off_and_lands(library, ground):
    firmware, by_policy = Firmware(library), []
    firmware.receive(STOP, HOVER)
    firmware.tick((0, 0, ground))
    for height in np.add(ground, (0, 0.15, 0.25, 0.15, 0.05)):
        firmware.receive(POSITION, (0, 0, height))
        by_policy.append(firmware.tick((0, 0, height)) is not None)
    assert by_policy == [False, False, True, True, False]


@needs_cc
@pytest.mark.parametrize("ticks_per_set_point", [10, 20, 50])
def test_it_follows_a_stream_of_full_states(library, ticks_per_set_point):
    path = to_array(shapes.figure_eight(period=5.5).sample(np.arange(5000) / 1000))[:, 0]
    drone = Simulator(POLICY.airframe, path[0, :3], rate=1000, mass_factor=1.1, drag=0.25)
    firmware, motion, errors = Firmware(library), drone.motion, []
    for tick, target in enumerate(path):
        if tick % ticks_per_set_point == 0:
            firmware.receive(FULL_STATE, *target[:9].reshape(3, 3), yaw=0.5)
        errors.append(np.linalg.norm(motion.position - target[:3]))
        wrench = firmware.tick(*motion)
        motion = drone.step(wrench[0], wrench[1:])
    assert np.sqrt(np.mean(np.square(errors[2500:]))) < 0.014
    assert 2 * np.arctan2(*motion.attitude[2:]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs gcc-arm-none-eabi")
def test_it_fits_a_cortex_m4(app):
    def run(tool, *words):
        return subprocess.check_output([f"arm-none-eabi-{tool}", *words], cwd=app, text=True)

    processor = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
    options = [*processor, *STRICT, "-Os", "-fno-math-errno", "-fstack-usage", f"-I{FIRMWARE}"]
    run("gcc", *options, "-c", "quad_il_policy.c", "quad_il_controller.c")
    objects = "quad_il_policy.o", "quad_il_controller.o"
    text, data = map(int, run("size", "--totals", *objects).splitlines()[-1].split()[:2])
    assert text + data <= 40_000
    # No call goes deeper than all the frames together.
    frames = [line.split()[-2:] for su in app.glob("*.su") for line in su.read_text().splitlines()]
    assert {kind for _, kind in frames} == {"static"}
    assert sum(int(size) for size, _ in frames) <= 400
    needed = set(re.findall(r"U (?!quad_il|controllerPid)(\w+)", run("nm", *objects)))
    assert needed <= {"atan2f", "rintf", "memset"}


def test_a_policy_of_the_default_recipe_is_refused():
    gentle = replace(load_policy("paper"), airframe=POLICY.airframe)
    with pytest.raises(InputError, match="gentle paths"):
        check_flies_on_board(gentle)


def test_a_rate_that_the_firmware_cannot_keep_is_refused():
    with pytest.raises(InputError, match="does not divide"):
        check_flies_on_board(replace(POLICY, rate=300))
