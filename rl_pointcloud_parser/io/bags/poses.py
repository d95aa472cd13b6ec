"""A bag's TF, and its clouds with the poses that it gives them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...cloud import Cloud
from ..transforms import SECOND, TooEarly, TransformBuffer, TransformError
from .reader import Bag, is_static
from .storage import Record

_LOOK_AHEAD = 5 * SECOND  # of the recording, for the transforms that cover a cloud
FIXED_FRAMES = ("odom", "map", "world")  # the usual names, steadiest first
_LEVEL_FRAMES = (*FIXED_FRAMES, "base_link")


def read_bag(path: str | Path, topic: str | None = None) -> Iterator[Cloud]:
    """The clouds on a topic, in the order of recording, each with every row, in its own frame.

    Where the bag's TF leads from a cloud to `odom` (else `map`, `world` or `base_link`), that is
    its pose. A bag that was cut off gives what can be read, and logs a warning.

    Args:
        path: A ROS 2 bag's folder, or an `.mcap`, `.db3` or ROS 1 `.bag` file.
        topic: Needed only when the bag has several PointCloud2 topics.

    Raises:
        InputError: It is not a bag, or does not have the topic; the message lists those it has.
    """
    bag = Bag(path)
    return _with_poses(bag, bag.cloud_topic(topic))


class BagTransforms:
    """A bag's TF, read into a buffer in step with its clouds, so that any length of bag fits.

    Attributes:
        buffer: Has the static transforms of the whole bag from the start.
        static: The records that those came from.
    """

    def __init__(self, bag: Bag, cloud_topic: str) -> None:
        self.buffer = TransformBuffer(cache_seconds=30)
        topics = bag.tf_topics(cloud_topic)
        static = list(bag.messages(list(filter(is_static, topics))))
        self.static = [record for record, _ in static]
        # In reverse, so that a transform that is later replaced begins with its first value.
        for _, message in reversed(static):
            self.buffer.add_message(message, static=True)
        self._messages = bag.messages(topics)
        self._next = next(self._messages, None)

    def advance(
        self, time: int, cloud: Cloud, frame: str, ahead: int = _LOOK_AHEAD
    ) -> list[Record]:
        """Read and return the records up to `time`, and on until TF puts the cloud in `frame`."""
        sweep = 0 if cloud.times is None else max(round(float(cloud.times.max()) * SECOND), 0)
        end, read = (cloud.stamp or 0) + sweep, []
        while self._next and self._next[0].time <= time + ahead:
            record, message = self._next
            if record.time > time and not self._worth_waiting(frame, cloud.frame, end):
                break
            self.buffer.add_message(message, is_static(record.channel.topic))
            if record.time >= time - _LOOK_AHEAD:  # older ones belong to a part that was skipped
                read.append(record)
            self._next = next(self._messages, None)
        return read

    def _worth_waiting(self, target: str, source: str, stamp: int) -> bool:
        try:
            self.buffer.lookup(target, source, stamp)
        except TooEarly as error:
            return error.offset * SECOND < _LOOK_AHEAD
        except TransformError:
            return self.buffer.root(target) != self.buffer.root(source)
        return False


def _with_poses(bag: Bag, topic: str) -> Iterator[Cloud]:
    transforms = BagTransforms(bag, topic)
    buffer, level = transforms.buffer, _LEVEL_FRAMES[0]
    for _, time, cloud in bag.clouds(topic):
        transforms.advance(time, cloud, level)
        joined = [name for name in _LEVEL_FRAMES if buffer.root(name) == buffer.root(cloud.frame)]
        if joined and (level := joined[0]) != cloud.frame:
            with suppress(TransformError):
                cloud.pose = buffer.lookup(level, cloud.frame, cloud.stamp)
        yield cloud
