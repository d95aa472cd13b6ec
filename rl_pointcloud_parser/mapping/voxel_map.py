"""An incremental sparse voxel map with colour, fused labels and instances, and a cap on memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..cloud import INVALID, MAX_SENSORS, Cloud
from ..errors import InputError
from ..geometry.voxels import EXTENT
from ..scene import USUAL_SPEEDS
from . import clearing, fusion
from . import store as voxels
from .occupancy import DEFAULT_MAX_CELLS, Occupancy
from .range_image import PATTERN_SHAPE, RangeImage, learn_pattern, range_image_of, rays_to

DEFAULT_MAX_VOXELS = 4_000_000
_FINEST_CELL = 0.05  # metres, the spacing of obstacle points
_INSTANCES_EACH = 2**24  # ids set aside for each sensor's tracker
_PRIOR_HITS = 100  # added to those of a `conflict`, as a few voxels prove nothing
_EVICT_AT_ONCE = 4096  # voxels; more would stall one scan, fewer would rank the tiles too often


@dataclass
class _Sensor:
    first_instance: int
    top: int = 0  # the highest row of its recent range images, kept while only sky is seen there
    pattern: np.ndarray = field(default_factory=lambda: np.zeros(PATTERN_SHAPE, np.uint8))


class VoxelMap:
    """Scans from any number of sensors, told apart by their frames, fused in one level frame.

    Args:
        voxel_size: Metres.
        max_voxels: When the map is full, the tiles that have gone longest unseen make room.
        max_cells: The same cap for `occupancy`.

    Attributes:
        occupancy: The 2D grid, on the voxel grid's axes. `add` leaves it alone.
        classes: Names for the values of the clouds' `label` field.
        frame: Name of the map's frame.
        anchor: (4, 4) pose of the grid in that frame. The grid starts at the first scan, so that
            precision is the same at any origin. Changing it moves the whole map.
        poses: Each sensor's last (4, 4) pose in the grid, by its frame.
        channels: Which of "rgb", "intensity" and "label" any cloud had.
        range_image: Of the last cloud that was used for clearing, on the grid's axes.
        scans: How many clouds were added.
        sensors: How many sensors were met. Each counts again after the map is loaded.
        cleared: How many voxels went because they were seen through.
        evicted: How many went to make room.
        revisions: Of the files that it was loaded from or saved to, which it may replace.
    """

    def __init__(
        self,
        voxel_size: float,
        max_voxels: int = DEFAULT_MAX_VOXELS,
        max_cells: int = DEFAULT_MAX_CELLS,
    ) -> None:
        if not 0.001 <= voxel_size <= 100:
            raise InputError(f"voxel_size must be from 0.001 to 100 metres, not {voxel_size}")
        if not 1000 <= max_voxels <= 10**9:
            raise InputError(f"max_voxels must be from 1000 to 1000000000, not {max_voxels}")
        self.voxel_size = float(voxel_size)
        self.max_voxels = int(max_voxels)
        self.store = voxels.new_store(self.max_voxels)
        self.occupancy = Occupancy(max(_FINEST_CELL, self.voxel_size / 2), max_cells)
        # Once a block this large has been freed, glibc keeps each scan's scratch memory for the
        # next. Otherwise it goes back to the system, and page faults take a quarter of the time.
        np.empty(30 << 20, np.uint8)
        self.classes: tuple[str, ...] = ()
        self.moving = set(USUAL_SPEEDS)  # a parser's model may name more
        self.frame = ""
        self.revisions: dict[Path, str] = {}
        self.anchor = np.eye(4)
        self.poses: dict[str, np.ndarray] = {}
        self.channels: set[str] = set()
        self.scans = self.sensors = self.cleared = self.evicted = 0
        self.range_image: RangeImage | None = None
        self._sensors: dict[str, _Sensor] = {}

    def __len__(self) -> int:
        return int(self.store.tally["voxels"][0])

    @property
    def max_bytes(self) -> int:
        """The memory that the map takes when it is full."""
        return sum(array.nbytes for array in self.store)

    def add(
        self,
        cloud: Cloud,
        *,
        max_range: float = np.inf,
        clear: bool = True,
        own_instances: bool = False,
    ) -> bool:
        """Add a cloud, with its fields `label`, `instance` and `confidence` if it has them.

        Args:
            cloud: Its pose leads to the map's frame. Points labelled 255 are left out.
            max_range: Metres from the sensor. Farther points only clear.
            clear: Remove what the cloud sees through. Rays begin at the origin of its own frame,
                so give False for a cloud that is not in a sensor's frame.
            own_instances: Its instances are the map's, and not those of one sensor's tracker.

        Returns:
            Whether any point was added.
        """
        readings = fusion.readings_of(cloud)
        if not self.scans:
            self._anchor_near(cloud)
        pose, points, position = self._in_voxels(cloud)
        rows, keys = fusion.select(points, readings.labels, position, max_range / self.voxel_size)
        if not len(rows):
            return False
        if keys.min() < 0:
            level, _, upright = EXTENT * self.voxel_size / 1000
            raise InputError(
                f"the cloud is too far from the map's first scan: {self.voxel_size:g} m voxels "
                f"reach {level:.0f} km across and {upright:.1f} km up or down"
            )

        self.scans += 1
        present = {"rgb": readings.rgb, "intensity": readings.intensity, "label": readings.labels}
        self.channels |= {name for name, values in present.items() if len(values)}
        sensor = self._sensor(cloud.frame, pose)
        while len(keys):
            slots = voxels.claim_slots(self.store, keys, self.scans)
            numbers = self.scans, 0 if own_instances else sensor.first_instance
            fusion.fuse(self.store, slots, rows, points, readings, position, *numbers)
            rows, keys = rows[len(slots) :], keys[len(slots) :]
            if len(keys):
                self._evict(position)
        if clear:
            slots, losses = self._seen_through(pose, points, sensor, self.scans)
            evidence = self.store.cells["evidence"]
            evidence[slots] = left = np.maximum(evidence[slots] - losses, 0)
            self.clear(slots[left == 0])
        return True

    def clear(self, slots: np.ndarray) -> None:
        """Remove the voxels in these distinct slots, as no longer there."""
        self.cleared += self._remove(slots)

    def mobile_labels(self) -> np.ndarray:
        """(256,) whether each label is of a class that moves by itself."""
        mobile = np.zeros(INVALID + 1, bool)
        mobile[: len(self.classes)] = [name in self.moving for name in self.classes]
        return mobile

    def conflict(
        self, cloud: Cloud, excused: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> float:
        """Of the voxels that a cloud hits or sees through, the share that it sees through.

        `excused` says which of (K, 3) such voxels, in the map's frame, to leave out.
        """
        pose, points, _ = self._in_voxels(cloud)
        hit = np.unique(voxels.find_voxels(self.store, points))
        if np.isnan(points[:, 0]).all():
            return 0.0
        slots, losses = self._seen_through(pose, points, _Sensor(0), 0)
        slots = np.setdiff1d(slots[losses == fusion.HIT], hit).astype(np.int32)
        through = len(slots) - (excused(self.points(slots)).sum() if excused else 0)
        return float(through / (through + len(hit) + _PRIOR_HITS))

    def forget_before(self, scan: int) -> None:
        """Remove the voxels that no cloud has hit since the one with this number, from 1."""
        tiles = voxels.all_tiles(self.store)
        tiles = tiles[self.store.pages["oldest"][tiles] < scan]
        self.store.pages["oldest"][tiles] = scan
        slots = voxels.slots_of(self.store, tiles)
        self._remove(slots[self.store.cells["seen"][slots] < scan])

    def cloud(self) -> Cloud:
        """A float64 point for each voxel, the mean of those that fell in it, in the map's frame.

        It has colour and intensity if any scan had, and the fields `label` (255 for none),
        `instance` and `confidence`. Labels take the votes of neighbouring voxels into account.
        """
        slots = voxels.slots_of(self.store, voxels.all_tiles(self.store))
        cloud = self._cloud(slots)
        if "label" in self.channels:
            fields = cloud.fields
            labels, fields["instance"] = fusion.poll_neighbours(self.store, slots)
            # An outvoted voxel is no surer of its new label than it was of the others.
            own = fields["confidence"]
            fields["confidence"] = np.where(labels == fields["label"], own, 1 - own)
            fields["label"] = labels
        return cloud

    def points(self, slots: np.ndarray | None = None) -> np.ndarray:
        """(N, 3) positions in the map's frame of all the voxels, or of those in these slots."""
        if slots is None:
            slots = voxels.slots_of(self.store, voxels.all_tiles(self.store))
        return voxels.positions(self.store, slots, self.anchor[:3] * ([self.voxel_size] * 3 + [1]))

    def overview(self, most: int) -> Cloud:
        """A quick `cloud()`, thinned evenly to `most` points, with each voxel's own label."""
        slots = voxels.slots_of(self.store, voxels.all_tiles(self.store))
        if len(slots) > most:
            slots = slots[np.arange(most) * len(slots) // most]
        return self._cloud(slots)

    def around(self, center: np.ndarray, radius: float) -> Cloud:
        """The voxels within `radius` metres of (3,) `center`, each with its own label."""
        middle, extent = self.in_grid(np.asarray(center, np.float64)), radius / self.voxel_size
        tiles = voxels.tiles_within(self.store, middle - extent, middle + extent)
        slots = voxels.slots_of(self.store, tiles)
        to_middle = np.c_[np.eye(3), -middle]
        away = voxels.positions(self.store, slots, to_middle)
        return self._cloud(slots[np.einsum("ij,ij->i", away, away) <= extent**2])

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        """(N,) bool: whether each of (N, 3) points, in the map's frame, is in a voxel."""
        return voxels.find_voxels(self.store, self.in_grid(xyz)) >= 0

    def labels_at(self, xyz: np.ndarray) -> np.ndarray:
        """(N,) uint8 label in `cloud()` at each of (N, 3) points in the map's frame, or 255."""
        slots = voxels.find_voxels(self.store, self.in_grid(xyz))
        labels = np.full(len(slots), INVALID, np.uint8)
        labels[slots >= 0] = fusion.poll_neighbours(self.store, slots[slots >= 0])[0]
        return labels

    def in_grid(self, xyz: np.ndarray) -> np.ndarray:
        """Positions in the map's frame, as voxels on the grid's axes."""
        return (xyz - self.anchor[:3, 3]) @ (self.anchor[:3, :3] / self.voxel_size)

    def _anchor_near(self, cloud: Cloud) -> None:
        pose = cloud.level_pose
        xyz = fusion.transformed(fusion.plain(cloud.usable_xyz(), np.float64), pose[:3].copy())
        if len(xyz := xyz[~np.isnan(xyz[:, 0])]):
            step = voxels.TILE * self.voxel_size
            self.anchor[:3, 3] = np.round(np.median(xyz, axis=0) / step) * step

    def _in_voxels(self, cloud: Cloud) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cloud's pose in the grid in metres, then its points and its origin in voxels."""
        pose = np.linalg.solve(self.anchor, cloud.level_pose)
        scaled = pose[:3] / self.voxel_size
        points = fusion.transformed(fusion.plain(cloud.usable_xyz(), np.float64), scaled)
        return pose, points, scaled[:, 3].copy()

    def _sensor(self, frame: str, pose: np.ndarray) -> _Sensor:
        if frame not in self._sensors:
            self._sensors[frame] = _Sensor(self.sensors * _INSTANCES_EACH % 2**32)
            self.sensors += 1
        self.poses.pop(frame, None)
        self.poses[frame] = pose
        if len(self.poses) > MAX_SENSORS:
            idlest = next(iter(self.poses))
            del self.poses[idlest]
            self._sensors.pop(idlest, None)
        return self._sensors[frame]

    def _seen_through(
        self, pose: np.ndarray, points: np.ndarray, history: _Sensor, scan: int
    ) -> tuple[np.ndarray, np.ndarray]:
        position = pose[:3, 3] / self.voxel_size
        rotation = np.ascontiguousarray(pose[:3, :3].T, np.float32)
        rays = rays_to(points, position)
        repetition = learn_pattern(history.pattern, rays, rotation)
        sensor = clearing.Sensor(position, rotation, history.pattern, repetition)
        image = self.range_image = range_image_of(rays, history.top)
        history.top = max(image.top, history.top - 1)
        tiles = clearing.tiles_in_view(self.store, image, position)
        return clearing.see_through(self.store, tiles, image, sensor, self.mobile_labels(), scan)

    def _evict(self, position: np.ndarray) -> None:
        """Free the tiles that have gone longest unseen and, of equals, the farthest."""
        tiles = voxels.all_tiles(self.store)
        wanted = min(_EVICT_AT_ONCE, self.max_voxels // 16)
        count = min(1 + wanted * len(tiles) // len(self), len(tiles))
        seen = self.store.pages["seen"][tiles]
        old = seen <= np.partition(seen, count - 1)[count - 1]
        firsts = (tiles[old] * voxels.PAGE).astype(np.int32)
        away = voxels.positions(self.store, firsts, np.c_[np.eye(3), -position])
        chosen = tiles[old][np.lexsort((-np.linalg.norm(away, axis=1), seen[old]))[:count]]
        self.evicted += self._remove(voxels.slots_of(self.store, chosen))

    def _remove(self, slots: np.ndarray) -> int:
        voxels.remove_voxels(self.store, self.store.keys[slots])
        return len(slots)

    def _cloud(self, slots: np.ndarray) -> Cloud:
        cells = self.store.cells.take(slots)
        return Cloud(
            self.points(slots),
            rgb=(cells["colour"] + 128 >> 8).astype(np.uint8) if "rgb" in self.channels else None,
            intensity=cells["intensity"].copy() if "intensity" in self.channels else None,
            frame=self.frame,
            fields={
                "label": cells["labels"][:, 0].copy(),
                "instance": cells["instance"].copy(),
                "confidence": cells["votes"][:, 0] / np.maximum(cells["weight"], 1e-9),
            },
        )
