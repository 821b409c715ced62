"""The built-in experts by name, and experts that users write in batched NumPy."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quad_il.compute.lanes import by_field, pack
from quad_il.compute.records import from_array
from quad_il.control import cockpit
from quad_il.control.cockpit import Cockpit
from quad_il.control.feed_forward_pid import derive_feed_forward_gains
from quad_il.control.geometric import derive_geometric_gains
from quad_il.control.layouts import LayoutName
from quad_il.control.pid import derive_gains
from quad_il.flight.airframe import Airframe
from quad_il.flight.geometry import Vec3
from quad_il.flight.references import Array, Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation
from quad_il.formats.errors import InputError


class BuiltIn(NamedTuple):
    code: int  # for kernels
    derive_gains: Callable[[Airframe], tuple[Any, ...]]


ExpertName = Literal["pid", "pid_ff", "geometric"]  # the keys of `BUILT_IN`, for settings

PID, GEOMETRIC = "pid", "geometric"
BUILT_IN = {
    PID: BuiltIn(cockpit.PID, derive_gains),
    "pid_ff": BuiltIn(cockpit.FEED_FORWARD_PID, derive_feed_forward_gains),
    GEOMETRIC: BuiltIn(cockpit.GEOMETRIC, derive_geometric_gains),
}


@dataclass(frozen=True)
class Moment:
    """One step of a batch, as sensed. Arrays have a row per drone; units are SI."""

    airframe: Airframe
    step: int  # 0 in the first step of a new batch
    dt: float
    position: Array  # (n, 3) world frame
    velocity: Array  # (n, 3) world frame
    attitude: Array  # (n, 4) quaternion x, y, z, w
    rates: Array  # (n, 3) body frame
    target_position: Array  # (n, 3)
    target_velocity: Array
    target_acceleration: Array
    target_jerk: Array
    target_snap: Array
    target_yaw: Array  # (n,)
    target_yaw_rate: Array  # (n,)
    last_command: Array  # (n, 4) what flew in the previous step, which may be the student's

    def records(self) -> tuple[Observation, Setpoint]:
        """The same as the package's own controllers take it."""
        motion = np.hstack([self.position, self.velocity, self.attitude, self.rates])
        path = self.target_position, self.target_velocity, self.target_acceleration
        vectors = (Vec3(*each.T) for each in (*path, self.target_jerk, self.target_snap))
        target = Setpoint(*vectors)._replace(yaw=self.target_yaw, yaw_rate=self.target_yaw_rate)
        return from_array(Observation, motion), target


UserExpert: TypeAlias = Callable[[Moment], ArrayLike] | type
"""Returns (n, 4): thrust and three torques. A class is instantiated anew for every batch."""

Expert: TypeAlias = str | UserExpert


def load_expert(name: str) -> Expert:
    """A built-in's name, or the object that `module:callable` or `file.py:callable` names."""
    if name.lower() in BUILT_IN:
        return name.lower()
    place, _, attribute = name.rpartition(":")
    if not place or not attribute:
        raise InputError(
            f"there is no expert '{name}'. Choose one of {', '.join(BUILT_IN)}, or name your own "
            "as module:callable or file.py:callable."
        )
    try:
        module = _import(place)
    except Exception as error:
        raise InputError(
            f"expert '{name}' cannot be imported: {_describe(error)}. Modules are looked for in "
            "the current folder and on PYTHONPATH."
        ) from error
    expert = getattr(module, attribute, None)
    if not callable(expert):
        raise InputError(f"'{place}' has no function or class '{attribute}'. Check the name.")
    return expert


def _import(place: str) -> ModuleType:
    file = Path(place).expanduser()
    if file.suffix != ".py":
        sys.path.append(str(Path.cwd()))
        return importlib.import_module(place)
    sys.path.append(str(file.resolve().parent))  # for the file's own imports
    spec = importlib.util.spec_from_file_location(f"quad_il_expert_{file.stem}", file)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def usual_layout(expert: Expert) -> LayoutName:
    """The paper's features hold all that the PID uses, and no feed-forward."""
    return "paper" if expert == PID else "agile"


def expert_name(expert: Expert) -> str:
    """A built-in's name, or `module:name`, which no built-in has."""
    if isinstance(expert, str):
        return expert
    named = expert if hasattr(expert, "__qualname__") else type(expert)
    return f"{named.__module__.removeprefix('quad_il_expert_')}:{named.__qualname__}"


class Outsider:
    """Has a user's expert write the labels of one batch, and checks what it returns."""

    def __init__(self, expert: UserExpert, airframe: Airframe, count: int, dt: float) -> None:
        self._name = expert_name(expert)
        self._airframe, self._count, self._dt = airframe, count, dt
        self._expert = self._call(expert) if inspect.isclass(expert) else expert

    def label(self, seats: Cockpit, step: int, flying: NDArray[np.bool_]) -> None:
        """The rows of drones that have crashed are shown as at rest, so that they hold no NaN."""
        sensed, target, flown = (
            by_field(lanes, self._count).T.astype(float)
            for lanes in (seats.sensed, seats.targets, seats.flown)
        )
        flying = flying & np.isfinite(sensed).all(axis=1)
        sensed[~flying], flown[~flying] = 0.0, 0.0
        sensed[~flying, :3], sensed[~flying, 9] = target[~flying, :3], 1.0
        motion = sensed[:, :3], sensed[:, 3:6], sensed[:, 6:10], sensed[:, 10:]
        path = [target[:, first : first + 3] for first in range(0, 15, 3)]
        moment = Moment(self._airframe, step, self._dt, *motion, *path, *target.T[15:17], flown)  # type: ignore[call-arg]
        labels = self._checked(self._call(self._expert, moment), step, flying)
        seats.labels[:] = pack(from_array(Wrench, labels), self._count)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise InputError(
                f"expert '{self._name}' failed: {_describe(error)}. It is called with one "
                "Moment; a class is first made with no arguments."
            ) from error

    def _checked(self, answer: Any, step: int, flying: NDArray[np.bool_]) -> Array:
        try:
            labels = np.asarray(answer, float)
            given = f"shape {labels.shape}" if labels.ndim else repr(answer)
        except (TypeError, ValueError, RuntimeError) as error:  # torch raises the last
            labels, given = np.empty(0), f"a {type(answer).__name__} that is no array ({error})"
        if labels.shape != (self._count, 4):
            raise InputError(
                f"expert '{self._name}' returned {given} for {self._count} drones. Return shape "
                f"({self._count}, 4): thrust in N, then three torques in N·m."
            )
        if not np.isfinite(labels[flying]).all():
            raise InputError(
                f"expert '{self._name}' returned a NaN or an infinity, {step * self._dt:g} s into "
                "a flight. Look for a division by zero."
            )
        return labels


def _describe(error: Exception) -> str:
    """The exception, and the innermost line that belongs to neither Python nor a library."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", __file__, sys.prefix, sys.base_prefix))
    ]
    place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}: {error}"
