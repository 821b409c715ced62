"""The `visualizer` node: markers, paths and /tf for rviz2, from whatever drones it finds."""

import math
import os
from collections import deque
from functools import partial
from itertools import islice
from pathlib import Path as FilePath
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Pose, PoseStamped, TransformStamped
from nav_msgs.msg import Odometry, Path
from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from trajectory_msgs.msg import MultiDOFJointTrajectory
from visualization_msgs.msg import Marker, MarkerArray

from quad_il.compute.records import flatten
from quad_il.escort.settings import MAX_FOLLOWERS, EscortSettings, Phase
from quad_il.escort.slots import SlotRule, Slots, true_places
from quad_il.evaluation.figures import GREEN, GREY, RED, series_colour
from quad_il.formats.run_folder import CONFIG, in_order
from quad_il.formats.settings import parse, read_yaml
from quad_il.ros import markers, messages, qos, topics
from quad_il.ros.discovery import find_topics
from quad_il.ros.graph import Output
from quad_il.ros.node import WARN, Node
from quad_il.ros.process import run_node

try:
    from tf2_msgs.msg import TFMessage
except ImportError:  # the pip wheels of ROS lack it, as they lack rviz2
    TFMessage = None

_FRAME_PERIOD, _PATH_PERIOD = 0.05, 0.5  # s
_PATH_POINTS, _TAIL_POINTS = 1000, 40
_PATH_STEP = 0.03  # m
_LEAST_ARM = 0.07  # m; a Crazyflie is drawn half as large again, to be seen across a room
_CAPTIONS = {
    topics.PILOT: "{}",
    topics.PHASE_TRUE: "true:{}",
    topics.PHASE: "read:{}",
    topics.STATE: "{}",
}
_INPUTS = {
    **dict.fromkeys((topics.ODOM, topics.TRUTH), Odometry),
    **dict.fromkeys((topics.PHASE_TRUE, topics.PHASE, topics.STATE), DiagnosticArray),
    **dict.fromkeys((topics.PILOT, topics.PROGRESS), String),
    topics.REFERENCE: MultiDOFJointTrajectory,
}
_PHASES = {str(phase): phase for phase in Phase}


