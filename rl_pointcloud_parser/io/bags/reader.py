"""A ROS 2 or ROS 1 bag's files, topics and messages."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard

from ...cloud import Cloud
from ...errors import InputError
from ...guard import protect
from ..files import cloud_files, natural_order
from ..pointcloud2 import POINT_CLOUD, decode
from ..span import WHOLE, Span
from ..transforms import TF
from .message_types import typestore
from .storage import Channel, Record, open_storage, unzipped

_SUFFIX = r"\.((mcap|db3)(\.zstd)?|bag(\.active)?)"
_BAG_FILE = re.compile(rf"(?i)[^.].*{_SUFFIX}")
_PART = re.compile(r"(_?\d{4}(-\d\d){5})?_\d+$")  # ROS 1 also puts the time in each part's name

logger = logging.getLogger(__name__)


def is_bag(path: Path) -> bool:
    """Whether a path names a bag's file, or a folder with such files."""
    return path.name == "metadata.yaml" or bool(_bag_files(path))


def separate_bags(folder: Path) -> list[Path]:
    """The recordings in a folder, unless the folder is itself one, in files numbered from 0."""
    if not folder.is_dir() or (folder / "metadata.yaml").exists():
        return []
    inner = [path for path in folder.iterdir() if path.is_dir() and _bag_files(path)]
    files = _bag_files(folder)
    names = [bag_name(file) for file in files]
    split = len({_PART.sub("", name) for name in names}) == 1 and names[0].endswith("_0")
    if not inner and (len(files) < 2 or split) and not (files and cloud_files(folder, text=False)):
        return []
    return sorted([*files, *inner], key=natural_order)


def bag_name(path: Path) -> str:
    """The name of a bag's folder, or of its file without the suffixes."""
    return path.name if path.is_dir() else re.sub(f"{_SUFFIX}$", "", path.name, flags=re.IGNORECASE)


