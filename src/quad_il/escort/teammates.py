"""What a policy is shown of the other followers.

A follower counts its mates anticlockwise from itself, so what it sees depends neither on their
names nor on which way the formation faces, and all followers can share one policy.
"""

from typing import Any

import numpy as np

from quad_il.control.network import Floats
from quad_il.safety.plane import Codes

_FARTHEST = 3.0  # m; a mate further off looks as if it were this far


def team_feature_names(followers: int) -> tuple[str, ...]:
    if followers == 1:
        return ()
    parts = ("bearing", "out", "around")
    return ("rank", *(f"mate_{nth}_{part}" for part in parts for nth in range(1, followers)))


def mates(offsets: Any) -> Codes:
    """(flights, followers, followers - 1): each one's mates in turn, from offsets as x + iy."""
    count, order = offsets.shape[1], np.argsort(np.angle(offsets), axis=1)
    turns = (np.argsort(order, axis=1)[..., None] + np.arange(1, count)) % count
    return np.take_along_axis(order[:, None], turns, axis=2)


def team_features(offsets: Any, leader_velocity: Any) -> Floats:
    """(flights, followers, features), from each one's offset to the leader as last heard.

    `rank` runs from -1 to 1, from the right of the leader's course to the left. A mate's bearing
    is in rad beyond where even spacing would have it, and its place is in the polar frame.
    """
    offsets, count = np.nan_to_num(offsets), offsets.shape[1]
    aside = (offsets * np.conj(leader_velocity)).imag
    rank = np.sign(aside[..., None] - aside[:, None]).sum(axis=2, keepdims=True) / (count - 1)

    others = np.take_along_axis(offsets[:, None], mates(offsets), axis=2)
    others = others * np.exp(-1j * np.angle(offsets))[..., None]
    bearings = np.angle(others) % (2 * np.pi) - 2 * np.pi * np.arange(1, count) / count
    apart = others - np.abs(offsets)[..., None]
    apart *= _FARTHEST / np.maximum(np.abs(apart), _FARTHEST)
    return np.concatenate([rank, bearings, apart.real, apart.imag], axis=2, dtype=np.float32)
