"""A bag or a folder of scans as the scans that a node would have had, with none dropped."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..cloud import Cloud
from ..config import StageConfig
from ..errors import InputError
from ..geometry.transforms import invert, to_quaternion
from ..io.bags.poses import BagTransforms
from ..io.bags.reader import Bag, is_bag, is_static, to_cdr
from ..io.bags.storage import Record
from ..io.scans import SENSOR_FRAME, ScanFolder
from ..io.span import WHOLE, Span
from ..io.transforms import SECOND, TF, TransformBuffer
from ..pipeline import messages
from ..pipeline.stage import Message
from ..preprocessing.axes import Axes
from ..preprocessing.scan import Scan
from ..preprocessing.tf_lookup import TfLookup
from .poses import KEYWORDS, PoseChooser

_PATIENCE = 60 * SECOND  # of the recording, for TF to reach the fixed frame
_FARTHEST = 2000.0  # metres that the nearest point may be from a sensor

logger = logging.getLogger(__name__)


class Outgoing(NamedTuple):
    """A message for a bag or a topic, as CDR or as nested dicts, and its time in nanoseconds."""

    topic: str
    type: str
    time: int
    message: Message | bytes
    latched: bool = False


class Step(NamedTuple):
    """A scan, its file's name or its number, its time of recording, and the TF for its pose."""

    name: str
    time: int
    scan: Scan
    transforms: list[Outgoing]


@dataclass(frozen=True)
class Selection:
    """What to take from a recording.

    Attributes:
        topic: A bag's cloud topic; needed only if it has several.
        poses: A pose file, an odometry topic, `tf`, `icp` or `still`; None for the best there is.
        span: The part to take.
        scan_rate: Scans a second, for a folder that gives no times.
    """

    topic: str | None = None
    poses: str | None = None
    span: Span = WHOLE
    scan_rate: float = 10.0
    axes: Axes = field(default_factory=Axes)

    def __post_init__(self) -> None:
        if not 0 < self.scan_rate < np.inf:
            raise InputError(f"`scan_rate` must be a positive number, not {self.scan_rate:g}")


def open_source(path: Path, selection: Selection) -> Bag | ScanFolder:
    """The bag or the folder of scans at a path."""
    if is_bag(path) or not path.is_dir():
        return Bag(path)
    if selection.topic:
        raise InputError(f"{path} is a folder of scans, which has no topics: leave out `topic`")
    poses = selection.poses
    pose_file = None if poses is None or poses in KEYWORDS else Path(poses).expanduser()
    return ScanFolder(path, pose_file, selection.scan_rate, selection.axes.hints)


class Recording:
    """The scans of one sensor.

    Attributes:
        count: The number of clouds, in the span or not.
        poses: Where the poses come from.
    """

    def __init__(self, path: Path, selection: Selection, config: StageConfig) -> None:
        self._selection = selection
        self._source = source = open_source(path, selection)
        self._config = config
        self._topic = source.cloud_topic(selection.topic) if isinstance(source, Bag) else ""
        self.count = source.count(self._topic) if isinstance(source, Bag) else len(source.files)
        time, first = self._first()
        tree = TransformBuffer()
        if isinstance(source, Bag):
            transforms = BagTransforms(source, self._topic)
            transforms.advance(time, first, config.fixed_frame, _PATIENCE)
            tree = transforms.buffer
        chooser = PoseChooser(source, self.count, first, tree, config, selection.axes)
        self.poses = chooser.choose(selection.poses)

    def steps(self) -> Iterator[Step]:
        """Every scan in turn. It can be run through once."""
        source, frame = self._source, self.poses.frame
        transforms = BagTransforms(source, self._topic) if isinstance(source, Bag) else None
        config = self._config.model_copy(update={"fixed_frame": frame})
        buffer = transforms.buffer if transforms else TransformBuffer()
        tf_lookup = TfLookup(config, buffer, check=not self._selection.axes.names_up)
        waiting = transforms.static if transforms else []
        warned = ""
        for number, time, cloud in self._clouds():
            records = transforms.advance(time, cloud, frame) if transforms else []
            scan = self._located(tf_lookup, cloud, number)
            if tf_lookup.warning not in ("", warned):
                logger.warning(warned := tf_lookup.warning)
            if self.poses.pose_of is None or self.poses.missing:
                links = [*(copied(each, time) for each in waiting), *map(copied, records)]
            else:  # the bag's own tree is left out, as it would give the sensor a second parent
                stated = replace(scan.cloud, pose=invert(scan.levelling) @ scan.pose)
                links = [pose_message(frame, stated, time)] if scan.fixed else []
            waiting = []
            name = f"{number:06d}" if isinstance(source, Bag) else source.files[number].stem
            yield Step(name, time, scan, links)

    def _located(self, tf_lookup: TfLookup, cloud: Cloud, number: int) -> Scan:
        posed, why = replace(cloud, pose=None), self.poses.missing
        if self.poses.pose_of is not None:
            try:
                posed = replace(cloud, pose=self.poses.pose_of(cloud, number))
            except InputError as error:
                why = f"no pose from {self.poses.name}: {error}"
        scan = tf_lookup.locate(posed)
        return replace(scan, fixed=False, why=why) if why else scan

    def _clouds(self) -> Iterator[tuple[int, int, Cloud]]:
        """The number, time and cloud of each scan that was asked for."""
        source, span = self._source, self._selection.span
        found = source.clouds(self._topic, span) if isinstance(source, Bag) else source.clouds(span)
        for number, time, cloud in found:
            cloud.frame = self._config.sensor_frame or cloud.frame or SENSOR_FRAME
            yield number, time, self._selection.axes.in_metres(cloud)

    def _first(self) -> tuple[int, Cloud]:
        """The first cloud with points in it, as a sensor that is starting up sends empty ones."""
        found = None
        for _, time, cloud in self._clouds():
            found = found or (time, cloud)
            if (valid := cloud.valid()).any():
                nearest = np.abs(cloud.xyz[valid]).max(axis=1).min()
                if nearest > _FARTHEST and isinstance(self._source, ScanFolder):
                    raise InputError(
                        f"the nearest point is {nearest:,.0f} m from the origin, so these are not "
                        "scans in a sensor's frame: parse them as files, into a folder"
                    )
                return time, cloud
        assert found is not None  # or the source has raised
        return found


def copied(record: Record, time: int | None = None) -> Outgoing:
    """A bag's message, to go out as it is, at its own time or another."""
    topic, type_name = record.channel.topic, record.channel.type
    when = record.time if time is None else time
    return Outgoing(topic, type_name, when, to_cdr(record), is_static(topic))


def pose_message(fixed_frame: str, cloud: Cloud, time: int) -> Outgoing:
    """A cloud's pose on `/tf`."""
    assert cloud.pose is not None
    transform = {
        "translation": dict(zip("xyz", cloud.pose[:3, 3].tolist(), strict=True)),
        "rotation": dict(zip("xyzw", to_quaternion(cloud.pose).tolist(), strict=True)),
    }
    header = messages.header(cloud.stamp, fixed_frame)
    link = {"header": header, "child_frame_id": cloud.frame, "transform": transform}
    return Outgoing("/tf", TF, time, {"transforms": [link] if cloud.frame != fixed_frame else []})
