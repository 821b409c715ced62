"""Writing a rosbag2 that Humble and Jazzy both play, and that is readable after every `write`.

That is metadata version 5, with QoS as text: Humble cannot read the lists of version 9.
"""

import functools
import math
import sqlite3
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from mcap.writer import CompressionType, Writer

from quad_il.formats.bags import METADATA, Record, Topic
from quad_il.formats.settings import write_yaml

Storage = Literal["sqlite3", "mcap"]

METADATA_VERSION = 5
_METADATA_PERIOD = 5.0  # s; after a crash only its counts are that old

# Without a `schema` table, Jazzy knows the QoS for that of an old version, and Humble agrees.
_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE topics(
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
    serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL);
CREATE TABLE messages(
    id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
"""


class _Sqlite:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        self._database.executescript(_TABLES)

    def add_topic(self, topic: Topic, qos: str) -> int:
        row = self._database.execute("INSERT INTO topics VALUES (NULL,?,?,'cdr',?)", (*topic, qos))
        return row.lastrowid or 0

    def write(self, rows: list[tuple[int, int, bytes]]) -> None:
        with self._database:
            self._database.executemany("INSERT INTO messages VALUES (NULL,?,?,?)", rows)
        # Into the file itself, which is all that some readers look at, and onto the disk.
        self._database.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        with suppress(sqlite3.OperationalError):  # someone is reading the bag, which is complete
            self._database.execute("PRAGMA journal_mode = DELETE")
        self._database.close()


class _Mcap:
    def __init__(self, path: Path) -> None:
        self._file = path.open("xb")
        self._writer = Writer(self._file, compression=CompressionType.ZSTD)
        self._writer.start(profile="ros2")
        self._schemas: dict[str, int] = {}

    def add_topic(self, topic: Topic, qos: str) -> int:
        if topic.type not in self._schemas:
            schema = self._writer.register_schema(topic.type, *_definition(topic.type))
            self._schemas[topic.type] = schema
        extras = {"offered_qos_profiles": qos}
        return self._writer.register_channel(topic.name, "cdr", self._schemas[topic.type], extras)

    def write(self, rows: list[tuple[int, int, bytes]]) -> None:
        for channel, stamp, data in rows:
            self._writer.add_message(channel, stamp, data, stamp)
        self._writer.flush()

    def close(self) -> None:
        self._writer.finish()
        self._file.close()


@functools.cache
def _standard_types() -> Any:
    from rosbags.typesys import Stores, get_typestore  # slow to import, and only MCAP needs it

    return get_typestore(Stores.ROS2_JAZZY)


def _definition(kind: str) -> tuple[str, bytes]:
    """The encoding and the text by which viewers such as Foxglove decode a type."""
    if kind not in _standard_types().types:
        return "", b""
    return "ros2msg", _standard_types().generate_msgdef(kind, ros_version=2)[0].encode()


def _qos_text(is_latched: bool) -> str:
    """Keep last, reliable, and volatile or transient local, in rmw's numbers."""
    never = "{sec: 9223372036, nsec: 854775807}"
    return (
        f"- history: 1\n  depth: {1 if is_latched else 100}\n  reliability: 1\n"
        f"  durability: {1 if is_latched else 2}\n  deadline: {never}\n  lifespan: {never}\n"
        f"  liveliness: 1\n  liveliness_lease_duration: {never}\n"
        "  avoid_ros_namespace_conventions: false"
    )


class BagWriter:
    """Makes `folder`."""

    def __init__(self, folder: Path, storage: Storage = "sqlite3") -> None:
        folder.mkdir()
        self._folder, self._storage = folder, storage
        self._file = f"{folder.name}_0.{'mcap' if storage == 'mcap' else 'db3'}"
        self._store = (_Mcap if storage == "mcap" else _Sqlite)(folder / self._file)
        self._keys: dict[Topic, int] = {}
        self._qos: dict[Topic, str] = {}
        self._counts: Counter[Topic] = Counter()
        self._span: tuple[int, ...] = ()  # the first and the last time
        self._described_at = -math.inf

    def add_topic(self, topic: Topic, is_latched: bool = False) -> None:
        """Nothing is written until the next `write`."""
        self._qos[topic] = _qos_text(is_latched)

    def write(self, records: list[Record]) -> None:
        """On return they would survive the death of this process."""
        if len(self._keys) < len(self._qos):
            for topic in list(self._qos)[len(self._keys) :]:
                self._keys[topic] = self._store.add_topic(topic, self._qos[topic])
            self._described_at = -math.inf
        self._store.write([(self._keys[topic], stamp, data) for topic, stamp, data in records])
        self._counts.update(topic for topic, _, _ in records)
        if stamps := [*self._span, *(stamp for _, stamp, _ in records)]:
            self._span = min(stamps), max(stamps)
        if time.monotonic() - self._described_at >= _METADATA_PERIOD:
            self._describe()

    def close(self) -> None:
        self.write([])
        self._store.close()
        self._describe()

    def _describe(self) -> None:
        def extent() -> dict[str, Any]:  # made twice, or YAML would write the second as an alias
            first, last = self._span or (0, 0)
            return {
                "starting_time": {"nanoseconds_since_epoch": first},
                "duration": {"nanoseconds": last - first},
                "message_count": self._counts.total(),
            }

        topics = [
            {
                "topic_metadata": topic._asdict()
                | {"serialization_format": "cdr", "offered_qos_profiles": qos},
                "message_count": self._counts[topic],
            }
            for topic, qos in self._qos.items()
        ]
        information = {
            "version": METADATA_VERSION,
            "storage_identifier": self._storage,
            **extent(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._file],
            "files": [{"path": self._file, **extent()}],
        }
        partial = self._folder / f".{METADATA}.partial"
        write_yaml(partial, {"rosbag2_bagfile_information": information})
        partial.replace(self._folder / METADATA)
        self._described_at = time.monotonic()
