"""One map in the making: what each scan does to its voxels, objects and occupancy."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from ..cloud import INVALID, Cloud, spread_rows
from ..config import MapperConfig
from ..errors import InputError
from ..geometry.transforms import invert, moved
from ..geometry.voxels import number_cells
from ..mapping import clearing, fusion
from ..mapping.identities import Identities
from ..mapping.occupancy import Grid
from ..mapping.trails import Trails
from ..mapping.voxel_map import VoxelMap
from ..models.labels import merge_classes
from ..preprocessing.cropping import crop
from ..preprocessing.scan import Scan
from ..preprocessing.self_filter import SelfFilter
from ..scene import SceneObject
from .mapper_jumps import JumpCorrector

_REFIT_SCANS = 5  # between two fits of the objects, at least
_REFIT_VOXELS = 10_000  # of objects that add a scan to that, so that the mean cost stays the same
_LEVEL = np.radians(0.5)  # a smaller tilt leaves the grid upright
_RAYS = 40_000  # of a scan, that clear the occupancy


def has_rays(scan: Scan, config: MapperConfig) -> bool:
    """Whether the rays began at the cloud's origin. Clearing from elsewhere would eat walls."""
    return scan.cloud.frame not in (config.fixed_frame, config.base_frame, config.ground_frame)


