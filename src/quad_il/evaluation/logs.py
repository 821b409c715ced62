"""What was logged of a flight, whatever it was stored in."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quad_il.flight.references import Array

Stamps = NDArray[np.int64]  # ns

MAX_DRONES = 64
MAX_HOURS = 100.0
LONGEST_GAP = 0.5  # s, across which a position is still interpolated
_AT_REST = {
    "position": [0, 0, 0],
    "velocity": [0, 0, 0],
    "attitude": [0, 0, 0, 1],
    "rates": [0, 0, 0],
}


@dataclass(frozen=True)
class Series:
    """Samples with rising stamps. Columns are named as in `formats.bag_messages`."""

    stamp: Stamps
    columns: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, columns: dict[str, NDArray[Any]]) -> "Series":
        """From messages in any order. Of those that share a stamp, the first stands."""
        series = cls(columns["stamp"], {k: v for k, v in columns.items() if k != "stamp"})
        if (np.diff(series.stamp) > 0).all():
            return series
        return series.take(np.unique(series.stamp, return_index=True)[1])

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    def take(self, rows: Any) -> "Series":
        return Series(self.stamp[rows], {key: value[rows] for key, value in self.columns.items()})

    def latest(self, column: str, stamps: Stamps, before: Any) -> NDArray[Any]:
        """What was last said by each of `stamps`, or `before` if nothing was."""
        rows = np.searchsorted(self.stamp, stamps, "right") - 1
        values = self[column][rows]
        return np.where((rows >= 0).reshape(-1, *[1] * (values.ndim - 1)), values, before)

    def said(self, stamps: Stamps) -> NDArray[np.bytes_]:
        """The word that held at each of `stamps`; none before the first and after the last."""
        return np.where(stamps <= self.stamp[-1], self.latest("word", stamps, b""), b"")

    def motion_rows(self, kind: Any = np.float32) -> Array:
        """(samples, 13), as `MOTION_COLUMNS`. What was not logged is as at rest."""
        parts = [self.columns.get(name, at_rest) for name, at_rest in _AT_REST.items()]
        shaped = [np.broadcast_to(part, (len(self.stamp), np.shape(part)[-1])) for part in parts]
        return np.concatenate(shaped, axis=1, dtype=kind)

    def exactly(self, column: str, stamps: Stamps) -> Array:
        """(stamps, n), with NaN where no sample has that stamp."""
        rows = np.searchsorted(self.stamp, stamps).clip(max=len(self.stamp) - 1)
        return np.where((self.stamp[rows] == stamps)[:, None], self[column][rows], np.nan)

    def between(self, column: str, stamps: Stamps) -> Array:
        """(stamps, n), interpolated; with NaN outside the series and in its gaps."""
        own, wanted = (seconds(each, self.stamp[0]) for each in (self.stamp, stamps))
        values = np.column_stack([np.interp(wanted, own, axis) for axis in self[column].T])
        later = np.searchsorted(own, wanted).clip(max=len(own) - 1)
        longest = max(LONGEST_GAP, 3 * np.median(np.diff(own))) if len(own) > 1 else 0
        is_within = (wanted > 0) & (wanted < own[-1]) & (own[later] - own[later - 1] <= longest)
        return np.where((is_within | (own[later] == wanted))[:, None], values, np.nan)


@dataclass
class Log:
    """Each drone's signals, named as its topics are: odom, truth, reference, phase and so on."""

    source: Path
    drones: dict[str, dict[str, Series]]
    config: dict[str, Any] = field(default_factory=dict)  # of the run, if it was one of ours
    outcome: dict[str, Any] = field(default_factory=dict)  # as `read_outcome` gives it
    origins: dict[str, str] = field(default_factory=dict)  # each drone's topic or file
    notes: list[str] = field(default_factory=list)
    is_our_bag: bool = False  # its drones are under our own topics
    scored_seconds: float | None = None  # where the log itself cannot tell

    @property
    def start(self) -> int:
        return min(int(self.motion(drone).stamp[0]) for drone in self.drones)

    def motion(self, drone: str) -> Series:
        signals = self.drones[drone]
        return signals.get("truth") or signals["odom"]


class Curve(NamedTuple):
    time: Array  # s, from the start of the log
    values: NDArray[Any]


def word_cells(said: NDArray[np.bytes_]) -> NDArray[np.str_]:
    """Words for a CSV file. Of a user's word, nothing is left that could part or start a cell."""
    words, rows = np.unique(said, return_inverse=True)
    return np.array([re.sub(r"\W", "_", word.decode(errors="replace")[:40]) for word in words])[
        rows
    ]


def seconds(stamps: Stamps, start: Any) -> Array:
    return (stamps - start) / 1e9
