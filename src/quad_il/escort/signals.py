"""Signals as data: the motion of each gesture, and what the followers do about it."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from quad_il.escort.settings import TICK, EscortSettings, Phase
from quad_il.flight.references import Array
from quad_il.formats.settings import Settings, SettingsFile, locate, parse, read_settings

SHIPPED_VOCABULARY = "gestures"
LONGEST_GESTURE = 4.0  # s, which is what a classifier remembers
MAX_SIGNALS = 16
_SMALLEST = 0.05  # m

# What a classifier can say of a motion. The gestures of its vocabulary follow these.
NO_SIGNAL, UNKNOWN, ACKNOWLEDGEMENT, FIRST_GESTURE = range(4)
BUILT_IN_WORDS = ("none", "unknown", "acknowledgement")
TALLY = ("calls_acknowledged", "calls_unanswered")  # what a leader counts


def _rising(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("falls. Give it as [least, most].")
    return bounds


_Coordinate = Annotated[float, Field(ge=-10, le=10, strict=True)]
_Size = Annotated[float, Field(ge=0.01, le=1, strict=True)]
_Seconds = Annotated[float, Field(ge=1.5, le=LONGEST_GESTURE, strict=True)]


@functools.cache
def _spline_basis(points: int) -> Any:
    from scipy.interpolate import CubicSpline  # slow to import, and most flights make no gesture

    knots = np.linspace(0, 1, points + 2)
    return CubicSpline(knots, np.eye(points + 2)[:, 1:-1], bc_type="clamped")


def trace_out(path: Any, seconds: float) -> Array:
    """(ticks + 1, 3): from rest at the origin, smoothly through `path`, and back to rest."""
    return _spline_basis(len(path))(np.linspace(0, 1, round(seconds / TICK) + 1)) @ np.array(path)


def overspeed(offsets: Array, limits: EscortSettings) -> float:
    """How many times too large a motion is for a leader to fly; 1 or less if it can."""
    velocity = np.diff(offsets, axis=0) / TICK
    return max(
        np.hypot(*velocity[:, :2].T).max() / limits.leader_speed_max,
        np.abs(velocity[:, 2]).max() / limits.vertical_speed_max,
        np.linalg.norm(np.diff(velocity, axis=0), axis=1).max() / TICK / limits.acceleration_max,
    )


class Motion(Settings):
    path: tuple[tuple[_Coordinate, _Coordinate, _Coordinate], ...] = Field(
        min_length=1, max_length=24, description="points [forward, left, up], in units of 'size'"
    )
    size: Annotated[tuple[_Size, _Size], AfterValidator(_rising)] = Field(
        description="m: [least, most]"
    )
    seconds: Annotated[tuple[_Seconds, _Seconds], AfterValidator(_rising)] = Field(
        description="s: [least, most]"
    )

    @model_validator(mode="after")
    def _can_be_flown(self) -> "Motion":
        sharpest = self.size[1] * trace_out(self.path, self.seconds[0])
        if self.size[0] * np.linalg.norm(self.path, axis=1).max() < _SMALLEST:
            raise ValueError(f"is too small to see. Make it reach {_SMALLEST:g} m or more.")
        if (excess := overspeed(sharpest, EscortSettings())) > 1:
            raise ValueError(
                f"is {excess:.2f} times too fast to fly at its largest and quickest. "
                "Lower 'size', or raise 'seconds'."
            )
        return self

    def offsets(self, rng: np.random.Generator | None = None) -> Array:
        """(ticks + 1, 3) m, at a random size and tempo, or else at the middle of their ranges."""
        size, seconds = (rng.uniform(*r) if rng else np.mean(r) for r in (self.size, self.seconds))
        return size * trace_out(self.path, float(seconds))


class Response(Settings):
    """What is left out stays as it was, so a signal that is repeated changes nothing more."""

    spread: float | None = Field(default=None, ge=1, le=3, description="scales the formation")
    above: float | None = Field(default=None, ge=0, le=1, description="m above the leader")
    orbit_speed: float | None = Field(default=None, ge=-1, le=1, description="m/s, anticlockwise")
    then: Literal["escort", "stay", "home"] = "escort"


class Signal(Motion):
    response: Response = Field(description="spread, above, orbit_speed, then")


class VocabularyFile(SettingsFile):
    extends: Literal["gestures"] | None = Field(default=None, description="the shipped signals")
    signals: dict[str, Signal] = Field(min_length=1, max_length=MAX_SIGNALS)
    acknowledgement: Motion | None = None

    @field_validator("signals")
    @classmethod
    def _names_are_free(cls, signals: dict[str, Signal]) -> dict[str, Signal]:
        for name in signals:
            if name in (*BUILT_IN_WORDS, *map(str, Phase)):
                raise ValueError(f"cannot name one '{name}', which has a meaning. Rename it.")
            if not re.fullmatch("[a-z][a-z0-9_]{0,23}", name):
                raise ValueError(
                    f"cannot name one {name[:30]!r}. Use up to 24 of a-z, 0-9 and _, "
                    "starting with a letter."
                )
        return signals


class Vocabulary(VocabularyFile):
    acknowledgement: Motion

    @property
    def words(self) -> tuple[str, ...]:
        """The name of each code."""
        return (*BUILT_IN_WORDS, *self.signals)

    @property
    def motions(self) -> dict[int, Motion]:
        return dict(enumerate([self.acknowledgement, *self.signals.values()], ACKNOWLEDGEMENT))

    @property
    def reach(self) -> float:
        """m, the furthest that a gesture takes the leader horizontally."""
        return max(
            float(np.hypot(*trace_out(each.path, LONGEST_GESTURE)[:, :2].T).max()) * each.size[1]
            for each in self.signals.values()
        )

    def sends_home(self, codes: Iterable[int]) -> bool:
        """Whether any of these gestures does, after which the followers read no more."""
        return any(self.signals[self.words[code]].response.then == "home" for code in codes)


def load_vocabulary(name: str | Path) -> Vocabulary:
    """A file that gives no acknowledgement gets the shipped one."""
    path = locate(name, "signals")
    own = read_settings(VocabularyFile, path)
    shipped = read_settings(Vocabulary, locate(SHIPPED_VOCABULARY, "signals"))
    values = {
        "signals": (shipped.signals if own.extends else {}) | own.signals,
        "acknowledgement": own.acknowledgement or shipped.acknowledgement,
    }
    return parse(Vocabulary, values, path)
