"""The fields of flight messages, decoded from CDR thousands of messages at a time."""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]
"""Arrays with a row for each value read. `row` numbers its message, and `stamp` is in ns."""

_LONGEST_TEXT = 200  # bytes that are kept of a name or a word
_WORD_VALUES = (
    "phase",
    "odom_stamp",
    "interventions",
    "signal",
    "calls_acknowledged",
    "calls_unanswered",
)


class Cursor:
    """A place in each of some messages. Every read moves all of them on."""

    def __init__(self, messages: Sequence[bytes]) -> None:
        sizes = np.fromiter(map(len, messages), np.int64, len(messages))
        self._bytes = np.frombuffer(b"".join([*messages, bytes(_LONGEST_TEXT)]), np.uint8)
        self._ends = sizes.cumsum()
        self._origins = self._ends - sizes + 4  # past the encapsulation header
        self._places = self._origins.copy()
        self.rows = np.arange(len(messages))
        if (self._bytes[self._origins - 3] != 1).any():
            raise ValueError("it is not little-endian CDR")

    def numbers(self, kind: str, count: int = 1) -> NDArray[Any]:
        """(rows, count) of a NumPy type."""
        size = np.dtype(kind).itemsize
        return self._at(self._advance(size * count, size), size * count).view(kind)

    def skip(self, kind: str, count: int) -> None:
        size = np.dtype(kind).itemsize
        self._advance(size * count, size)

    def text(self) -> NDArray[np.bytes_]:
        lengths = self.numbers("<u4")[:, 0].astype(np.int64)
        width = int(np.clip(lengths.max(), 1, _LONGEST_TEXT))
        letters = self._at(self._advance(lengths), width) * (np.arange(width) < lengths[:, None])
        return letters.view(f"S{width}")[:, 0]

    def stamp(self) -> NDArray[np.int64]:
        seconds, nanoseconds = self.numbers("<i4", 2).astype(np.int64).T
        return seconds * 1_000_000_000 + nanoseconds

    def items(self) -> Iterator[None]:
        """For each item of a sequence, narrows `rows` to the messages that have it."""
        rows, counts, index = self.rows, self.numbers("<u4")[:, 0], 0
        while (counts > index).any():
            self.rows = rows[counts > index]
            yield
            index += 1
        self.rows = rows

    def _advance(self, sizes: Any, alignment: int = 1) -> NDArray[np.int64]:
        starts = self._places[self.rows]
        starts += (self._origins[self.rows] - starts) % alignment
        self._places[self.rows] = starts + sizes
        if (starts + sizes > self._ends[self.rows]).any():
            raise ValueError("a message is shorter than its type")
        return starts

    def _at(self, starts: NDArray[np.int64], size: int) -> NDArray[np.uint8]:
        return sliding_window_view(self._bytes, size)[starts]


def _header(cursor: Cursor) -> Columns:
    return {"row": cursor.rows, "stamp": cursor.stamp(), "frame": cursor.text()}


def _pose(cursor: Cursor) -> Columns:
    return {"position": cursor.numbers("<f8", 3), "attitude": cursor.numbers("<f8", 4)}


def _stamped_pose(cursor: Cursor) -> Iterator[Columns]:
    yield _header(cursor) | _pose(cursor)


def _point(kind: str) -> Callable[[Cursor], Iterator[Columns]]:
    return lambda cursor: iter([_header(cursor) | {"position": cursor.numbers(kind, 3)}])


def _transform(cursor: Cursor) -> Iterator[Columns]:
    yield _header(cursor) | {"child": cursor.text()} | _pose(cursor)


def _transforms(cursor: Cursor) -> Iterator[Columns]:
    for _ in cursor.items():
        yield from _transform(cursor)


def _odometry(cursor: Cursor) -> Iterator[Columns]:
    columns = _header(cursor)
    cursor.text()
    columns |= _pose(cursor)
    cursor.skip("<f8", 36)
    yield columns | {"body_velocity": cursor.numbers("<f8", 3), "rates": cursor.numbers("<f8", 3)}


def _twist(cursor: Cursor) -> Iterator[Columns]:
    yield _header(cursor) | {"velocity": cursor.numbers("<f8", 3)}