class VisualizerNode(Node[Output]):
    """It keeps only the latest message of each topic, and decodes it when it draws."""

    name, settings_type = "visualizer", Output

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        file = FilePath(self.settings.out, CONFIG)
        config = read_yaml(file) if self.settings.out else {}
        self._arm = max(config.get("airframe", {}).get("arm_length", 0), _LEAST_ARM)
        self._formation = parse(EscortSettings, config.get("settings") or {}, file)
        self._subscribed: set[str] = set()
        self._heard: dict[str, dict[str, bytes]] = {}  # by drone and topic
        self._trails: dict[str, tuple[Any, deque[PoseStamped]]] = {}  # with their publishers
        self._bodies: dict[str, Marker] = {}
        self._rule = SlotRule(
            self._formation.ring, self._formation.trail, self._formation.speed_max
        )
        self._slots = Slots(self._rule)
        self._drawn_at = -math.inf
        self._fence = markers.fence("geofence", RED, self._formation.geofence)
        self._orbit = markers.ring("orbit", GREEN, self._formation.ring)
        self._markers = self.create_publisher(MarkerArray, topics.MARKERS, qos.LATCHED)
        self._transforms = None
        if TFMessage is None:
            self.report(WARN, "tf2_msgs is not installed, so there is no /tf. All else is drawn.")
        elif config.get("backend") != "crazyswarm2":  # whose server gives these frames itself
            self._transforms = self.create_publisher(TFMessage, topics.TF, qos.RELIABLE)
        self.create_wall_timer(_FRAME_PERIOD, self._draw)
        self.create_wall_timer(_PATH_PERIOD, self._discover)
        self.create_wall_timer(_PATH_PERIOD, self._publish_paths)

    def _discover(self) -> None:
        for found in find_topics(self, self._subscribed):
            if (topic := topics.leaf(found.name)) in _INPUTS and found.publishers:
                self._subscribed.add(found.name)
                keep = partial(
                    self._heard.setdefault(topics.drone(found.name), {}).__setitem__, topic
                )
                profile = qos.LATCHED if found.is_latched else qos.stream(lockstep=False)
                self.create_subscription(_INPUTS[topic], found.name, keep, profile, raw=True)

    def _draw(self) -> None:
        drones = {
            drone: {
                t: deserialize_message(data, _INPUTS[t]) for t, data in self._heard[drone].items()
            }
            for drone in in_order(self._heard)
        }
        motions = {
            drone: motion
            for drone, said in drones.items()
            if (motion := said.get(topics.TRUTH) or said.get(topics.ODOM))
            and math.isfinite(sum(flatten(messages.read_odometry(motion))))
        }
        if not motions:
            return
        now = messages.read_time(next(iter(motions.values())).header.stamp)
        if now < self._drawn_at:  # a replay has looped
            self._slots = Slots(self._rule)
            for _, trail in self._trails.values():
                trail.clear()
        elapsed, self._drawn_at = min(max(now - self._drawn_at, 0.0), 1.0), now
        shapes = []
        for number, (drone, motion) in enumerate(motions.items()):
            shapes += self._drone(drone, series_colour(number), motion.pose.pose, drones[drone])
        if topics.LEADER in motions:
            shapes += self._escort(motions, drones[topics.LEADER], elapsed)
        self._markers.publish(MarkerArray(markers=shapes))
        if self._transforms and elapsed:  # tf2 complains of a stamp that it has seen
            self._transforms.publish(TFMessage(transforms=list(map(_transform, motions.values()))))

    def _drone(self, drone: str, colour: str, pose: Pose, said: dict[str, Any]) -> list[Marker]:
        if drone not in self._bodies:
            self._bodies[drone] = markers.body(f"{drone}/body", colour, self._arm)
        self._bodies[drone].pose = pose
        words = [form.format(_text(said[t])) for t, form in _CAPTIONS.items() if t in said]
        place = messages.read_vector(pose.position)
        recent = islice(reversed(self._extend(topics.view(drone, topics.PATH), pose)), _TAIL_POINTS)
        shapes = [
            self._bodies[drone],
            markers.label(f"{drone}/label", colour, place, [drone, *words]),
            markers.tail(f"{drone}/tail", colour, [pose, *(each.pose for each in recent)]),
        ]
        if topics.REFERENCE in said and (target := messages.read_reference(said[topics.REFERENCE])):
            shapes.append(markers.ball(f"{drone}/reference", GREY, target.position))
            self._extend(topics.view(drone, topics.REFERENCE_PATH), shapes[-1].pose)
        if topics.PROGRESS in said:
            progress = said[topics.PROGRESS].data.split("  ")
            shapes.append(markers.label("progress", GREY, (0, 0, 2), progress))
        return shapes

    def _escort(
        self, motions: dict[str, Odometry], said: dict[str, Any], elapsed: float
    ) -> list[Marker]:
        """The geofence, the orbit, and each follower's slot as the metrics place it."""
        formation, leader = self._formation, messages.read_odometry(motions[topics.LEADER])
        self._orbit.pose.position = motions[topics.LEADER].pose.pose.position
        shapes = [self._fence, self._orbit]
        word = said.get(topics.PHASE_TRUE) or said.get(topics.PHASE)
        phase = _PHASES.get(_text(word) if word else "", Phase.NO_DATA)
        rows = np.array([[flatten(messages.read_odometry(each)) for each in motions.values()]])
        places = true_places(rows[:, : 1 + MAX_FOLLOWERS], np.array([phase]), formation)
        offsets = places["goal"][0]
        if len(offsets) == 1:
            offsets = self._slots.follow(rows[None], np.array([[phase]]), elapsed)["offset"][0]
        for number, (drone, offset) in enumerate(zip(list(motions)[1:], offsets, strict=False), 1):
            place = np.add(leader.position, (offset.real, offset.imag, 0))
            shapes.append(markers.ball(f"{drone}/slot", series_colour(number), place.tolist()))
        return shapes

    def _extend(self, topic: str, pose: Pose) -> deque[PoseStamped]:
        if topic not in self._trails:
            publisher = self.create_publisher(Path, topic, qos.LATCHED)
            self._trails[topic] = publisher, deque(maxlen=_PATH_POINTS)
        trail = self._trails[topic][1]
        last = messages.read_vector(trail[-1].pose.position) if trail else (math.inf,) * 3
        if math.dist(last, messages.read_vector(pose.position)) >= _PATH_STEP:
            trail.append(stamped := PoseStamped(pose=pose))
            stamped.header.frame_id = messages.WORLD
        return trail

    def _publish_paths(self) -> None:
        for publisher, trail in self._trails.values():
            path = Path(poses=list(trail))
            path.header.frame_id = messages.WORLD
            publisher.publish(path)


def _text(message: String | DiagnosticArray) -> str:
    return message.data if isinstance(message, String) else messages.read_word(message).text


def _transform(motion: Odometry) -> TransformStamped:
    stamped = TransformStamped(header=motion.header, child_frame_id=motion.child_frame_id)
    pose = motion.pose.pose
    messages.write_vector(stamped.transform.translation, messages.read_vector(pose.position))
    stamped.transform.rotation = pose.orientation
    return stamped


NODE = VisualizerNode


def main() -> None:
    os.nice(5)  # a busy machine drops frames before it delays a command
    run_node(NODE)
