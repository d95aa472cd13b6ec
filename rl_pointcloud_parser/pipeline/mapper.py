"""The mapper stage: from scans with poses, labelled or not, to a published and saved map."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median_high

import numpy as np

from ..cloud import INVALID, Cloud
from ..config import MapperConfig
from ..errors import InputError
from ..geometry.transforms import invert
from ..mapping import storage
from ..mapping.export import export_grid, export_map, is_grid
from ..mapping.objects import objects_of
from ..mapping.voxel_map import VoxelMap
from ..models.choice import suitable_voxel_size
from ..preprocessing.scan import Scan
from ..scene import SceneObject
from .map_builder import MapBuilder, has_rays
from .mapper_clock import MapClock
from .mapper_messages import MapMessages, is_far
from .mapper_schedule import MapSchedule
from .mapper_search import MapSearch
from .obstacles import ObstacleStage
from .saving import Placement
from .stage import Figures, Message, Publish, Store
from .topics import LOCAL_MAP, MAP_OBJECTS, OCCUPANCY, SEMANTIC_MAP, Topic

_LOCAL_RADIUS = 120  # voxels
_SETTLING_SCANS = 10  # the first cloud may be part of a sweep, and the frame may yet be levelled
_SAME_TURN = 0.05  # radians and metres
_GRID_SIDE = 2048  # most cells across `occupancy`


class MapperStage(Store[MapperConfig, Scan]):
    """Builds one map from the scans of any number of sensors.

    After a load it builds a new map, until the robot is found in the loaded one. The two are then
    joined, in the frame of the scans.

    Attributes:
        placement: Where the loaded map lies.
        loaded_classes: The names of its labels.
    """

    def __init__(self, config: MapperConfig) -> None:
        super().__init__(config, storage.FILE_NAME)
        self._obstacles = ObstacleStage(config)
        self.loaded_classes: tuple[str, ...] = ()
        self._last: Scan | None = None
        self._corrections: dict[str, np.ndarray] = {}  # by sensor
        self._last_turn = np.eye(4)
        self._start(None)

    def _start(self, search: MapSearch | None) -> None:
        self._builder: MapBuilder | None = None
        self._search, self._clock = search, MapClock()
        self.placement = Placement(None if search else np.eye(4))
        # The first scans, each with the voxel size that suits it; None once the size is settled.
        self._early: list[tuple[Scan, float]] | None = []
        self._load_state = "searching" if search else "none"
        self._schedule = MapSchedule(changed=bool(search or self._last))
        self.file.revisions, self.unsaved, self.warning = {}, False, ""

    @property
    def map(self) -> VoxelMap | None:
        """The one that scans are added to. Until one has come, a loaded map, or None."""
        if self._builder is None:
            return None if self._search is None else self._search.saved
        return self._builder.map

    def warm_up(self) -> None:
        """Compile every kernel, on a map of its own."""
        self._obstacles.warm_up()
        spare = MapperStage(MapperConfig(max_voxels=10_000, max_age=1))
        xyz, ones = np.random.default_rng(0).uniform(-2, 2, (500, 3)), np.ones(500, np.uint8)
        for stamp, fields in enumerate([{}, *[{"label": ones, "instance": ones}] * 2]):
            cloud = Cloud(xyz, stamp=stamp * 10**9, fields=fields)
            spare.messages(spare.process(Scan(cloud, classes=("road", "car"))))
        spare.objects()
        spare._existing().holds(np.zeros((1, 3)))

    def process(self, scan: Scan) -> Scan:
        """Add a scan to the map, and give it back for `publish`."""
        if not scan.fixed:
            raise InputError(f"nothing is added to the map: {scan.why}")
        self._follow_levelling(scan)
        labels = scan.cloud.fields.get("label")
        if not scan.blind and scan.cloud.valid().any() and np.any(labels != INVALID):
            self._add(scan)
        if self._builder is not None:
            self._clock.tick(scan.cloud, self._builder.map, self.config.max_age)
            self._schedule.note_scan()
        self._last = scan
        return scan

    def local_map(self, scan: Scan) -> Cloud | None:
        """The map about a scan's sensor, in the level frame."""
        if self._builder is None or not scan.fixed:
            return None
        radius = self.config.local_radius or _LOCAL_RADIUS * self._builder.map.voxel_size
        return self._builder.map.around(self._viewpoint(scan), radius)

    def publish(self, result: Scan, publish: Publish) -> None:
        """Each topic at its own period."""
        if self._builder:
            for topic in self._schedule.due(self.config, self._clock.now):
                self._offer(topic, result, publish)

    def publish_latched(self, publish: Publish) -> None:
        """What has changed, once the scans have stopped."""
        # A map far from the origin goes out in the sensor's frame, which only a scan can give.
        waits = self._last is None and self.map is not None and is_far(self.map.anchor[:3, 3])
        if self._schedule.note_idle() and not waits:
            self.publish_map(publish)

    def publish_map(self, publish: Publish) -> None:
        """What has changed on the latched topics, whether it is due or not."""
        if self._builder:
            self._builder.refit()
        for topic in self._schedule.stale():
            self._offer(topic, self._last, publish)

    def status(self) -> Figures:
        """Figures for diagnostics."""
        voxel_map, builder = self.map, self._builder
        if voxel_map is None:
            return {"voxels": 0, "max voxels": self.config.max_voxels}
        state = "on" if self.config.clear else "off"
        if self._last and not has_rays(self._last, self.config):
            state = f"off: clouds in {self._last.cloud.frame!r} do not say where their rays began"
        return {
            "voxels": len(voxel_map),
            "max voxels": voxel_map.max_voxels,
            "max megabytes": round(voxel_map.max_bytes / 1e6),
            "voxel size": voxel_map.voxel_size,
            "clearing": state,
            "voxels cleared": voxel_map.cleared,
            "voxels evicted": voxel_map.evicted,
            "occupancy cells": len(voxel_map.occupancy),
            "occupancy cells evicted": voxel_map.occupancy.evicted,
            "objects": len(builder.objects) if builder else 0,
            "pose jumps": builder.jumps.moves if builder else 0,
            "loaded map": self._load_state,
        }

    def cloud(self) -> Cloud:
        """The whole map in the level frame, with one instance for each of `objects()`."""
        return objects_of(self._refitted())[0]

    def objects(self) -> list[SceneObject]:
        """The map's objects, in the level frame."""
        return objects_of(self._refitted())[1]

    def export(self, path: str | Path) -> str:
        """Write the occupancy grid as a .yaml and its image, or else a cloud and its objects."""
        voxel_map = self._refitted()
        if is_grid(path):
            image, evicted = export_grid(voxel_map, path), voxel_map.occupancy.evicted
            lost = f"; {evicted:,} cells were evicted to keep within max_cells" if evicted else ""
            return f"exported the occupancy grid to {path} and {image}{lost}"
        listing = export_map(voxel_map, path, None if self._last is None else self._last.levelling)
        return f"exported {len(voxel_map):,} voxels to {path}, and objects to {listing}"

    def reset(self) -> str:
        """Forget the map. A saved one stays on disk."""
        count = self.status()["voxels"]
        self._start(None)
        return f"forgot {count:,} voxels"

    def snapshot(
        self, map_path: str, overwrite: bool = False, last_chance: bool = False
    ) -> Callable[[], str]:
        if self._search and not self._builder:  # nothing has been added, so it is saved as it came
            self.file.revisions = self._search.revisions
        return super().snapshot(map_path, overwrite, last_chance)

    def _copy(self) -> Callable[[Path], str]:
        voxel_map = self._existing()
        copy, count, evicted = storage.MapCopy.of(voxel_map), len(voxel_map), voxel_map.evicted
        lost = f"; {evicted:,} more were evicted to keep within max_voxels" if evicted else ""

        def write(file: Path) -> str:
            copy.write(file)
            return f"saved {count:,} voxels to {file}{lost}"

        return write

    def _read(self, file: Path) -> Callable[[], str]:
        config = self.config
        loaded = storage.load_map(file, config.max_voxels, config.max_cells)
        if loaded.frame not in ("", config.fixed_frame):
            raise InputError(f"{file} is in the frame {loaded.frame!r}: set fixed_frame to that")
        if config.voxel_size not in (0, loaded.voxel_size):
            raise InputError(f"{file} has {loaded.voxel_size:g} m voxels: set voxel_size to 0")
        loaded.frame = config.fixed_frame
        search = MapSearch(loaded)

        def put_in_place() -> str:
            self._start(search)
            self.loaded_classes = loaded.classes
            return f"loaded {len(loaded):,} voxels from {file}"

        return put_in_place

    def _existing(self) -> VoxelMap:
        if self.map is None:
            raise InputError("there is no map yet: no scan with a pose has come")
        return self.map

    def _refitted(self) -> VoxelMap:
        if self._builder:
            self._builder.refit()
        return self._existing()

    def _add(self, scan: Scan) -> None:
        if scan.surroundings is None:
            self._obstacles.config = self.config
            scan = self._obstacles.process(scan)
        if self._builder is None:
            self.file.revisions = {}
        suited = 0.0
        if self._early is not None:
            suited = self.config.voxel_size or suitable_voxel_size(scan.cloud)
            size = median_high([suited, *(earlier for _, earlier in self._early)])
            if self._builder is None or size != self._builder.map.voxel_size:
                self._rebuild(size)
        assert self._builder is not None
        self._builder.add(scan, self.config)
        self.unsaved = True
        if self._early is not None:
            self._early.append((scan, suited))
            self._early = self._early if len(self._early) < _SETTLING_SCANS else None
        if self._search:
            self._relocalise(self._search, self._builder, scan)

    def _rebuild(self, voxel_size: float) -> None:
        """Begin the map again from its first scans."""
        voxel_map = VoxelMap(voxel_size, self.config.max_voxels, self.config.max_cells)
        voxel_map.frame, self._builder = self.config.fixed_frame, MapBuilder(voxel_map)
        for scan, _ in self._early or ():
            self._builder.add(scan, self.config)

    def _follow_levelling(self, scan: Scan) -> None:
        """Move what is mapped as the TF look-up has moved this sensor's earlier scans."""
        frame, builder = scan.cloud.frame, self._builder
        before = self._corrections.get(frame, scan.corrections)
        self._corrections = {
            name: each
            for name, each in self._corrections.items()
            if builder and name in builder.map.poses
        } | {frame: scan.corrections}
        if builder is None or np.array_equal(scan.corrections, before):
            return
        turn = scan.corrections @ invert(before)
        if np.allclose(turn, self._last_turn, atol=_SAME_TURN):  # a second sensor has found it too
            return
        self._last_turn = turn
        if self._early is None:
            self._builder = builder.moved(turn, self.config.max_cells)
            return
        self._early = [
            (replace(early, cloud=replace(early.cloud, pose=turn @ early.pose)), size)
            for early, size in self._early
        ]
        self._rebuild(builder.map.voxel_size)

    def _relocalise(self, search: MapSearch, live: MapBuilder, scan: Scan) -> None:
        """Look for the robot in the loaded map, and go on from that map if it is found."""
        transform = search.update(live.map, scan, has_rays(scan, self.config))
        if transform is None:
            self.warning = (
                f"the robot is not found in the loaded map ({search.why}), so a new one is built"
            )
            if search.is_over:
                self._search, self._load_state = None, "not found"
            return
        search.saved.anchor = transform @ search.saved.anchor
        self._builder, self._clock = MapBuilder(search.saved), MapClock()
        self._builder.absorb(live)
        self._schedule.restart()
        self._search, self._early, self._load_state, self.warning = None, None, "found", ""
        self.file.revisions = search.revisions
        self.placement = Placement(invert(scan.shift) @ transform)

    def _viewpoint(self, scan: Scan) -> np.ndarray:
        """(3,) where the sensor is or, for a cloud that does not say, the middle of its points."""
        cloud = scan.cloud
        if cloud.frame == self.config.fixed_frame and cloud.valid().any():
            return np.median(cloud.xyz[cloud.valid()], axis=0)
        return scan.pose[:3, 3]

    def _offer(self, topic: Topic, scan: Scan | None, publish: Publish) -> None:
        build = {
            SEMANTIC_MAP: self._whole_message,
            LOCAL_MAP: self._local_message,
            OCCUPANCY: self._grid_message,
            MAP_OBJECTS: self._objects_message,
        }[topic]
        if publish(topic, lambda: build(MapMessages(self.config.fixed_frame, scan))):
            self._schedule.note_sent(topic, self._clock.now)

    def _whole_message(self, out: MapMessages) -> Message:
        voxel_map = _empty_builder().map if self.map is None else self.map
        return out.cloud(voxel_map.overview(self.config.map_points), voxel_map.classes)

    def _local_message(self, out: MapMessages) -> Message:
        if out.scan is None or (local := self.local_map(out.scan)) is None:
            return self._whole_message(out)
        return out.cloud(local, self._existing().classes)

    def _grid_message(self, out: MapMessages) -> Message:
        center = None if out.scan is None else self._viewpoint(out.scan)[:2]
        return out.grid((self._builder or _empty_builder()).grid(center, _GRID_SIDE))

    def _objects_message(self, out: MapMessages) -> Message:
        return out.objects(self._builder.objects if self._builder else [])


def _empty_builder() -> MapBuilder:
    """Its messages replace those of a map that has been reset."""
    return MapBuilder(VoxelMap(voxel_size=0.05, max_voxels=1000, max_cells=1))
