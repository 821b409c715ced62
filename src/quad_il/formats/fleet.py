"""The fleet file, which is Crazyswarm2's crazyflies.yaml."""

import copy
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, StrictFloat

from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings, locate, overlay, parse, read_yaml
from quad_il.formats.tracks import MAX_DISTANCE

DEFAULT_FLEET = "flow_pair"
LOOPBACK = "127.0.0.1"
MAX_ROBOTS = 64
LEAST_MARK_DISTANCE = 0.15  # m; any closer, and the propellers of two Crazyflies touch

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")  # it names ROS topics and log files
_RADIO = re.compile(
    r"radio://(\d{1,9}|[0-9A-Fa-f]{10,16}|\*)/(\d{1,3})/(250K|1M|2M)"
    r"(?:/([0-9A-Fa-f]{1,10}))?/?(?:\?[\w=&]+)?"
)
_UDP = re.compile(r"udp://([\w.-]+):(\d{1,5})/?")
_USB = re.compile(r"usb://\d{1,3}")
_FACTORY_ADDRESS = "E7E7E7E7E7"
_HIGHEST_CHANNEL = 125


class Address(NamedTuple):
    drone: str  # the same for any two URIs that reach one drone
    dongle: str | None = None  # the Crazyradio, if it is reached by one
    loopback_port: int | None = None  # if it is a software Crazyflie


@dataclass(frozen=True)
class Robot:
    name: str
    uri: str
    address: Address
    mark: tuple[float, float, float]  # m, its `initial_position`
    settings: Mapping[str, Any]  # its own over its type's, over those of `all`

    @property
    def parameters(self) -> dict[str, float]:
        """Its `firmware_params`, by names such as `stabilizer.controller`."""
        groups = self.settings.get("firmware_params") or {}
        return {f"{g}.{name}": value for g in groups for name, value in groups[g].items()}

    @property
    def logging_rate(self) -> float:
        """Packets a second that its `firmware_logging` asks for."""
        logging = self.settings.get("firmware_logging") or {}
        groups = (logging.get(kind) or {} for kind in ("default_topics", "custom_topics"))
        return sum(topic["frequency"] for group in groups for topic in group.values())


@dataclass(frozen=True)
class Fleet:
    source: str  # where it came from, for messages
    robots: Mapping[str, Robot]  # the enabled Crazyflies, in the file's order
    raw: Mapping[str, Any]  # the whole file, as it was read

    def amended(self, changes: Mapping[str, Any]) -> "Fleet":
        """A checked copy, with the nested mapping `changes` laid over the file's."""
        return parse_fleet(copy.deepcopy(overlay(self.raw, changes)), self.source)

    def roles(self, leader: str = "", followers: Sequence[str] = ()) -> dict[str, Robot]:
        """The robots that fly as `leader`, `follower`, `follower2` and so on."""
        leader = leader or "leader"
        by_name = [name for name in self.robots if name.startswith("follower") and name != leader]
        followers = followers or sorted(by_name, key=lambda name: (len(name), name)) or ["follower"]
        roles = ["leader", "follower", *(f"follower{n + 1}" for n in range(1, len(followers)))]
        names = [leader, *followers]
        for role, name in zip(roles, names, strict=True):
            if name not in self.robots:
                raise InputError(
                    f"{self.source}: no enabled robot is named '{name}', to fly as the {role}; "
                    f"there are {', '.join(self.robots)}. Enable or rename one, or name the "
                    "leader and the followers in the arguments."
                )
            if names.count(name) > 1:
                raise InputError(f"{self.source}: '{name}' is given two roles. Give it one.")
        return {role: self.robots[name] for role, name in zip(roles, names, strict=True)}


class _Section(Settings):
    model_config = ConfigDict(extra="ignore")  # the other keys are Crazyswarm2's business


class _Topic(_Section):
    frequency: float = Field(gt=0, description="Hz")


class _Logging(_Section):
    default_topics: dict[str, _Topic] | None = None
    custom_topics: dict[str, _Topic] | None = None


class _Shared(_Section):
    firmware_params: dict[str, dict[str, StrictFloat]] | None = None
    firmware_logging: _Logging | None = None


class _Type(_Shared):
    connection: str = "crazyflie"


class _Switch(_Section):
    enabled: bool = Field(description="true or false")


