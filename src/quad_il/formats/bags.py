"""Reading a rosbag2 without ROS: sqlite3 or MCAP; split, compressed, or cut short by a crash.

The storage files are read, and metadata.yaml only checked: a killed `ros2 bag record` leaves none,
and old ones disagree with their files.
"""

import re
import sqlite3
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import zstandard
from mcap.exceptions import EndOfFile, McapError
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader

from quad_il.formats.errors import InputError, reading
from quad_il.formats.settings import read_yaml

METADATA = "metadata.yaml"
MAX_FILE_BYTES = 200_000_000_000  # each storage file, unpacked
MAX_RECORD_BYTES = 1_000_000_000
_MAX_METADATA_BYTES = 5_000_000

_SUFFIXES = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # a CDR message begins with a zero


class Topic(NamedTuple):
    name: str
    type: str  # such as nav_msgs/msg/Odometry


RUN_TOPIC = Topic("/quad_il/run", "std_msgs/msg/String")
"""The run's config.yaml as JSON, so that a bag can be scored away from its folder."""

OUTCOME_TOPIC = Topic("/quad_il/outcome", "std_msgs/msg/String")
"""How the run ended, as JSON. A bag without it was cut short."""

Record = tuple[Topic, int, bytes]
"""A message: its topic, the time in ns at which it was recorded, and its CDR bytes."""


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / METADATA).exists() or any(map(_is_storage, path.iterdir()))
    return path.name == METADATA or _is_storage(path)


def _is_storage(path: Path) -> bool:
    return path.name.endswith(_SUFFIXES) and not path.name.startswith(".")


class BagReader:
    """A bag's folder, or one of its files. `topics` and `notes` fill as it is read."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == METADATA else path
        self.topics: set[Topic] = set()
        self.notes: list[str] = []
        self._files = _storage_files(self.path, self.notes) if self.path.is_dir() else [self.path]

    def records(self, is_wanted: Callable[[Topic], bool]) -> Iterator[Record]:
        """In the order in which they were written."""
        unpack = zstandard.ZstdDecompressor().decompress
        for file in self._files:
            try:
                with reading(file, MAX_FILE_BYTES), ExitStack() as stack:
                    plain = _unpacked(file, stack) if file.suffix == ".zstd" else file
                    read = self._read_sqlite if plain.suffix == ".db3" else self._read_mcap
                    for topic, time, data in read(plain, is_wanted):
                        if data[:4] == _ZSTD_MAGIC:
                            data = unpack(data, MAX_RECORD_BYTES)
                        yield topic, time, data
            except InputError:
                raise
            except (sqlite3.Error, McapError, zstandard.ZstdError, *_MCAP_FAULTS) as error:
                raise InputError(
                    f"{file}: it is damaged, or no rosbag2 file ({str(error)[:100]}). "
                    "Copy it again from where it was recorded."
                ) from None

    def _read_sqlite(self, file: Path, is_wanted: Callable[[Topic], bool]) -> Iterator[Record]:
        # Without a log beside it the file is complete, and may lie in a read-only folder.
        mode = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?{mode}", uri=True)) as database:
            rows = database.execute("SELECT id, name, type FROM topics")
            topics = {int(key): Topic(str(name), str(kind)) for key, name, kind in rows}
            self.topics.update(topics.values())
            keys = ",".join(str(key) for key, topic in topics.items() if is_wanted(topic))
            for key, time, data in database.execute(
                f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({keys})"
            ):
                yield topics[key], time, data

    def _read_mcap(self, file: Path, is_wanted: Callable[[Topic], bool]) -> Iterator[Record]:
        types: dict[int, str] = {}
        wanted: dict[int, Topic] = {}
        with file.open("rb") as stream:
            try:
                reader = StreamReader(
                    stream, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES
                )
                for record in reader.records:
                    if isinstance(record, Message):
                        if topic := wanted.get(record.channel_id):
                            yield topic, record.log_time, record.data
                    elif isinstance(record, Schema):
                        types[record.id] = record.name
                    elif isinstance(record, Channel):
                        topic = Topic(record.topic, types.get(record.schema_id, ""))
                        self.topics.add(topic)
                        if is_wanted(topic):
                            wanted[record.id] = topic
            except (EndOfFile, zstandard.ZstdError, *_MCAP_FAULTS):
                if stream.read(1) or not types:  # a fault anywhere but at the end is damage
                    raise
                self.notes.append(f"{file.name} was never closed. It is read up to where it ends.")


_MCAP_FAULTS = (struct.error, ValueError, RuntimeError, OverflowError, MemoryError)


def _storage_files(folder: Path, notes: list[str]) -> list[Path]:
    """In the order of their numbers. One that the metadata lists may not be missing."""
    files = {file.name: file for file in folder.iterdir() if _is_storage(file)}
    if (folder / METADATA).exists():
        try:
            metadata = read_yaml(folder / METADATA, _MAX_METADATA_BYTES)
            paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
            listed = [Path(path).name for path in paths]
        except (InputError, TypeError, KeyError):
            listed = []
            notes.append(f"{METADATA} cannot be read, so a missing file of the bag would not show.")
        for name in listed:
            if files.keys().isdisjoint({name, name.removesuffix(".zstd")}):
                raise InputError(
                    f"{folder}: {METADATA} lists {name}, which is not there. Copy the whole bag, "
                    "or name one of its files to read that part."
                )
    if not files:
        raise InputError(f"{folder}: it holds no .db3 or .mcap file. Copy the whole bag.")
    # `ros2 bag play` leaves an unpacked copy beside each compressed file.
    names = [name for name in files if f"{name}.zstd" not in files]
    names.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(12), name))
    return [files[name] for name in names]


def _unpacked(file: Path, stack: ExitStack) -> Path:
    plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), file.stem)
    unpacker = zstandard.ZstdDecompressor()
    with (
        unpacker.stream_reader(file.open("rb"), read_across_frames=True) as source,
        plain.open("wb") as target,
    ):
        while block := source.read(1 << 20):
            if target.write(block) and target.tell() > MAX_FILE_BYTES:
                raise InputError(
                    f"{file}: it unpacks to over {MAX_FILE_BYTES / 1e9:g} GB. Split the bag."
                )
    return plain
