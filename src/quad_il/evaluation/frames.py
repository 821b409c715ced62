"""The frames of /tf as tracks in the root of their tree."""

from collections.abc import Mapping

import numpy as np

from quad_il.compute.records import from_array, to_array
from quad_il.evaluation.logs import Series
from quad_il.flight.geometry import Quat, Vec3, to_world
from quad_il.flight.references import Array
from quad_il.formats.bag_messages import Columns

_DEEPEST = 32
_FIXED_BY_CONVENTION = ("earth", "map", "odom")  # REP 105: they move only to correct a drift


def frame_tracks(transforms: Mapping[str, Columns], only: str | None = None) -> dict[str, Series]:
    """One frame, or else the bodies: the moving frames that hang from no other body."""
    links: dict[str, tuple[str, Series]] = {}
    for columns in transforms.values():
        for child in np.unique(columns["child"]):
            rows = np.flatnonzero(columns["child"] == child)
            rows = rows[columns["frame"][rows] == columns["frame"][rows[-1]]]
            series = Series.of(
                {key: columns[key][rows] for key in ("stamp", "position", "attitude")}
            )
            links[_name(child)] = _name(columns["frame"][rows[-1]]), series

    def ancestors(frame: str) -> list[str]:
        chain: list[str] = []
        while (frame := links[frame][0]) in links and len(chain) < _DEEPEST:
            chain.append(frame)
        return chain

    def is_body(frame: str) -> bool:
        is_fixed = frame.rpartition("/")[2] in _FIXED_BY_CONVENTION
        return not is_fixed and len(links[frame][1].stamp) > 1

    if only is None:
        frames = [f for f in links if is_body(f) and not any(map(is_body, ancestors(f)))]
    else:
        frames = [only] if only in links else []
    return {f: _in_root(links[f][1], [links[above][1] for above in ancestors(f)]) for f in frames}


def _name(frame: bytes) -> str:
    return frame.decode(errors="replace").lstrip("/")


def _in_root(track: Series, parents: list[Series]) -> Series:
    position, attitude = track["position"], track["attitude"]
    for parent in parents:
        turn = parent.latest("attitude", track.stamp, parent["attitude"][0])
        shift = parent.latest("position", track.stamp, parent["position"][0])
        position = shift + to_array(to_world(from_array(Quat, turn), from_array(Vec3, position)))
        attitude = _product(turn, attitude)
    return Series(track.stamp, {"position": position, "attitude": attitude})


def _product(first: Array, second: Array) -> Array:
    """Of (rows, 4) quaternions. scipy would refuse the NaN or zeros of a body that was lost."""
    (u, a), (v, b) = (np.hsplit(each, [3]) for each in (first, second))
    return np.hstack([a * v + b * u + np.cross(u, v), a * b - (u * v).sum(axis=1, keepdims=True)])
