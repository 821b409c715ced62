"""The one build description, read by pip and by colcon."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

MANIFEST = ElementTree.parse("package.xml").getroot()
NODES = [
    "simulator",
    "reference",
    "pid_expert",
    "nn_controller",
    "command_mux",
    "dagger_trainer",
    "escort_simulator",
    "leader",
    "phase_classifier",
    "fsm_follower",
    "policy_follower",
    "supervisor",
    "cflib_backend",
    "crazyswarm2_backend",
    "recorder",
    "visualizer",
    "player",
]
INTERFACE_GENERATORS = [
    "ament-cmake",
    "ament-cmake-gmock",
    "ament-cmake-gtest",
    "ament-cmake-include-directories",
    "ament-cmake-pytest",
    "ament-cmake-ros",
    "ament-package",
    "python-cmake-module",
    "rosidl-core-generators",
    "rosidl-default-generators",
]


def shared(folder: str, pattern: str) -> tuple[str, list[str]]:
    return f"share/quad_il/{folder}", sorted(str(path) for path in Path(folder).glob(pattern))


setup(
    name="quad_il",
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license="MIT",
    python_requires=">=3.10",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"quad_il": ["py.typed", "config/*/*", "learning/export/templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/quad_il"]),
        ("share/quad_il", ["package.xml"]),
        shared("launch", "*.launch.py"),
        *(shared(str(folder), "*") for folder in sorted(Path("config").iterdir())),
    ],
    install_requires=[
        "matplotlib>=3.6",
        "mcap>=1.6",
        "numba>=0.60",
        "numpy>=1.26",
        "pillow>=9.1",
        "pydantic>=2.7",
        "pytorch-optimizer>=3.4",
        "rich>=13",
        "rosbags>=0.10",
        "ruamel.yaml>=0.19",
        "safetensors>=0.4",
        "scipy>=1.11",
        "threadpoolctl>=3.1",
        "torch>=2.4",
        "typer>=0.15",
        "zstandard>=0.20",
    ],
    extras_require={
        # These wheels would shadow a real ROS 2 installation, so they are never a plain dependency.
        "ros": ["ros-jazzy-rclpy[fastrtps]", "ros-jazzy-common-interfaces"],
        # cflib is GPLv3 and needs NumPy 2.
        "crazyflie": ["cflib>=0.1.34,<0.2"],
        "onnx": ["onnx>=1.15", "onnxruntime>=1.17"],
        "cluster": ["distributed>=2024.1"],
        "rl": ["gymnasium>=1.1", "pettingzoo>=1.25"],
        "dev": [
            "hypothesis",
            "import-linter",
            "mypy",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
        ],
        # What builds test/wire_types with those wheels.
        "wire-types": [
            "catkin-pkg",
            "cmake",
            *(f"ros-jazzy-{name}" for name in INTERFACE_GENERATORS),
        ],
        # colcon runs pytest for a package that names it here.
        "test": ["hypothesis", "pytest", "pytest-timeout"],
    },
    entry_points={
        "console_scripts": [
            "quad-il = quad_il.cli.main:main",
            *(f"{node} = quad_il.ros.{node}:main" for node in NODES),
        ]
    },
)
