"""Write a ROS 2 bag without ROS."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.interfaces import (
    Connection,
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from ...errors import InputError
from ...guard import check_outputs
from .message_types import typestore_with_vision

_FOREVER = QosTime(9223372036, 854775807)  # how rosbag2 writes "no limit"
_METADATA_VERSION = 8  # the last whose QoS Humble can read
_SET_BY_DEFAULT = {"geometry_msgs/msg/Quaternion": {"w": 1.0}}  # rosbags keeps no field defaults


class BagWriter:
    """Takes messages for the bag that `writing_bag` opened."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(
        self,
        topic: str,
        type_name: str,
        time: int,
        message: Mapping[str, Any] | bytes,
        latched: bool = False,
    ) -> None:
        """Add a message at `time` nanoseconds: CDR, or nested dicts of the fields that are set.

        A player offers a `latched` topic's messages to late subscribers, as `/tf_static` needs.
        """
        store = typestore_with_vision()
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=store, offered_qos_profiles=[_qos(latched)]
            )
        data = message if isinstance(message, bytes) else to_bytes(type_name, message)
        self._writer.write(self._connections[topic], time, data)


@contextmanager
def writing_bag(path: Path) -> Iterator[BagWriter]:
    """A new bag that appears at `path` only when it is whole.

    It is one MCAP file if `path` ends in `.mcap`, else a SQLite bag's folder.
    """
    check_bag_path(path)
    single = path.suffix.lower() == ".mcap"
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".draft", ".", path.parent) as scratch:
        draft = Path(scratch, path.name)
        plugin = StoragePlugin.MCAP if single else StoragePlugin.SQLITE3
        try:
            with Writer(draft, version=_METADATA_VERSION, storage_plugin=plugin) as writer:  # type: ignore[arg-type]
                yield BagWriter(writer)
        except (sqlite3.OperationalError, OSError) as error:
            if getattr(error, "filename", None):  # of another file, in the caller's block
                raise
            raise InputError(f"{path} cannot be written, as on a full disk: {error}") from error
        (next(draft.glob("*.mcap")) if single else draft).replace(path)


def check_bag_path(path: Path, source: Path | None = None) -> None:
    """Refuse a path that holds anything, or at which a bag would become a part of `source`."""
    if source and path.suffix.lower() == ".mcap" and path.parent.resolve() == source.resolve():
        raise InputError(f"{path} would be read as a part of {source}: put it outside that folder")
    if (real := path.resolve()).exists() and (not real.is_dir() or any(real.iterdir())):
        raise InputError(f"{path} exists, and a recording is never written over: name another")
    check_outputs(path)


def to_bytes(type_name: str, message: Mapping[str, Any]) -> memoryview:
    """CDR from nested dicts of the fields that are set."""
    return typestore_with_vision().serialize_cdr(_build(type_name, message), type_name)


def _build(type_name: str, values: Mapping[str, Any]) -> Any:
    store = typestore_with_vision()
    values = {**_SET_BY_DEFAULT.get(type_name, {}), **values}
    fields = {
        name: _value(kind, values.pop(name, None)) for name, kind in store.fielddefs[type_name][1]
    }
    return store.types[type_name](**fields, **values)  # a misspelt field raises here


@cache
def _default(type_name: str) -> Any:
    """Most of a marker is left unset, and building that anew took half the time."""
    return _build(type_name, {})


def _value(description: Any, value: Any) -> Any:
    node, detail = description
    if node == Nodetype.NAME:
        return _build(detail, value) if value else _default(detail)
    if node == Nodetype.BASE:
        return value if value is not None else "" if detail[0] == "string" else 0
    item, length = detail
    if item[0] == Nodetype.NAME or item[1][0] == "string":
        return [_value(item, each) for each in value or ()]
    if value is None:
        return np.zeros(length if node == Nodetype.ARRAY else 0, item[1][0])
    return np.asarray(value, item[1][0])


def _qos(latched: bool) -> Qos:
    durability = QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=10,
        reliability=QosReliability.RELIABLE,
        durability=durability,
        deadline=_FOREVER,
        lifespan=_FOREVER,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=_FOREVER,
        avoid_ros_namespace_conventions=False,
    )
