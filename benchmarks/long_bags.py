"""`quad-il evaluate` on a long bag of two drones at 100 Hz, against rosbags' deserialising alone.

    python benchmarks/long_bags.py [HOURS] [odometry|pose] [sqlite3|mcap]

Both run as processes of their own, start-up included. An hour of odometry takes 0.6 GB of disk.
"""

import resource
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np

from common import QUAD_IL, run_measured, show
from foreign_bags import EPOCH, STORE, odometry, pose
from quad_il.formats.bag_writer import BagWriter
from quad_il.formats.bags import Topic

RATE = 100  # Hz
DESERIALISE = """
import pathlib, sys
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore
store = get_typestore(Stores.ROS2_JAZZY)
with Reader(pathlib.Path(sys.argv[1])) as reader:
    for connection, _, data in reader.messages():
        store.deserialize_cdr(data, connection.msgtype)
"""


def write_long_bag(folder, hours, kind, storage):
    """Two drones on noisy Lissajous curves. Each message is a template with new numbers."""
    message = {"odometry": odometry, "pose": pose}[kind](0, (1.5, 2.5, 3.5))
    template = bytearray(STORE.serialize_cdr(message, message.__msgtype__))
    place = template.index(struct.pack("<3d", 1.5, 2.5, 3.5))
    topics = [Topic(f"/{drone}/{kind}", message.__msgtype__) for drone in ("cf1", "cf2")]
    writer, rng = BagWriter(folder, storage), np.random.default_rng(0)
    for topic in topics:
        writer.add_topic(topic)
    for minute in range(round(60 * hours)):
        steps = np.arange(60 * RATE) + minute * 60 * RATE
        path = np.sin(steps[:, None] / RATE * [0.5, 0.71, 0.13]) * [2, 2, 0.4] + [0, 0, 1]
        places = path[:, None] + [[0, 0, 0], [1, 0, 0]] + rng.normal(0, 1e-3, (len(steps), 2, 3))
        records = []
        for step, both in zip(steps.tolist(), places.tolist(), strict=True):
            stamp = EPOCH + step * 10**9 // RATE
            for topic, position in zip(topics, both, strict=True):
                struct.pack_into("<iI", template, 4, *divmod(stamp, 10**9))
                struct.pack_into("<3d", template, place, *position)
                records.append((topic, stamp, bytes(template)))
        writer.write(records)
    writer.close()


def cpu_and_memory(command):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    _, memory = run_measured(command)
    return used() - before, memory


def main(hours="1", kind="odometry", storage="sqlite3"):
    with tempfile.TemporaryDirectory() as scratch:
        bag = Path(scratch, "bag")
        write_long_bag(bag, float(hours), kind, storage)
        ours = cpu_and_memory([*QUAD_IL, "evaluate", bag, "--out", Path(scratch, "out")])
        show(f"{hours} h, {kind}, {storage}: evaluate, CPU s and MB", ours, ".4g")
        if float(hours) <= 1:
            theirs = cpu_and_memory([sys.executable, "-c", DESERIALISE, bag])
            show("rosbags deserialising, CPU s and MB", theirs, ".4g")
            show("evaluate over rosbags, in time", [ours[0] / theirs[0]])


if __name__ == "__main__":
    main(*sys.argv[1:])
