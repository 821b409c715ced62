import ctypes
import importlib.util
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from quad_il.control.policy import load_policy
from quad_il.flight.airframe import load_airframe
from quad_il.ros.graph import claim

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Domains up to 101 are safe on Linux.
_DOMAINS = (1 + (os.getpid() * 37 + index) % 100 for index in itertools.count())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def paper():
    return load_airframe("paper")


@pytest.fixture(scope="session")
def shipped_policy():
    return load_policy("paper")


@pytest.fixture
def ros_domain(monkeypatch):
    """A ROS domain of this test's own, on this host only."""
    pytest.importorskip("rclpy")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    for domain in _DOMAINS:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
        if lock := claim("test"):  # tests run side by side
            break
    with lock:
        yield


@pytest.fixture
def wire_types(monkeypatch):
    """The environment, set here and for subprocesses, in which `crazyflie_interfaces` imports."""
    prefix = Path(__file__).parents[1] / ".venv" / "wire_types"
    packages = prefix / "lib" / "python{}.{}".format(*sys.version_info) / "site-packages"
    if packages.exists() and Path(sys.prefix).resolve() == prefix.parent.resolve():
        monkeypatch.syspath_prepend(packages)
        for name, folder in {"PYTHONPATH": packages, "LD_LIBRARY_PATH": prefix / "lib"}.items():
            monkeypatch.setenv(name, str(folder), prepend=os.pathsep)
        for library in (prefix / "lib").glob("*typesupport*.so"):
            ctypes.CDLL(library)  # ROS opens them by name, and this process's search path is fixed
    elif not importlib.util.find_spec("crazyflie_interfaces"):
        pytest.skip("crazyflie_interfaces is missing: `make test` builds it, given a C++ compiler")
    return dict(os.environ)


@pytest.fixture
def quad_il(tmp_path):
    """Runs the command in a fresh process, and checks its exit status."""

    def run(*words, status=0):
        command = [sys.executable, "-m", "quad_il", *map(str, words)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return json.loads(result.stdout) if "--json" in words and status < 2 else result

    return run
