"""Take a recording through the nodes' own chain, and write what they would publish to a bag."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from ..cloud import Cloud
from ..config import DescriptorConfig, MapperConfig, ParserConfig
from ..errors import InputError
from ..io.bags.writer import BagWriter
from ..pipeline.chain import Chain, Link
from ..pipeline.stage import Message
from ..pipeline.topics import Topic
from ..preprocessing.scan import Scan
from ..scene import Scene
from .recording import Recording

_Stage = TypeVar("_Stage")

logger = logging.getLogger(__name__)


class Replayed(NamedTuple):
    """A scan's name, its cloud, and its scene if it was parsed."""

    name: str
    cloud: Cloud
    scene: Scene | None


class Replay:
    """Runs each stage that is given a config, on every scan in turn.

    Attributes:
        parser, mapper, descriptor: The stages, or None.
        scans: How many have gone through.
    """

    def __init__(
        self,
        recording: Recording,
        parsing: ParserConfig | None,
        mapping: MapperConfig | None = None,
        matching: DescriptorConfig | None = None,
    ) -> None:
        self._recording = recording
        self._chain = chain = Chain()
        self._bag: BagWriter | None = None
        self._time = self.scans = 0
        self._refusals: dict[str, list[str]] = defaultdict(list)  # by stage
        self.parser = self.mapper = self.descriptor = None
        frame, out = {"fixed_frame": recording.poses.frame}, self._publish
        if parsing is not None:
            parsing = parsing.model_copy(update=frame)
            self._load("obstacles", chain.add_obstacles(parsing, out))
            self.parser = self._load("parser", chain.add_parser(parsing, out))
        if mapping is not None:
            mapping = mapping.model_copy(update=frame)
            self.mapper = self._load("mapper", chain.add_mapper(mapping, out))
        if matching is not None:
            matching = matching.model_copy(update=frame)
            self.descriptor = self._load("descriptor", chain.add_descriptor(matching, out))

    def run(self, bag: BagWriter | None) -> Iterator[Replayed]:
        """Take each scan through the stages, and write their messages to `bag`.

        Raises:
            InputError: A stage refused every scan. If it refused only some, that is logged.
        """
        self._bag, obstacles = bag, self._chain.obstacles
        without_pose, ground_warnings = [], []
        for name, time, scan, transforms in self._recording.steps():
            self._time, self.scans = time, self.scans + 1
            if bag is not None:
                for link in transforms:
                    bag.write(*link)
            scene = self._take(scan)
            if not (scan.fixed or self.mapper):
                without_pose.append(scan.why)
            if obstacles and (warning := obstacles.load().warning):
                ground_warnings.append(warning)
            yield Replayed(name, scan.cloud, scene)
        for causes in self._refusals.values():
            if len(causes) == self.scans:
                raise InputError(causes[0])
        for causes in filter(None, [*self._refusals.values(), without_pose, ground_warnings]):
            self._summarise(causes)
        if self.mapper and self.mapper.map is not None:  # the bag ends with the whole map
            self.mapper.publish_map(self._publish)

    def _summarise(self, causes: list[str]) -> None:
        """Log each cause once, with its count. Causes that differ only in numbers are one."""
        kinds = [re.sub(r"[\d.,]+", "", cause) for cause in causes]
        for kind, count in Counter(kinds).items():
            logger.warning("for %d of %d scans, %s", count, self.scans, causes[kinds.index(kind)])

    def _take(self, scan: Scan) -> Scene | None:
        parser, chain = self.parser, self._chain
        earlier = parser and parser.latest
        chain.submit(scan)
        if parser is None or parser.latest is None or parser.latest is earlier:
            return None
        if parser.wants_context and chain.mapper is None:
            # A depth camera is parsed with the map about it, as in a node, so one is kept for it.
            surroundings = chain.add_mapper(MapperConfig(fixed_frame=self._recording.poses.frame))
            self._load("context", surroundings)
            surroundings.submit(parser.latest.scan)
        return parser.latest.scene

    def _load(self, name: str, link: Link[_Stage]) -> _Stage:
        """Load a link's stage. A scan that it refuses is noted, and the run goes on."""

        def submit(scan: Scan) -> None:
            try:
                link.run(scan)
            except InputError as error:
                self._refusals[name].append(str(error))

        link.submit = submit
        return link.load()

    def _publish(self, topic: Topic, build: Callable[[], Message]) -> bool:
        if self._bag is None or not topic.recorded:
            return False
        self._bag.write(f"/{topic.name}", topic.type, self._time, build(), topic.latched)
        return True