class MapBuilder:
    """Adds scans to a map, in the level frame of their poses."""

    def __init__(self, voxel_map: VoxelMap) -> None:
        self.map = voxel_map
        self.jumps = JumpCorrector(voxel_map)
        self._identities = Identities(voxel_map)
        self._identities.refit()
        self._unfitted = self._epoch = 0
        self._self_filters: dict[str, SelfFilter] = defaultdict(SelfFilter)
        self._trails: dict[str, Trails] = {}
        self._robot_points: dict[str, np.ndarray] = {}  # each sensor's latest returns on the robot

    def add(self, scan: Scan, config: MapperConfig) -> None:
        """Add a scan that has its `surroundings`."""
        cloud, voxel_map = scan.cloud, self.map
        max_range = np.inf
        if cloud.frame != config.fixed_frame:  # or it does not say where its sensor was
            if self.jumps.update(scan):
                self._identities.refit()
            max_range = config.map_range or clearing.RANGE * voxel_map.voxel_size
        if scan.epoch != self._epoch:
            self._epoch = scan.epoch
            self._identities.forget_tracks()
            self._trails.clear()
        on_robot = self._self_filtered(scan, config)
        if "label" not in cloud.fields:  # a parser would have left these out
            kept = crop(scan, config.crop_box, config.max_range)[0]
            cloud = replace(cloud, xyz=np.where(on_robot[:, None], np.nan, kept))
        cloud = self._renumbered(cloud, scan.classes)
        voxel_map.moving.update(scan.moving)
        clear = config.clear and has_rays(scan, config)
        if voxel_map.add(cloud, max_range=max_range, clear=clear, own_instances=True):
            self._update_occupancy(scan, config, max_range, on_robot)
            if clear and {"label", "instance"} <= set(cloud.fields):
                trails = self._trails.setdefault(cloud.frame, Trails(voxel_map))
                trails.update(cloud, scan.cloud.fields["instance"])
        elif np.abs(scan.cloud.xyz[scan.cloud.valid()]).max(axis=1).min() > max_range:
            raise InputError(
                f"no point is within {max_range:g} m of the origin of {cloud.frame!r}: raise "
                "map_range or, if the clouds are already in a world frame, make that the "
                "fixed_frame"
            )
        for by_sensor in (self._trails, self._robot_points, self._self_filters):
            for frame in set(by_sensor) - set(voxel_map.poses):
                del by_sensor[frame]
        self._unfitted += 1
        if self._unfitted >= _REFIT_SCANS + self._identities.voxels // _REFIT_VOXELS:
            self.refit()

    def absorb(self, other: "MapBuilder") -> None:
        """Take in another map of the same frame, as one scan that clears nothing."""
        self._take_voxels(other.map)
        to_grid = invert(self.map.anchor) @ other.map.anchor
        occupied, free, drops = (moved(xyz, to_grid) for xyz in other.map.occupancy.points())
        free[:, 2] = -np.inf  # its height is not kept, so it must free no occupied cell
        self.map.occupancy.add(occupied, free, drops)
        self._self_filters, self._robot_points = other._self_filters, other._robot_points

    def refit(self) -> None:
        """Bring `objects` up to date."""
        if self._unfitted:
            self._identities.refit()
        self._unfitted = 0

    def moved(self, transform: np.ndarray, max_cells: int) -> "MapBuilder":
        """Move the map by a (4, 4) change of frame. If that tilts it, a new builder is given."""
        self.map.anchor = transform @ self.map.anchor
        if transform[2, 2] > np.cos(_LEVEL):
            self._identities.refit()
            return self
        # The grid must stand upright. What was taken for the ground was not, so no cell is kept.
        old = self.map
        level = MapBuilder(VoxelMap(old.voxel_size, old.max_voxels, max_cells))
        level.map.frame = old.frame
        level._take_voxels(old)
        return level

    @property
    def objects(self) -> list[SceneObject]:
        """The confirmed objects, as of a few scans ago."""
        return self._identities.objects

    def grid(self, center: np.ndarray | None, side: int) -> Grid:
        """The occupancy, in which the points that the self filter holds are obstacles too."""
        on_robot = moved(
            np.concatenate([np.zeros((0, 3)), *self._robot_points.values()]), self.map.anchor
        )
        return self.map.occupancy.to_grid(self.map.anchor, center, side, on_robot)

    def _take_voxels(self, other: VoxelMap) -> None:
        cloud = self._renumbered(other.cloud(), other.classes, len(other) + 1)
        if "label" not in other.channels:
            cloud = replace(cloud, fields={})
        self.map.add(cloud, clear=False, own_instances=True)
        self.map.poses = {}
        self._unfitted += 1

    def _renumbered(self, cloud: Cloud, classes: tuple[str, ...], *sample: int) -> Cloud:
        """With the map's own numbers for its labels and its objects."""
        fields, labels = dict(cloud.fields), fusion.readings_of(cloud).labels
        self.map.classes, numbers = merge_classes(self.map.classes, classes)
        if "label" in fields:
            fields["label"] = numbers.take(labels)
            if "instance" in fields:
                fields["instance"] = self._identities.identify(
                    replace(cloud, fields=fields), *sample
                )
        return replace(cloud, fields=fields)

    def _update_occupancy(
        self, scan: Scan, config: MapperConfig, max_range: float, on_robot: np.ndarray
    ) -> None:
        if scan.surroundings is None:
            return
        found, cloud, occupancy = scan.surroundings.obstacles, scan.cloud, self.map.occupancy
        obstacles, ground = (
            xyz[np.abs(xyz).max(axis=1, initial=0) <= max_range]
            for xyz in (found.points, found.ground)
        )
        to_grid = invert(self.map.anchor) @ scan.pose
        rows = _rows_of(obstacles, cloud.xyz)
        drop = rows < 0  # the marks of a drop are the only obstacle points that are not returns
        own = ~drop & on_robot[rows]
        self._robot_points[cloud.frame] = moved(obstacles[own], to_grid)
        sensor = returns = None
        if has_rays(scan, config):
            sensor = to_grid[:3, 3]
            if config.clear:
                few = Cloud(cloud.xyz[spread_rows(len(cloud), _RAYS)])
                returns = moved(few.xyz[few.valid()], to_grid)
        marks = obstacles[~own & ~drop], ground, obstacles[drop]
        things, floor, drops = (moved(xyz, to_grid) for xyz in marks)
        occupancy.add(things, floor, drops, sensor, returns)

    def _self_filtered(self, scan: Scan, config: MapperConfig) -> np.ndarray:
        """(N,) bool: the points that the self filter takes for the robot."""
        if "label" in scan.cloud.fields:
            return (scan.cloud.fields["label"] == INVALID) & scan.cloud.valid()
        if not config.find_body or scan.cloud.frame == config.fixed_frame:
            return np.zeros(len(scan.cloud), bool)
        return self._self_filters[scan.cloud.frame].find(scan) & scan.cloud.valid()


def _rows_of(xyz: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(K,) the row that each of (K, 3) points has `among` (N, 3), as float32; -1 for none."""
    bits = np.concatenate([among, xyz], dtype=np.float32).view(np.uint32).astype(np.int64)
    numbers, firsts = number_cells(bits[:, 0] << 31 ^ bits[:, 1] << 15 ^ bits[:, 2])[:2]
    rows = firsts[numbers[len(among) :]]
    return np.where(rows < len(among), rows, -1)
