"""The objects of a map: each thing once, from the instances that its voxels hold.

A thing that was seen from two sides has had two ids, and an id may have been given twice by a
tracker that was restarted. So ids are first split by place, and then merged by their boxes.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..cloud import Cloud
from ..geometry.clusters import components, voxel_clusters
from ..parsing.boxes import fit_boxes
from ..scene import SceneObject
from . import fusion
from . import store as voxels
from .voxel_map import VoxelMap

CONFIRMING_SCANS = 3

_CELL = 5  # voxels; the parts of one id are in cells that touch
_MIN_VOXELS = 8
_LEAST_SCORE = 0.4
_PROBES = 32  # voxels of a part by which it is tried against a box
_MARGIN = 1.5  # voxels about a box
_INSIDE = 0.7  # share of a part that must be in the box of a larger one of its class to join it
_ALIKE = 0.35  # least share of that box's volume, for a part of another class to join it


class Grouping(NamedTuple):
    """A map's voxels sorted into objects.

    Attributes:
        slots: (K,) the voxels that have an instance.
        ids: (K,) uint32 id of the object that each belongs to, listed or not.
        objects: Those that are large enough and confirmed, by rising id, in the map's frame. A
            score is the mean confidence of the voxels' labels. None is `locked`.
    """

    slots: np.ndarray
    ids: np.ndarray
    objects: list[SceneObject]


def objects_of(voxel_map: VoxelMap) -> tuple[Cloud, list[SceneObject]]:
    """A map's cloud, with one instance for each of its objects, and those."""
    # A map of a scan or two cannot confirm anything, and is not left empty for that.
    slots, ids, objects = group_voxels(voxel_map, min(1 + voxel_map.scans // 4, CONFIRMING_SCANS))
    cloud, store = voxel_map.cloud(), voxel_map.store
    by_slot = np.zeros(len(store.keys), np.uint32)
    by_slot[slots] = ids * np.isin(ids, [one.id for one in objects])
    instances = by_slot[voxels.slots_of(store, voxels.all_tiles(store))]
    return replace(cloud, fields={**cloud.fields, "instance": instances}), objects


def group_voxels(
    voxel_map: VoxelMap, scans: int, listed: Collection[int] = (), spare_id: int = 0
) -> Grouping:
    """Sort a map's voxels into objects.

    Args:
        scans: How many must have seen an object for it to be confirmed.
        listed: Ids that are known outside. Of two that merge, the lower stays. Otherwise an object
            has the id of its largest part.
        spare_id: The least that may be given to a part that is split off.
    """
    store, size = voxel_map.store, voxel_map.voxel_size
    slots = fusion.slots_with_instances(store)
    labels, _ = fusion.poll_neighbours(store, slots)
    agreed = labels == store.cells["labels"][slots, 0]  # the rest are specks of a wrong label
    if not len(slots := slots[agreed]):
        return Grouping(slots, np.zeros(0, np.uint32), [])
    labels, old = labels[agreed], store.cells["instance"][slots]
    xyz = voxel_map.points(slots)

    part_of, part_ids = _split(xyz / (_CELL * size), old, spare_id)
    object_of = _merge_parts(xyz, part_of, _commonest(part_of, labels), size)
    sizes = np.bincount(part_of)
    priority = np.where(np.isin(part_ids, list(listed)), part_ids - 2.0**40, -sizes)
    order = np.lexsort((priority, object_of))
    names = part_ids[order[np.diff(object_of[order], prepend=-1) > 0]]
    owner = object_of[part_of]

    cells, counts = store.cells, np.bincount(owner)
    confidence = cells["votes"][slots, 0] / np.maximum(cells["weight"][slots], 1e-9)
    scores = np.bincount(owner, confidence) / counts
    # A voxel keeps only its last scan, so one that several have hit counts for them all.
    sightings = np.bincount(np.unique(owner.astype(np.int64) << 32 | cells["seen"][slots]) >> 32)
    often = np.bincount(owner, cells["hits"][slots] >= scans) > 0
    confirmed = (counts >= _MIN_VOXELS) & (scores >= _LEAST_SCORE) & ((sightings >= scans) | often)
    boxes, kinds, classes = _boxes(xyz, owner, size), _commonest(owner, labels), voxel_map.classes
    objects = [
        SceneObject(
            id=int(names[row]),
            label=classes[kinds[row]] if kinds[row] < len(classes) else f"class_{kinds[row]}",
            score=float(scores[row]),
            center=boxes[row, :3],
            size=boxes[row, 3:6],
            yaw=float(boxes[row, 6]),
            locked=False,
        )
        for row in np.flatnonzero(confirmed)[np.argsort(names[confirmed])]
    ]
    return Grouping(slots, names[owner], objects)


def _split(points: np.ndarray, ids: np.ndarray, spare_id: int) -> tuple[np.ndarray, np.ndarray]:
    """The (K,) part of each voxel, and each part's id. An id's largest part keeps that id."""
    part_of = voxel_clusters(points, ids)
    part_ids = np.zeros(part_of.max() + 1, np.uint32)
    part_ids[part_of] = ids
    order = np.lexsort((-np.bincount(part_of), part_ids))
    lesser = order[1:][part_ids[order[1:]] == part_ids[order[:-1]]]
    part_ids[lesser] = max(spare_id, int(ids.max()) + 1) + np.arange(len(lesser))
    return part_of, part_ids


def _merge_parts(
    xyz: np.ndarray, part_of: np.ndarray, kinds: np.ndarray, size: float
) -> np.ndarray:
    """The number of each part's object.

    A part joins only the one larger part that holds most of it, so that a part which straddles two
    objects cannot chain them together.
    """
    boxes, sizes = _boxes(xyz, part_of, size), np.bincount(part_of)
    halves = boxes[:, 3:6] / 2 + _MARGIN * size
    near = cKDTree(boxes[:, :3]).query_ball_point(boxes[:, :3], np.linalg.norm(halves, axis=1))
    host, part = np.repeat(np.arange(len(near)), list(map(len, near))), np.concatenate(near)
    rank, volumes = np.argsort(np.argsort(sizes)), halves.prod(axis=1)
    alike = (kinds[host] == kinds[part]) | (volumes[part] > _ALIKE * volumes[host])
    host, part = (rows[alike & (rank[host] > rank[part])] for rows in (host, part))

    starts = sizes.cumsum() - sizes
    probes = starts[part, None] + np.arange(_PROBES) * sizes[part, None] // _PROBES
    away = xyz[np.argsort(part_of, kind="stable")[probes]] - boxes[host, None, :3]
    xy = (away[..., 0] + 1j * away[..., 1]) * np.exp(-1j * boxes[host, 6:])
    along = np.abs(np.stack([xy.real, xy.imag, away[..., 2]], axis=-1))
    shares = (along < halves[host, None]).all(axis=-1).mean(axis=1)
    order = np.lexsort((-shares, part))
    best = order[np.diff(part[order], prepend=-1) > 0]
    joins = best[shares[best] >= _INSIDE]
    return components(len(sizes), np.c_[part[joins], host[joins]])


def _boxes(xyz: np.ndarray, owner: np.ndarray, size: float) -> np.ndarray:
    """(M, 7) centre, size and yaw of the voxels of each owner, exact at any origin."""
    origins = np.zeros((owner.max() + 1, 3))
    origins[owner] = xyz
    boxes = fit_boxes(xyz - origins[owner], owner, len(origins), size)
    boxes[:, :3] += origins
    return boxes


def _commonest(owner: np.ndarray, labels: np.ndarray) -> np.ndarray:
    width = int(labels.max()) + 1
    counts = np.bincount(owner * width + labels, minlength=(owner.max() + 1) * width)
    return counts.reshape(-1, width).argmax(axis=1)
