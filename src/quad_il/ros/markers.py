"""The shapes that the visualizer draws, all in the world frame."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from geometry_msgs.msg import Point, Pose
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from quad_il.ros.messages import WORLD
from quad_il.safety.limits import Geofence

Place = Sequence[float]  # m

_TEXT_HEIGHT = 0.09  # m
_LINE_WIDTH = 0.008  # m
_ROTOR_SHARE = 0.55  # of the arm's length, as its radius


def _marker(name: str, kind: int, colour: str, at: Place = (0, 0, 0)) -> Marker:
    """It has no stamp, which tells rviz2 to show it whatever its own clock says."""
    marker = Marker(ns=name, type=kind)
    marker.header.frame_id = WORLD
    marker.pose.position = _point(at)
    red, green, blue = (part / 255 for part in bytes.fromhex(colour[1:]))
    marker.color = ColorRGBA(r=red, g=green, b=blue, a=1.0)
    return marker


def _point(place: Place) -> Point:
    x, y, z = map(float, place)
    return Point(x=x, y=y, z=z)


def _lines(name: str, colour: str, strokes: Iterable[Sequence[Place]]) -> Marker:
    marker = _marker(name, Marker.LINE_LIST, colour)
    marker.scale.x = _LINE_WIDTH
    marker.points = [_point(end) for stroke in strokes for pair in pairwise(stroke) for end in pair]
    return marker


def _circle(x: float, y: float, radius: float, sides: int) -> list[Place]:
    angles = (2 * math.pi * side / sides for side in range(sides + 1))
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle), 0) for angle in angles]


def body(name: str, colour: str, arm_length: float) -> Marker:
    """Four arms with rotors, and a nose along x. The caller sets its pose."""
    lever = arm_length / math.sqrt(2)
    hubs = [(x, y) for x in (lever, -lever) for y in (lever, -lever)]
    arms = [[(0, 0, 0), (x, y, 0)] for x, y in (*hubs, (1.5 * arm_length, 0))]
    rotors = [_circle(x, y, _ROTOR_SHARE * arm_length, 10) for x, y in hubs]
    return _lines(name, colour, [*arms, *rotors])


def ring(name: str, colour: str, radius: float) -> Marker:
    return _lines(name, colour, [_circle(0, 0, radius, 48)])


def fence(name: str, colour: str, geofence: Geofence) -> Marker:
    (west, east), (south, north) = geofence.x, geofence.y
    corners = [(west, south), (east, south), (east, north), (west, north)]
    levels = [[(x, y, z) for x, y in (*corners, corners[0])] for z in (0, geofence.ceiling)]
    posts = [[(x, y, 0), (x, y, geofence.ceiling)] for x, y in corners]
    return _lines(name, colour, [*levels, *posts])


def tail(name: str, colour: str, poses: Iterable[Pose]) -> Marker:
    marker = _marker(name, Marker.LINE_STRIP, colour)
    marker.scale.x, marker.points = _LINE_WIDTH, [pose.position for pose in poses]
    return marker


def ball(name: str, colour: str, at: Place, diameter: float = 0.06) -> Marker:
    marker = _marker(name, Marker.SPHERE, colour, at)
    marker.scale.x = marker.scale.y = marker.scale.z = diameter
    return marker


def label(name: str, colour: str, over: Place, lines: Sequence[str]) -> Marker:
    x, y, z = over
    marker = _marker(
        name, Marker.TEXT_VIEW_FACING, colour, (x, y, z + _TEXT_HEIGHT * (1 + len(lines)))
    )
    marker.scale.z, marker.text = _TEXT_HEIGHT, "\n".join(lines)
    return marker
