"""A bag as a `Log`: which topics are drones, and which are what they were asked to fly."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from quad_il.compute.records import from_array, to_array
from quad_il.escort.signals import TALLY
from quad_il.evaluation.frames import frame_tracks
from quad_il.evaluation.logs import Log, Series
from quad_il.evaluation.summary import printable
from quad_il.flight.geometry import Quat, Vec3, to_world
from quad_il.flight.references import Array
from quad_il.formats.bag_messages import (
    DECODERS,
    POSITION_DECODERS,
    TRANSFORMS,
    Columns,
    decode,
    decode_string,
)
from quad_il.formats.bags import OUTCOME_TOPIC, RUN_TOPIC, BagReader, Topic
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import in_order

_OWN_TYPES = {
    **dict.fromkeys(("odom", "truth"), "Odometry"),
    "reference": "MultiDOFJointTrajectory",
    **dict.fromkeys(("cmd_wrench", "expert/cmd_wrench"), "WrenchStamped"),
    "cmd_vel": "TwistStamped",
    **dict.fromkeys(("status", "mode", "phase_true", "phase", "state"), "DiagnosticArray"),
    "dagger/solo": "Header",
}
# `ros2 bag record` sees a real flight's commands under the name made for that run.
_OWN = re.compile(rf"/quad_il/(?:run_[0-9a-f]+/)?(\w+)/({'|'.join(_OWN_TYPES)})")
# The last part of other topics' names, best first. Crazyswarm2's `odom` is worse than its `pose`.
_USUAL = {
    "odom": ("ground_truth", "truth", "pose", "odom", "odometry", "position"),
    "reference": ("reference", "cmd_full_state", "cmd_position", "setpoint"),
}
_TF = ("/tf", "/tf_static")
_TEXTS = (RUN_TOPIC, OUTCOME_TOPIC)
_BATCH = 8192  # messages


def read_bag_log(path: Path, chosen: Mapping[str, str] | None = None) -> Log:
    """`chosen` maps NAME or NAME.reference to a topic, or to /tf:FRAME."""
    chosen = {key: f"/{topic.lstrip('/')}" for key, topic in (chosen or {}).items()}
    bag = BagReader(path)
    named = {topic.partition(":")[0] for topic in chosen.values()}

    def is_wanted(topic: Topic) -> bool:
        if topic in _TEXTS or _own(topic):
            return True
        is_likely = topic.name in (*named, *_TF) or _usual(topic.name)
        return topic.type in POSITION_DECODERS and bool(is_likely)

    found, (config, outcome) = _decode_topics(bag, is_wanted)
    log = Log(path, {}, config, outcome, notes=bag.notes)
    if config and not outcome:
        log.notes.append("The recording ends before the run did. What it holds is scored.")
    transforms = {t.name: found.pop(t) for t in list(found) if t.type == TRANSFORMS}
    if any("." not in key for key in chosen):
        log.config, log.outcome = {}, {}
    else:
        _add_own(log, found)
        log.is_our_bag = bool(log.drones)
        if not log.drones:
            _add_usual(log, found)
        if not log.drones:
            for frame, series in frame_tracks(transforms).items():
                log.drones[frame], log.origins[frame] = {"odom": series}, f"/tf:{frame}"
    _add_chosen(log, chosen, found, transforms, bag)
    if not log.drones:
        raise InputError(
            f"{path}: no flight topics. {_inventory(bag)} A drone needs two poses or more, as "
            "Odometry, PoseStamped or on /tf. Name its topic with --topic NAME=TOPIC."
        )
    return log


def _own(topic: Topic) -> tuple[str, str] | None:
    match = _OWN.fullmatch(topic.name)
    is_own = match and topic.type in DECODERS and topic.type.endswith(f"/{_OWN_TYPES[match[2]]}")
    return (match[1], match[2]) if match and is_own else None


def _usual(name: str) -> tuple[str, str, int] | None:
    """The drone, the signal and the rank of a topic such as /cf1/pose."""
    *namespace, leaf = name.strip("/").split("/")
    if re.search("setpoint|goal|target|command", "/".join(namespace)):
        return None
    if namespace[-1:] == [leaf]:  # as Vicon's bridges name a body
        return leaf, "odom", 0
    for signal, leaves in _USUAL.items():
        if leaf in leaves:
            return "/".join(namespace) or "drone", signal, leaves.index(leaf)
    return None


def _decode_topics(
    bag: BagReader, is_wanted: Callable[[Topic], bool]
) -> tuple[dict[Topic, Columns], list[dict[str, Any]]]:
    waiting: dict[Topic, tuple[list[int], list[bytes]]] = defaultdict(lambda: ([], []))
    parts: dict[Topic, list[Columns]] = defaultdict(list)

    def decode_waiting(topic: Topic) -> None:
        times, messages = waiting.pop(topic)
        try:
            decoded = [_numbered(columns) for columns in decode(topic.type, messages)]
        except (ValueError, IndexError, OverflowError) as error:
            raise InputError(
                f"{bag.path}: {printable(topic.name)} cannot be read as {topic.type}: {error}. "
                "Copy the bag again, or leave that topic out with `ros2 bag convert`."
            ) from None
        for columns in decoded:
            recorded_at = np.array(times)[columns.pop("row")]
            if topic.type != TRANSFORMS:
                del columns["frame"]
            if not _own(topic):  # simulated time starts at zero; others leave the stamp empty
                columns["stamp"] = columns["stamp"] if columns["stamp"].any() else recorded_at
                columns.pop("body_velocity", None)  # Crazyswarm2's is in another frame
            elif "body_velocity" in columns:
                columns["velocity"] = _in_world(columns["attitude"], columns.pop("body_velocity"))
            parts[topic].append(columns)

    for topic, time, data in bag.records(is_wanted):
        times, messages = waiting[topic]
        times.append(time)
        messages.append(data)
        if len(times) == _BATCH and topic not in _TEXTS:
            decode_waiting(topic)
    texts = [_json(bag, topic, waiting.pop(topic, ([], []))[1]) for topic in _TEXTS]
    for topic in list(waiting):
        decode_waiting(topic)
    joined = {
        topic: {key: np.concatenate([part.pop(key) for part in each]) for key in list(each[0])}
        for topic, each in parts.items()
    }
    return {t: c for t, c in joined.items() if len(c["stamp"])}, texts


def _numbered(columns: Columns) -> Columns:
    """The values of a word that are whole numbers, which travel as text."""
    for key in columns.keys() & {"interventions", "odom_stamp", *TALLY}:
        columns[key] = np.where(columns[key] == b"", b"0", columns[key]).astype(np.int64)
    return columns


def _in_world(attitude: Array, body_velocity: Array) -> Array:
    return to_array(to_world(from_array(Quat, attitude), from_array(Vec3, body_velocity)))


def _json(bag: BagReader, topic: Topic, messages: list[bytes]) -> dict[str, Any]:
    try:
        return dict(json.loads(decode_string(messages[0]))) if messages else {}
    except (ValueError, TypeError, RecursionError):
        raise InputError(
            f"{bag.path}: {topic.name} is not as quad_il writes it. Copy the bag again."
        ) from None


def _add_own(log: Log, found: Mapping[Topic, Columns]) -> None:
    drones: dict[str, dict[str, Series]] = defaultdict(dict)
    for topic, columns in found.items():
        if place := _own(topic):
            drones[place[0]][place[1]] = Series.of(columns)
    for name in in_order(drones):
        said = drones[name].get("phase_true" if name == "leader" else "state")
        if said and (said["signal"] != b"").all():
            drones[name]["signal"] = Series(said.stamp, {"word": said["signal"]})
            if name == "leader":
                calls = np.column_stack([said[key] for key in TALLY])
                drones[name]["tally"] = Series(said.stamp, {"calls": calls})
        if (state := drones[name].get("state")) and (state["phase"] != b"").any():
            drones[name]["phase"] = Series(state.stamp, {"word": state["phase"]})
        elif name == "leader":
            drones[name].pop("state", None)  # only whether its plan is over
        for signal in ("odom", "truth"):
            if signal in drones[name] and len(drones[name][signal].stamp) > 1:
                log.drones[name], log.origins[name] = drones[name], f"/quad_il/{name}/{signal}"


def _add_usual(log: Log, found: Mapping[Topic, Columns]) -> None:
    usual = [(place, topic) for topic in found if (place := _usual(topic.name))]
    for (name, signal, _), topic in sorted(usual):
        series = Series.of(found[topic])
        if signal == "odom" and name not in log.drones and len(series.stamp) > 1:
            log.drones[name], log.origins[name] = {signal: series}, topic.name
        elif signal != "odom" and name in log.drones:
            log.drones[name].setdefault(signal, series)


def _add_chosen(
    log: Log,
    chosen: Mapping[str, str],
    found: Mapping[Topic, Columns],
    transforms: Mapping[str, Columns],
    bag: BagReader,
) -> None:
    by_name = {topic.name: columns for topic, columns in found.items() if "position" in columns}
    for key, source in sorted(chosen.items(), key=lambda item: "." in item[0]):
        name, _, signal = key.partition(".")
        topic, _, frame = source.partition(":")
        series = Series.of(by_name[topic]) if topic in by_name else None
        if topic in transforms:
            series = frame_tracks(transforms, frame).get(frame)
        if series is None or (not signal and len(series.stamp) < 2):
            frames = ", ".join(f"/tf:{printable(each)}" for each in frame_tracks(transforms))
            raise InputError(
                f"{log.source}: {source} gives no positions. {_inventory(bag)} "
                f"Choose a topic of poses{f', or a frame: {frames}' if frames else ''}."
            )
        if not signal:
            log.drones[name], log.origins[name] = {"odom": series}, source
            for other, columns in by_name.items():  # its own reference comes along
                if (_usual(other) or ())[:2] == (topic.rpartition("/")[0][1:], "reference"):
                    log.drones[name]["reference"] = Series.of(columns)
        elif signal == "reference" and name in log.drones:
            log.drones[name][signal] = series
        else:
            raise InputError(
                f"--topic {key}: write NAME=TOPIC, or NAME.reference=TOPIC for one of the drones "
                f"({', '.join(map(printable, log.drones))})."
            )


def _inventory(bag: BagReader, most: int = 30) -> str:
    topics = [f"{printable(name, 100)} ({printable(kind)})" for name, kind in sorted(bag.topics)]
    more = f" and {len(topics) - most} more" if len(topics) > most else ""
    return f"It holds {', '.join(topics[:most]) or 'no topic at all'}{more}."
