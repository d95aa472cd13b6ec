"""The parser stage: from a scan to labels and tracked objects."""

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from ..cloud import Cloud
from ..config import ParserConfig
from ..models.choice import AUTO, SHIPPED, ModelSelector
from ..models.labels import merge_classes
from ..parsing.assemble import blank_scene
from ..parsing.parser import Parser
from ..preprocessing.sampling import sample, viewing_axis
from ..preprocessing.scan import Scan
from ..preprocessing.self_filter import SelfFilter
from ..scene import Scene, SceneObject
from ..tracking.tracker import Track, Tracker, with_track_ids
from ..viewing.palette import class_colours
from . import messages, topics
from .stage import Figures, Message, Publish, Stage

_Object = TypeVar("_Object", bound=SceneObject)

_FINEST_WITH_CONTEXT = 0.025  # metres; to a model with finer voxels a map is scattered specks
_CAMERA_RANGE = 6.0  # metres within which a depth camera has half of its points


@dataclass(frozen=True, eq=False)
class Parsed:
    """One scan's result. Boxes are in the level frame of the scan's pose.

    Attributes:
        scan: The input with the fields label, instance and confidence, for the next stages. Its
            labels are numbered as on `label_info`.
        scene: Its labels are numbered as in the model. Its instances are track ids, and its
            objects the tracks seen in this scan.
        tracks: Those, and the tracks that coast through a short miss.
    """

    scan: Scan
    scene: Scene
    tracks: list[Track]


class ParserStage(Stage[ParserConfig, Parsed]):
    """Parses the scans of one sensor.

    Attributes:
        model: The name or path of the model in use.
        classes: The names of the labels so far. A second model appends its own, so that a number
            keeps its meaning. Under `auto` there are none until a scan has chosen a model.
        context: The map about the sensor, in the level frame. The chain updates it.
        wants_context: Whether the last scan was one that is parsed with it.
        latest: The last scan's result.
    """

    def __init__(self, config: ParserConfig) -> None:
        super().__init__(config)
        names = SHIPPED if config.model == AUTO else (config.model,)
        self._parsers = {name: Parser.load(name, config.device, config.min_score) for name in names}
        self.model = names[0]
        self._start()

    def _start(self) -> None:
        self.classes = () if self.config.model == AUTO else self.parser.classes
        self.context: Cloud | None = None
        self.wants_context = False
        self.latest: Parsed | None = None
        self._tracker, self._self_filter, self._selector = Tracker(), SelfFilter(), ModelSelector()
        self._timeline = (0, True)
        self._announced: dict[topics.Topic, tuple[str, ...]] = {}
        self._announced_model = ""
        self._self_filtered = 0

    @property
    def parser(self) -> Parser:
        """The model in use."""
        return self._parsers[self.model]

    def warm_up(self) -> None:
        self.parser.warm_up()
        xyz = np.random.default_rng(0).uniform(-2, 2, (500, 3)).astype(np.float32)
        spare = copy.copy(self)  # with its model named, so that the log shows no choice
        spare.config = self.config.model_copy(update={"model": self.model})
        spare._start()
        spare.messages(spare.process(Scan(Cloud(xyz, stamp=0))))

    def process(self, scan: Scan) -> Parsed:
        """Label a scan, and follow its objects. A blind scan gets no label."""
        if self._timeline != (scan.epoch, scan.fixed):
            self._timeline, self.context = (scan.epoch, scan.fixed), None
            self._tracker.reset()
        tracks: list[Track] = []
        if scan.blind:
            scene = blank_scene(len(scan.cloud), self.parser.settings)
            labels = scene.labels
        else:
            scene, tracks = self._track(self._parse(scan), scan)
            self.classes, numbers = merge_classes(self.classes, scene.classes)
            labels = numbers.take(scene.labels)
        fields = {"label": labels, "instance": scene.instances, "confidence": scene.confidence}
        labelled = replace(scan.cloud, fields={**scan.cloud.fields, **fields})
        scan = replace(
            scan, cloud=labelled, classes=self.classes, moving=self._moving(), model=self._named()
        )
        self.latest = Parsed(scan, scene, tracks)
        return self.latest

    def publish(self, result: Parsed, publish: Publish) -> None:
        """Each output goes under the header of the cloud that it answers."""
        scan, scene, size = result.scan, result.scene, self.parser.voxel_size
        header, pose = messages.header(scan.cloud.stamp, scan.cloud.frame), scan.pose
        self.publish_latched(publish)
        publish(topics.LABELED_POINTS, lambda: _labeled_points(header, scan))
        if scan.blind:  # an empty list of objects would read as "all clear"
            return
        publish(topics.DETECTIONS, lambda: messages.Boxes(header, scene.objects, pose).detections())
        publish(topics.TRACKS, lambda: _track_table(header, result))
        publish(topics.MARKERS, lambda: messages.Boxes(header, result.tracks, pose).markers(size))
        publish(
            topics.SEARCH_MARKERS,
            lambda: messages.search_markers(header, scene.search(), pose, size),
        )

    def publish_latched(self, publish: Publish) -> None:
        classes, model = self.classes, self._named()
        if model != self._announced_model and publish(topics.PARSER_MODEL, lambda: {"data": model}):
            self._announced_model = model
        for topic, only in ((topics.MOVING_CLASSES, self._moving()), (topics.LABEL_INFO, classes)):
            if classes != self._announced.get(topic, ()) and publish(
                topic, partial(messages.label_info, classes, only)
            ):
                self._announced[topic] = classes

    def status(self) -> Figures:
        context = len(self.context) if self.wants_context and self.context is not None else 0
        return {
            "model": self._named() or AUTO,
            "device": str(self.parser.device),
            "objects": len(self.latest.scene.objects) if self.latest else 0,
            "body points": self._self_filtered,
            "context points": context,
        }

    def _named(self) -> str:
        """The model in use; "" until a scan has chosen one."""
        return self.model if self.classes else ""

    def _moving(self) -> tuple[str, ...]:
        speeds = [parser.settings.speeds for parser in self._parsers.values()]
        return tuple(name for name in self.classes if any(name in each for each in speeds))

    def _parse(self, scan: Scan) -> Scene:
        around = scan.surroundings
        cloud = scan.cloud if around is None else around.cloud
        if self.config.model == AUTO and (model := self._selector.update(cloud)) != self.model:
            self.model = model
            self._tracker.reset()
        self.wants_context = scan.fixed and self._needs_context(cloud)
        own = np.flatnonzero(self._self_filter.find(scan) if self.config.find_body else [])
        self._self_filtered = len(own)
        if len(own):
            cloud = replace(cloud, xyz=cloud.xyz.copy())
            cloud.xyz[own] = np.nan
        return self.parser.parse(
            cloud,
            context=self.context if self.wants_context else None,
            ground=None if around is None else around.ground,
        )

    def _track(self, scene: Scene, scan: Scan) -> tuple[Scene, list[Track]]:
        # The tracker works in a frame that the pose's jumps leave alone.
        self._tracker.speeds = self.parser.settings.speeds
        steady = _moved(scene.objects, np.linalg.inv(scan.shift))
        tracks = _moved(self._tracker.update(steady, scan.cloud.stamp or 0, scan.fixed), scan.shift)
        return with_track_ids(scene, tracks), tracks

    def _needs_context(self, cloud: Cloud) -> bool:
        if self.config.context != "auto":
            return self.config.context == "always"
        if self.parser.voxel_size < _FINEST_WITH_CONTEXT:
            return False
        points = sample(cloud)
        # A forward-looking LiDAR sees far, and whole objects; a depth camera does not.
        looks_one_way = viewing_axis(points) is not None
        return looks_one_way and bool(np.median(np.abs(points).max(axis=1)) < _CAMERA_RANGE)


