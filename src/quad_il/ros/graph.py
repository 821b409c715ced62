"""A graph as plain data, which `ros2 launch` and `quad-il run` both start. No rclpy is needed."""

import itertools
import os
import shutil
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field

from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import CONFIG, create_run_folder
from quad_il.formats.settings import SHIPPED, Settings, parse, read_yaml


def local_only(environment: Mapping[str, str]) -> dict[str, str]:
    """What to lay over `environment` to keep DDS on this host.

    SUBNET is nobody's choice: ROS's own setup file exports it. Under it, `/quad_il/start` on any
    computer of the lab would start this one's drones.
    """
    if environment.get("ROS_DISTRO") == "humble":
        return {"ROS_LOCALHOST_ONLY": environment.get("ROS_LOCALHOST_ONLY", "1")}
    reach = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") or "SUBNET"
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST" if reach == "SUBNET" else reach}


LOCAL_ONLY = local_only(os.environ)
LAUNCHER_VARIABLE = "QUAD_IL_LAUNCHER_PID"
LONGEST_SHUTDOWN = 60.0  # s that a node may take to end, as a backend does while it lands


class Output(Settings):
    out: str = Field(default="", description="a new or empty folder; by default a new one in runs/")


class Stepping(Settings):
    lockstep: bool = Field(
        default=False,
        description="time waits for every node, so that a run can be repeated exactly",
    )


class Recording(Settings):
    record: bool = Field(default=False, description="write a rosbag2 to bag/ in the run folder")


class RecorderSettings(Output):
    storage: Literal["sqlite3", "mcap"] = Field(
        default="sqlite3", description="the bag's format; Humble needs a plugin for mcap"
    )


class Observed(RecorderSettings, Recording):
    """The arguments that every graph has."""

    rviz: bool = Field(default=False, description="show the flight in rviz2")
    markers: bool = Field(
        default=False, description="publish what rviz:=true would show, for a viewer of your own"
    )


Arguments = TypeVar("Arguments", bound=Observed)


class Pace(Stepping, Recording):
    real_time_factor: float | None = Field(
        default=None,
        ge=0.01,
        le=100,
        description="simulated seconds per second; by default 1, or unpaced in unwatched lock-step",
    )

    @property
    def pace(self) -> float | None:
        return self.real_time_factor or (None if self.lockstep else 1.0)


@dataclass(frozen=True)
class NodePlan:
    """The graph ends when any of its nodes does, unless that one is `expendable`."""

    executable: str
    parameters: Mapping[str, Any]
    expendable: bool = False
    remappings: Mapping[str, str] = field(default_factory=dict)
    apart: bool = False  # has its own process even under `quad-il run`, so that it delays nobody
    package: str = "quad_il"
    arguments: tuple[str, ...] = ()
    name: str = ""  # where a graph has several of one executable

    @property
    def remapping_arguments(self) -> list[str]:
        renaming = {"__node": self.name} if self.name else {}
        rules = (("-r", f"{old}:={new}") for old, new in {**renaming, **self.remappings}.items())
        return ["--ros-args", *itertools.chain.from_iterable(rules)]


def node(
    executable: str,
    settings: type[BaseModel],
    arguments: BaseModel,
    /,
    *,
    expendable: bool = False,
    use_sim_time: bool = True,
    **given: Any,
) -> NodePlan:
    """A node whose parameters are `given`, or else the graph's arguments of the same names."""
    values = {**dict(arguments), **given}
    parameters = {
        name: values[name] for name in settings.model_fields if values.get(name) is not None
    }
    return NodePlan(executable, {**parameters, "use_sim_time": use_sim_time}, expendable)


class Run(NamedTuple):
    folder: Path
    nodes: list[NodePlan]


@dataclass(frozen=True)
class Graph(Generic[Arguments]):
    name: str
    description: str
    arguments: type[Arguments]
    check: Callable[[Arguments], Mapping[str, Any]]
    """Reads every file that the arguments name, and returns what defaults resolved to."""
    nodes: Callable[[Arguments, Path], list[NodePlan]]
    claims: list[socket.socket] = field(default_factory=list)

    def declared_arguments(self) -> list[tuple[str, str, str]]:
        """The name, the default as text, and the description of each argument."""
        return [
            (name, _as_text(argument.default), argument.description or "")
            for name, argument in self.arguments.model_fields.items()
        ]

    def prepare(self, given: Mapping[str, str]) -> Run:
        """Check everything, so that bad input starts no node. Then make the run folder."""
        arguments = parse(self.arguments, {k: v for k, v in given.items() if v != ""}, self.name)
        if isinstance(arguments, Pace) and (arguments.rviz or arguments.markers):
            watchable = {"real_time_factor": arguments.real_time_factor or 1.0}
            arguments = arguments.model_copy(update=watchable)
        config = arguments.model_dump(mode="json") | dict(self.check(arguments))
        if arguments.rviz and not shutil.which("rviz2"):
            raise InputError(
                "rviz2 was not found. Install and source it, or leave rviz:=true out and watch the "
                "flight afterwards with `quad-il evaluate FOLDER --animate`."
            )
        if (lock := claim("graph")) is None:  # two graphs would fly each other's drones
            raise InputError(
                "another quad_il graph is running in this ROS domain. Wait for it to end, or set "
                "ROS_DOMAIN_ID to another number."
            )
        self.claims.append(lock)
        folder = create_run_folder(config.pop("out"), self.name, config)
        nodes = self.nodes(arguments, folder)
        return Run(folder, [*nodes, *_observers(arguments, folder, nodes)])


def _observers(arguments: Observed, folder: Path, nodes: list[NodePlan]) -> list[NodePlan]:
    """They share the graph's clock and topic names, and the graph does not depend on them."""
    clock = {"use_sim_time": nodes[0].parameters["use_sim_time"]}
    remappings = {old: new for plan in nodes for old, new in plan.remappings.items()}
    plans = []
    if arguments.record:
        plans.append(node("recorder", RecorderSettings, arguments, out=str(folder), **clock))
    if arguments.rviz or arguments.markers:
        plans.append(node("visualizer", Output, arguments, out=str(folder), **clock))
    if arguments.rviz:
        kind = "escort" if read_yaml(folder / CONFIG).get("settings") else "tracking"
        view = shutil.copy(SHIPPED / "rviz" / f"{kind}.rviz", folder)  # rviz2 saves over its file
        plans.append(NodePlan("rviz2", clock, package="rviz2", arguments=("-d", str(view))))
    return [replace(plan, expendable=True, apart=True, remappings=remappings) for plan in plans]


def _as_text(default: Any) -> str:
    if default is None:
        return ""
    return str(default).lower() if isinstance(default, bool) else str(default)


def claim(purpose: str) -> socket.socket | None:
    """A lock on this host and ROS domain, unless another process holds it.

    It is a name in Linux's abstract socket space, which is freed when its holder ends.
    """
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0quad_il/{purpose}/{os.environ.get('ROS_DOMAIN_ID') or 0}")
    except OSError:
        lock.close()
        return None
    return lock