_Coordinate = Annotated[float, Field(ge=-MAX_DISTANCE, le=MAX_DISTANCE)]


class _Typed(_Shared):
    type: str = Field(description="a name under robot_types")


class _Placed(_Section):
    uri: str = Field(description="such as radio://0/80/2M/E7E7E7E701")
    initial_position: tuple[_Coordinate, _Coordinate, _Coordinate] = Field(
        description="m: [x, y, z]"
    )


class _File(_Section):
    fileversion: int = Field(default=1, ge=1, le=3, description="the versions known are 1 to 3")
    robots: dict[str, _Switch] = Field(description="one entry for each drone")
    robot_types: dict[str, _Type] = Field(description="one entry for each type that robots name")
    all: _Shared | None = None


def load_fleet(name: str | Path = DEFAULT_FLEET) -> Fleet:
    """A shipped fleet by name, or a crazyflies.yaml."""
    path = locate(name, "fleets")
    return parse_fleet(read_yaml(path), str(path))


def parse_fleet(raw: Any, source: str) -> Fleet:
    file = parse(_File, raw, source)
    robots = {}
    for name in (name for name, switch in file.robots.items() if switch.enabled):
        place, own = f"{source}, robot '{name}'", raw["robots"][name]
        kind = parse(_Typed, own, place).type
        if kind not in file.robot_types:
            raise InputError(
                f"{place}: its type '{kind}' is not under 'robot_types'. Add it there, or use one "
                f"of {', '.join(file.robot_types)}."
            )
        if file.robot_types[kind].connection != "crazyflie":
            continue  # an object that motion capture merely tracks
        if not _NAME.fullmatch(name) or name == "all":
            raise InputError(
                f"{place}: a name starts with a letter, holds up to 64 letters, digits and "
                "underscores, and is not 'all'. Rename it."
            )
        placed = parse(_Placed, own, place)
        settings = overlay(overlay(raw.get("all") or {}, raw["robot_types"][kind]), own)
        address = _address(placed.uri, place)
        robots[name] = Robot(name, placed.uri, address, placed.initial_position, settings)
    if not 1 <= len(robots) <= MAX_ROBOTS:
        raise InputError(
            f"{source}: {len(robots)} Crazyflies are enabled. Set 'enabled: true' on 1 to "
            f"{MAX_ROBOTS} of them."
        )
    for first, second in itertools.combinations(robots.values(), 2):
        _check_apart(first, second, source)
    return Fleet(source, robots, raw)


def _address(uri: str, place: str) -> Address:
    if (radio := _RADIO.fullmatch(uri)) and int(radio[2]) <= _HIGHEST_CHANNEL:
        dongle, channel, rate, address = radio.groups(_FACTORY_ADDRESS)
        return Address(f"{int(channel)}/{rate}/{int(address, 16):010X}", dongle=dongle.upper())
    if (udp := _UDP.fullmatch(uri)) and 0 < (port := int(udp[2])) < 2**16:
        host = LOOPBACK if udp[1].lower() == "localhost" else udp[1].lower()
        return Address(f"{host}:{port}", loopback_port=port if host == LOOPBACK else None)
    if _USB.fullmatch(uri):
        return Address(uri)
    raise InputError(
        f"{place}: '{uri[:80]}' is not a Crazyflie's URI. Write radio://DONGLE/CHANNEL/RATE/"
        f"ADDRESS, such as radio://0/80/2M/E7E7E7E701 (channel 0 to {_HIGHEST_CHANNEL}; rate 250K, "
        f"1M or 2M), or udp://{LOOPBACK}:PORT for a software Crazyflie."
    )


def _check_apart(first: Robot, second: Robot, source: str) -> None:
    both = f"{source}: '{first.name}' and '{second.name}'"
    if first.address.drone == second.address.drone:
        raise InputError(
            f"{both} have the same address, {first.address.drone}. Give each drone its own (a real "
            "one's is set in cfclient, under Connect, Configure 2.x), and write it in 'uri'."
        )
    if (distance := math.dist(first.mark[:2], second.mark[:2])) < LEAST_MARK_DISTANCE:
        raise InputError(
            f"{both} stand on one mark: they are {distance:.2f} m apart. Place them 1 m or more "
            "apart, and write each one's place in its 'initial_position'."
        )