def _labeled_points(header: Message, scan: Scan) -> Message:
    cloud, labels = scan.cloud, scan.cloud.fields["label"]
    columns = {
        "xyz": cloud.xyz,
        "rgb": class_colours(scan.classes).take(labels, axis=0),
        "instance": cloud.fields["instance"],
        "confidence": cloud.fields["confidence"],
    }
    if cloud.rgb is not None:
        columns["sensor_rgb"] = cloud.rgb
    if cloud.intensity is not None:
        columns["intensity"] = cloud.intensity.astype(np.float32, copy=False)
    columns["label"] = labels.astype(messages.LABEL_DTYPE)
    shape = None if cloud.source is None else cloud.source.shape
    return messages.cloud_message(header, columns, shape)


def _track_table(header: Message, parsed: Parsed) -> Message:
    velocities = np.array([track.velocity for track in parsed.tracks]).reshape(-1, 3)
    seen = np.array([track.detection is not None for track in parsed.tracks])
    boxes = messages.Boxes(header, parsed.tracks, parsed.scan.pose)
    return boxes.table(parsed.scan.classes, velocities, seen)


def _moved(objects: list[_Object], shift: np.ndarray) -> list[_Object]:
    """Objects or tracks after a (4, 4) transform that turns only about z."""
    if np.array_equal(shift, np.eye(4)):
        return objects
    rotation, turn = shift[:3, :3], np.arctan2(shift[1, 0], shift[0, 0])
    moved = []
    for one in objects:
        changes = {
            "center": rotation @ one.center + shift[:3, 3],
            "yaw": float((one.yaw + turn + np.pi) % (2 * np.pi) - np.pi),
        }
        if isinstance(one, Track):
            changes["velocity"] = rotation @ one.velocity
        moved.append(replace(one, **changes))
    return moved
