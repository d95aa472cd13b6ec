"""Put the tiles' scenes together, and join the objects that a tile's border cuts."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...geometry.boxes import within
from ...geometry.clusters import components
from ...scene import POINT_COLUMNS, TILE_POINTS, Scene, SceneObject
from ..assemble import as_objects, blank_scene, fitted_boxes
from ..settings import ModelSettings
from .scratch import Scratch
from .tiles import Tile, Tiling

_HELD = 0.95  # of a joined object's points, for its surest piece's box to stand


def join_tiles(
    tiling: Tiling, parsed: Iterable[tuple[Tile, Scene]], settings: ModelSettings, scratch: Scratch
) -> Scene:
    """The whole cloud's scene. Each point takes its result from the tile that owns it."""
    blank = blank_scene(1, settings)
    columns = {name: scratch.full(tiling.count, getattr(blank, name)) for name in POINT_COLUMNS}
    whole = replace(blank, **columns)  # type: ignore[arg-type]
    pieces = _Pieces(tiling, settings)
    for tile, scene in parsed:
        scene = replace(scene, instances=pieces.add(tile, scene))
        rows = tile.rows[: tile.own].astype(np.intp)
        for name in POINT_COLUMNS:
            getattr(whole, name)[rows] = getattr(scene, name)[: tile.own]
    ids, objects = pieces.join(whole.instances)
    for start in range(0, tiling.count, TILE_POINTS):
        block = whole.instances[start : start + TILE_POINTS]
        block[:] = ids.take(block)
    return replace(whole, objects=objects)


class _Pieces:
    """The objects that have points of their tile's own, numbered from 1 over all tiles."""

    def __init__(self, tiling: Tiling, settings: ModelSettings) -> None:
        self._settings, self._mean = settings, tiling.statistics.mean
        pose = self._pose = tiling.blank.level_pose
        self._centre = pose[:3, :3] @ self._mean + pose[:3, 3]
        self._viewpoint = self._centre if tiling.blank.pose is None else pose[:3, 3]
        self._objects: list[SceneObject] = []
        self._tiles = [0]  # of each piece, as the number of that tile's first piece
        # Of the pieces that reach into a margin: their rows there, and their own points.
        self._claims = [np.empty((2, 0), np.uint32)]
        self._cut_xyz, self._cut_ids = [np.empty((0, 3), np.float32)], [np.empty(0, np.uint32)]

    def add(self, tile: Tile, scene: Scene) -> np.ndarray:
        """Keep a tile's pieces, and give its own points' numbers."""
        own, margin = np.split(scene.instances, [tile.own])
        held, cut = np.zeros((2, len(scene.objects) + 1), bool)
        held[own], cut[margin] = True, True
        held[0] = False
        cut &= held
        first = len(self._objects) + 1
        numbers = ((held.cumsum() + first - 1) * held).astype(np.uint32)
        self._objects += [each for each in scene.objects if held[each.id]]
        self._tiles += [first] * int(held.sum())

        claimed, parted = (np.flatnonzero(cut.take(ids)) for ids in (margin, own))
        self._claims.append(np.stack([numbers[margin[claimed]], tile.rows[tile.own + claimed]]))
        xyz = (tile.cloud.xyz[parted] - self._mean) @ self._pose[:3, :3].T
        self._cut_xyz.append((xyz / self._settings.voxel_size).astype(np.float32))
        self._cut_ids.append(numbers[own[parted]])
        return numbers.take(own)

    def join(self, instances: np.ndarray) -> tuple[np.ndarray, list[SceneObject]]:
        """From the cloud's (N,) piece numbers: each piece's id, and the objects, surest first."""
        cut_ids, count = np.concatenate(self._cut_ids), len(self._objects) + 1
        groups = self._groups(instances)
        surest_first = sorted(range(1, count), key=lambda piece: -self._objects[piece - 1].score)
        leaders: dict[int, SceneObject] = {}
        for piece in surest_first:
            leaders.setdefault(groups[piece], self._objects[piece - 1])

        refitted, owner = np.unique(groups[cut_ids], return_inverse=True)
        names = [leaders[group].label for group in refitted]
        scores = np.array([leaders[group].score for group in refitted])
        xyz = np.concatenate(self._cut_xyz)
        boxes = fitted_boxes(
            xyz, owner, names, scores, self._settings, self._centre, self._viewpoint
        )
        # An object that is longer than the margin is cut off in every tile.
        size, order = self._settings.voxel_size, np.argsort(owner, kind="stable")
        parts = np.split(xyz[order] * size + self._centre, np.bincount(owner).cumsum())
        for group, points, whole in zip(
            refitted, parts, as_objects(boxes, names, scores), strict=False
        ):
            if within(points, leaders[group].box, size).mean() < _HELD:
                leaders[group] = whole
        ids = np.zeros(count, np.uint32)
        ids[list(leaders)] = np.arange(1, len(leaders) + 1)
        return ids[groups], [replace(each, id=i + 1) for i, each in enumerate(leaders.values())]

    def _groups(self, instances: np.ndarray) -> np.ndarray:
        """Two pieces join if each holds most of what the other claims in its tile."""
        claimant, rows = np.concatenate(self._claims, 1)
        count, tiles = len(self._tiles), np.array(self._tiles)
        names = np.array(["", *(each.label for each in self._objects)])
        pairs, shared = np.unique(
            claimant.astype(int) * count + instances[rows], return_counts=True
        )
        a, b = np.divmod(pairs, count)
        border = np.unique(a * count + tiles[b], return_inverse=True)[1]
        same = (2 * shared > np.bincount(border, shared)[border]) & (names[a] == names[b])
        mutual = same & np.isin(b * count + a, pairs[same])
        return components(count, np.c_[a[mutual], b[mutual]])
