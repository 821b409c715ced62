"""The bag reader and writer, each against rosbags."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin
from scipy.spatial.transform import Rotation

from foreign_bags import STORE, circle, make, odometry, pose, transforms, write_bag
from quad_il.evaluation.sources import read_log
from quad_il.formats.bag_writer import BagWriter
from quad_il.formats.bags import BagReader, Topic
from quad_il.formats.errors import InputError
from quad_il.formats.settings import read_yaml

SHARED = Path(__file__).parents[2] / "shared" / "data"
TIMES = np.arange(200) / 50
PLACES = np.array([circle(time) for time in TIMES])
POSE = Topic("/cf1/pose", "geometry_msgs/msg/PoseStamped")
UPRIGHT = (0, 0, 0, 1)


def poses(times=TIMES, topic="/cf1/pose"):
    """Frames of every length, so that the padding varies from message to message."""
    return [(topic, t, pose(t, circle(t), "w" * (n % 9))) for n, t in enumerate(times)]


def positions(path, drone="cf1", **topics):
    return read_log(path, topics, {}).motion(drone)["position"]


def our_bag(folder, storage):
    writer = BagWriter(folder, storage)
    writer.add_topic(POSE)
    records = [
        (POSE, n, bytes(STORE.serialize_cdr(m, POSE.type))) for n, (*_, m) in enumerate(poses())
    ]
    writer.write(records[:100])
    writer.write(records[100:])
    return writer


@pytest.mark.parametrize("storage", [StoragePlugin.SQLITE3, StoragePlugin.MCAP], ids=str)
@pytest.mark.parametrize("mode", [None, CompressionMode.FILE, CompressionMode.MESSAGE], ids=str)
def test_any_storage_and_compression_gives_the_same_flight(tmp_path, storage, mode):
    compression = mode and (mode, CompressionFormat.ZSTD)
    bag = write_bag(tmp_path / "bag", poses(), compression, storage_plugin=storage)
    assert np.array_equal(positions(bag), PLACES)


def test_a_split_bag_is_read_whole_and_a_missing_part_is_named(tmp_path):
    (bag := tmp_path / "split").mkdir()
    for number, times in enumerate(np.array_split(TIMES, 12)):
        part = write_bag(tmp_path / f"split_{number}", poses(times))
        shutil.copy(part / f"split_{number}.db3", bag)
    assert np.array_equal(positions(bag), PLACES)
    shutil.copy(part / "metadata.yaml", bag)
    (bag / "split_11.db3").unlink()
    with pytest.raises(InputError, match=r"lists split_11\.db3"):
        positions(bag)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_rosbags_reads_what_we_write(tmp_path, storage):
    our_bag(tmp_path / "bag", storage).close()
    with Reader(tmp_path / "bag") as reader:
        read = [STORE.deserialize_cdr(data, c.msgtype) for c, _, data in reader.messages()]
        assert reader.connections[0].ext.offered_qos_profiles[0].reliability.name == "RELIABLE"
    assert [message.pose.position.x for message in read] == PLACES[:, 0].tolist()
    metadata = read_yaml(tmp_path / "bag" / "metadata.yaml")["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["message_count"]) == (5, 200)
    qos = metadata["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"]
    assert isinstance(qos, str)


def test_jazzy_will_take_our_qos_for_the_old_kind(tmp_path):
    """From schema 3 on it assumes version 9, unless the file holds metadata of its own."""
    our_bag(tmp_path / "bag", "sqlite3").close()
    database = sqlite3.connect(tmp_path / "bag" / "bag_0.db3")
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    assert sorted(tables) == [("messages",), ("topics",)]


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_bag_that_was_never_closed_holds_every_write(tmp_path, storage):
    writer = our_bag(tmp_path / "bag", storage)
    shutil.copytree(tmp_path / "bag", tmp_path / "copy")
    writer.close()
    assert np.array_equal(positions(tmp_path / "copy"), PLACES)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_damage_gives_a_message_or_a_flight_and_never_a_traceback(tmp_path, storage, rng):
    our_bag(tmp_path / "bag", storage).close()
    (file,) = (tmp_path / "bag").glob("bag_0.*")
    sound, refusals = file.read_bytes(), 0
    for place in rng.integers(len(sound), size=40):
        for content in (sound[:place], sound[:place] + rng.bytes(40) + sound[place + 40 :]):
            file.write_bytes(content)
            try:
                assert len(positions(file)) > 1
            except InputError as error:
                refusals += str(tmp_path) in str(error)
    assert refusals > 20


def test_crazyswarm2s_pose_is_preferred_and_its_setpoint_is_the_reference(tmp_path):
    messages = poses() + poses(topic="/cf2/pose") + poses(topic="/cf2/setpoint")
    messages += [("/cf1/odom", t, odometry(t, (9, 9, 9))) for t in TIMES]
    messages += [("/move_base/goal/pose", t, pose(t, (5, 5, 5))) for t in TIMES]
    log = read_log(write_bag(tmp_path / "bag", messages), {}, {})
    assert log.origins == {"cf1": "/cf1/pose", "cf2": "/cf2/pose"}
    assert [set(signals) for signals in log.drones.values()] == [{"odom"}, {"odom", "reference"}]
    assert (positions(tmp_path / "bag", "mine", mine="cf1/odom") == 9).all()


def test_tf_is_followed_to_its_root(tmp_path):
    quarter_turn = (0, 0, 0.5**0.5, 0.5**0.5)
    fixed = ("world", "mocap", (10, 0, 0), quarter_turn), ("cf1", "camera", (0, 0, 1), UPRIGHT)
    messages = [("/tf_static", 0, transforms(0, *fixed))]
    messages += [("/tf", t, transforms(t, ("mocap", "cf1", circle(t), UPRIGHT))) for t in TIMES]
    log = read_log(write_bag(tmp_path / "bag", messages), {}, {})
    x, y, z = PLACES.T
    assert list(log.drones) == ["cf1"]
    assert log.motion("cf1")["position"] == pytest.approx(np.column_stack([10 - y, x, z]))
    with pytest.raises(InputError, match="or a frame: /tf:cf1"):
        positions(tmp_path / "bag", mine="/tf:cf9")


def test_a_body_that_motion_capture_lost_for_a_moment_is_still_followed(tmp_path):
    tilt, turn = Rotation.random(2, random_state=0)
    attitudes = [turn.as_quat()] * len(TIMES)
    attitudes[50], attitudes[51] = [np.nan] * 4, [0] * 4
    messages = [("/tf_static", 0, transforms(0, ("world", "mocap", (0, 0, 0), tilt.as_quat())))]
    for t, attitude in zip(TIMES, attitudes, strict=True):
        messages.append(("/tf", t, transforms(t, ("mocap", "cf1", circle(t), attitude))))
    motion = read_log(write_bag(tmp_path / "bag", messages), {}, {}).motion("cf1")
    assert motion["position"] == pytest.approx(tilt.apply(PLACES))
    assert motion["attitude"][0] == pytest.approx((tilt * turn).as_quat())


@pytest.mark.parametrize("content", [b"", b"rosbag2_bagfile_information:\n\tversion", bytes(99)])
def test_broken_metadata_costs_a_note_and_not_the_flight(tmp_path, content):
    our_bag(tmp_path / "bag", "sqlite3").close()
    (tmp_path / "bag" / "metadata.yaml").write_bytes(content)
    log = read_log(tmp_path / "bag", {}, {})
    assert np.array_equal(log.motion("cf1")["position"], PLACES)
    assert "metadata.yaml cannot be read" in log.notes[0]


def test_a_bag_without_a_flight_names_what_it_holds(tmp_path):
    bag = write_bag(tmp_path / "bag", [("/chat", 0, make("std_msgs/String", "hello"))])
    with pytest.raises(InputError, match=r"no flight topics\. It holds /chat \(std_msgs"):
        positions(bag)


@pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared/data")
@pytest.mark.parametrize("name", ["talker_sqlite3", "talker_mcap"])
def test_rosbag2s_own_bags_are_read_and_hold_no_flight(name):
    bag = SHARED / "rosbag2" / name
    assert len(list(BagReader(bag).records(lambda topic: True))) == 20
    with pytest.raises(InputError, match=r"no flight topics.*/rosout.*/topic"):
        positions(bag)