class Bag:
    """A recording, in one file or split over a folder. `metadata.yaml` is not needed.

    Attributes:
        files: The files, in order.
        counts: The number of messages on each channel.
    """

    def __init__(self, path: str | Path) -> None:
        path = Path(path).expanduser()
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.files = _bag_files(self.path) if self.path.is_dir() else [self.path]
        if not self.files:
            raise InputError(f"{self.path} holds no .mcap, .db3 or .bag file")
        protect(*self.files, self.path / "metadata.yaml")
        self._warnings: set[str] = set()
        self._scratch: list[TemporaryDirectory[str]] = []
        # A recorder that is killed as it splits leaves an empty last file.
        filled = [file for file in self.files if file.stat().st_size] or self.files
        self._storages = {file: open_storage(self._unpacked(file)) for file in filled}
        self.counts = Counter[Channel]()
        for file in self.files:
            if storage := self._storages.get(file):
                self.counts.update(storage.counts)
            if not storage or not storage.whole:
                self._cut_off(file)
        if (listing := self.path / "metadata.yaml").is_file():
            listed = re.findall(r"(?m)^\s*- (?:\S*/)?(\S+)$", listing.read_text(errors="replace"))
            for name in filter(_BAG_FILE.fullmatch, listed):
                if len(listed) > 1 and not (self.path / name).exists():
                    self._warn(f"{self.path} lacks its part {name}; reading the others")

    def topics(self, type_name: str) -> list[str]:
        """The topics that have messages of a type."""
        return sorted(
            {c.topic for c, count in self.counts.items() if c.type == type_name and count}
        )

    def count(self, topic: str) -> int:
        """The number of messages on a topic."""
        return sum(count for channel, count in self.counts.items() if channel.topic == topic)

    def cloud_topic(self, topic: str | None) -> str:
        """`topic` as the bag spells it, or its only cloud topic."""
        topics = self.topics(POINT_CLOUD)
        wanted = [each for each in topics if topic is None or each == f"/{topic.lstrip('/')}"]
        if len(wanted) == 1:
            return wanted[0]
        listing = ", ".join(f"{each} ({self.count(each)})" for each in topics)
        if topics and topic is None:
            raise InputError(f"{self.path} has several cloud topics, so name one: {listing}")
        if topics:
            raise InputError(f"{self.path} has no clouds on {topic}, only on {listing}")
        others = [f"{c.topic} ({c.type})" for c, count in sorted(self.counts.items()) if count]
        raw = any(re.search("Packet|Scan\\)|CustomMsg", each) for each in others)
        whole = all(storage.whole for storage in self._storages.values())
        raise InputError(
            f"{self.path} {'has' if whole else 'is cut off, and has'} no PointCloud2 messages"
            + (f", only {', '.join(others[:8])}{' and more' * (len(others) > 8)}" if others else "")
            + (": play it through the sensor's driver, and record the clouds" if raw else "")
        )

    def tf_topics(self, cloud_topic: str) -> list[str]:
        """`/tf` and `/tf_static`, leaving out those of other robots' namespaces."""
        topics = [each for each in self.topics(TF) if each.endswith(("/tf", "/tf_static"))]
        own = [each for each in topics if cloud_topic.startswith(each[: each.rindex("/") + 1])]
        return own or topics

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The stored messages on these topics, in the order of recording."""
        for file, storage in self._storages.items():
            if any(channel.topic in topics for channel in storage.counts):
                try:
                    yield from storage.records(topics)
                except Exception as error:  # on damaged data, the libraries raise every kind
                    self._cut_off(file, error if storage.whole else None)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[Record, Any]]:
        """The records with their messages. One that cannot be read is logged and passed over."""
        for record in self.records(topics):
            try:
                yield record, _deserialized(record)
            except InputError as error:
                self._skip(record, error)

    def clouds(self, topic: str, span: Span = WHOLE) -> Iterator[tuple[int, int, Cloud]]:
        """The number, time of recording and cloud of each message on a topic."""
        read = 0
        for number, record in span.select(self.records([topic]), lambda record: record.time):
            try:
                cloud = decode(_deserialized(record))
            except InputError as error:
                self._skip(record, error)
            else:
                read += 1
                yield number, record.time, cloud
        if not read:
            raise InputError(
                f"no message on {topic} can be read: {'; '.join(sorted(self._warnings))}"
            )

    def _unpacked(self, file: Path) -> Path:
        """The file itself, or a scratch copy of one that rosbag2 compressed whole."""
        if file.suffix.lower() != ".zstd":
            return file
        self._scratch.append(TemporaryDirectory())
        copy = Path(self._scratch[-1].name, file.stem)
        with file.open("rb") as packed, copy.open("wb") as plain, suppress(zstandard.ZstdError):
            zstandard.ZstdDecompressor().copy_stream(packed, plain)  # damage shows in the copy
        return copy

    def _cut_off(self, file: Path, error: Exception | None = None) -> None:
        state = "was cut off" if error is None else f"is damaged ({error})"
        self._warn(f"{file} {state}; reading the messages before that point")

    def _skip(self, record: Record, error: Exception) -> None:
        self._warn(f"passing over messages on {record.channel.topic} that cannot be read: {error}")

    def _warn(self, text: str) -> None:
        if text not in self._warnings and len(self._warnings) < 20:
            self._warnings.add(text)
            logger.warning(text)


def is_static(tf_topic: str) -> bool:
    """Whether a topic is `/tf_static`, in any namespace."""
    return tf_topic.endswith("/tf_static")


def to_cdr(record: Record) -> bytes:
    """A record's message as ROS 2 serialises it."""
    if record.channel.encoding == "cdr":
        return unzipped(record.data)
    if record.channel.encoding == "ros1":
        return bytes(typestore().ros1_to_cdr(record.data, record.channel.type))
    raise InputError(f"its encoding is {record.channel.encoding!r}, not ROS 2's or ROS 1's")


def _deserialized(record: Record) -> Any:
    try:
        return typestore().deserialize_cdr(to_cdr(record), record.channel.type)
    except Exception as error:  # on damaged data, the libraries raise every kind
        raise InputError(str(error)) from error


def _bag_files(path: Path) -> list[Path]:
    files = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
    return [file for file in files if _BAG_FILE.fullmatch(file.name) and file.is_file()]
