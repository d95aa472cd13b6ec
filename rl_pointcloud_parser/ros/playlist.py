"""What `rlpp play` takes from a bag or a folder of scans, and under which topics."""

from collections.abc import Iterator
from pathlib import Path

from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_topic_name import validate_topic_name

from ..errors import InputError
from ..io.bags.message_types import ODOMETRY
from ..io.bags.reader import Bag, is_static
from ..io.scans import ScanFolder
from ..io.transforms import TF
from ..offline.recording import Outgoing, Selection, copied, open_source, pose_message
from ..pipeline import messages

# Only what the nodes take and give is played: a bag's velocity commands could drive a live robot.
_RESULTS = (messages.MARKERS, messages.DETECTIONS, messages.LABEL_INFO)


class Playlist:
    """The messages of a recording, in order.

    Attributes:
        types: The type of each topic that goes out.
        count: The number of clouds.
    """

    def __init__(
        self, path: Path, selection: Selection, name: str | None, fixed_frame: str
    ) -> None:
        """`name` is the topic for the clouds, in place of the bag's own or `points`."""
        try:
            validate_topic_name(name or "points")
        except InvalidTopicNameException as error:
            raise InputError(
                f"{name!r} is not a topic name: use letters, digits, _ and /"
            ) from error
        self._source = source = open_source(path, selection)
        self._selection, self._fixed_frame = selection, fixed_frame
        if isinstance(source, ScanFolder):
            self._name = name or "points"
            self.types = {self._name: messages.POINT_CLOUD, "/tf": TF}
            self.count = len(source.files)
            return
        if selection.poses:
            raise InputError("a bag is played with its own TF: `poses` is for a folder of scans")
        clouds = source.topics(messages.POINT_CLOUD)
        if selection.topic or name or not clouds:
            clouds = [source.cloud_topic(selection.topic)]
        kinds = (TF, ODOMETRY, *(() if selection.topic else _RESULTS))
        others = {topic: kind for kind in kinds for topic in source.topics(kind)}
        self._names = {topic: name or topic for topic in clouds} | {each: each for each in others}
        self.types = {self._names[topic]: messages.POINT_CLOUD for topic in clouds} | others
        self.count = sum(map(source.count, clouds))

    @property
    def cloud_topics(self) -> list[str]:
        """The topics that clouds go out on."""
        return [topic for topic, kind in self.types.items() if kind == messages.POINT_CLOUD]

    def __iter__(self) -> Iterator[Outgoing]:
        source = self._source
        return self._bag(source) if isinstance(source, Bag) else self._folder(source)

    def _bag(self, bag: Bag) -> Iterator[Outgoing]:
        # Static transforms go first, wherever in the bag they were recorded.
        for record in bag.records([topic for topic in self._names if is_static(topic)]):
            yield copied(record)
        for record in bag.records([topic for topic in self._names if not is_static(topic)]):
            yield copied(record)._replace(topic=self._names[record.channel.topic])

    def _folder(self, folder: ScanFolder) -> Iterator[Outgoing]:
        for _, stamp, cloud in folder.clouds():
            cloud = self._selection.axes.in_metres(cloud)
            if cloud.pose is not None:
                yield pose_message(self._fixed_frame, cloud, stamp)
            # A file's other fields stay behind: a mapper would take its `label` for the parser's.
            columns = {"xyz": cloud.xyz, "rgb": cloud.rgb, "intensity": cloud.intensity}
            present = {k: a for k, a in {**columns, "time": cloud.times}.items() if a is not None}
            message = messages.cloud_message(messages.header(stamp, cloud.frame), present)
            yield Outgoing(self._name, messages.POINT_CLOUD, stamp, message)