def _wrench(cursor: Cursor) -> Iterator[Columns]:
    yield _header(cursor) | {"wrench": cursor.numbers("<f8", 6)[:, 2:]}


def _first_item(cursor: Cursor) -> bool:
    """Narrows the cursor, for good, to the messages whose sequence is not empty."""
    cursor.rows = cursor.rows[cursor.numbers("<u4")[:, 0] > 0]
    return len(cursor.rows) > 0


def _trajectory(cursor: Cursor) -> Iterator[Columns]:
    """The first joint of the first point. Rates that are left out are zero."""
    header = _header(cursor)
    parts = {name: np.zeros((len(cursor.rows), 7)) for name in ("pose", "twist", "change")}
    for _ in cursor.items():
        cursor.text()
    if not _first_item(cursor):
        return
    has_pose = np.zeros(len(header["row"]), bool)
    for (name, values), width in zip(parts.items(), (7, 6, 6), strict=True):
        for index, _ in enumerate(cursor.items()):
            numbers = cursor.numbers("<f8", width)
            if index == 0:
                values[cursor.rows, :width] = numbers
                has_pose[cursor.rows] |= name == "pose"
    pose, twist, change = parts.values()
    columns = {"position": pose[:, :3], "attitude": pose[:, 3:], "velocity": twist[:, :3]}
    columns |= {"yaw_rate": twist[:, 5], "acceleration": change[:, :3]}
    yield {name: values[has_pose] for name, values in (header | columns).items()}


def _word(cursor: Cursor) -> Iterator[Columns]:
    """The first status's message, and some of its values as text."""
    header = _header(cursor)
    if not _first_item(cursor):
        return
    rows = cursor.rows
    cursor.skip("u1", 1)
    _, word, _ = cursor.text(), cursor.text(), cursor.text()
    values = {key: np.zeros(len(header["row"]), "S1") for key in _WORD_VALUES}
    for _ in cursor.items():
        keys, texts = cursor.text(), cursor.text()
        for key in values:
            if (is_key := keys == key.encode()).any():
                values[key] = values[key].astype(np.promote_types(values[key].dtype, texts.dtype))
                values[key][cursor.rows[is_key]] = texts[is_key]
    yield {"word": word} | {name: column[rows] for name, column in (header | values).items()}


TRANSFORMS = "tf2_msgs/msg/TFMessage"
POSITION_DECODERS: dict[str, Callable[[Cursor], Iterator[Columns]]] = {
    "nav_msgs/msg/Odometry": _odometry,
    "geometry_msgs/msg/PoseStamped": _stamped_pose,
    "geometry_msgs/msg/PoseWithCovarianceStamped": _stamped_pose,
    "geometry_msgs/msg/PointStamped": _point("<f8"),
    "geometry_msgs/msg/TransformStamped": _transform,
    "trajectory_msgs/msg/MultiDOFJointTrajectory": _trajectory,
    "crazyflie_interfaces/msg/FullState": _stamped_pose,
    "crazyflie_interfaces/msg/Position": _point("<f4"),
    TRANSFORMS: _transforms,
}
DECODERS = POSITION_DECODERS | {
    "geometry_msgs/msg/TwistStamped": _twist,
    "geometry_msgs/msg/WrenchStamped": _wrench,
    "diagnostic_msgs/msg/DiagnosticArray": _word,
    "std_msgs/msg/Header": lambda cursor: iter([_header(cursor)]),
}


def decode(kind: str, messages: Sequence[bytes]) -> list[Columns]:
    """Raises ValueError unless all the messages are of this type."""
    return list(DECODERS[kind](Cursor(messages)))


def header_stamp(message: bytes) -> int:
    """ns, of a message that begins with a std_msgs/Header."""
    seconds, nanoseconds = struct.unpack_from("<iI", message, 4)
    return seconds * 1_000_000_000 + nanoseconds


def decode_string(message: bytes) -> str:
    """A std_msgs/String: the encapsulation header and a length, then text that ends in a zero."""
    return message[8:].partition(b"\0")[0].decode(errors="replace")
