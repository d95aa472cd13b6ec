"""Read a cloud, a result or a map, with whatever labels, boxes and pose were saved with it."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cloud import INVALID, Cloud
from ..errors import InputError
from ..io.files import read_cloud
from ..io.hints import NO_HINTS, Hints
from ..io.objects import objects_path, read_objects
from ..io.poses import pose_beside
from ..mapping.objects import objects_of
from ..mapping.storage import load_map, map_file
from ..mapping.voxel_map import VoxelMap
from ..scene import Scene, SceneObject


def read_saved(
    path: Path, table: Path | None = None, hints: Hints = NO_HINTS
) -> tuple[Cloud, Scene | None, np.ndarray | None]:
    """The cloud at `path`, its scene if it is labelled, and its true labels.

    `table` names the ids in the cloud's `classification`. For a parsed cloud those are the truth.
    For any other they are the scene, and the table defaults to a `classes.tsv` beside it.
    """
    cloud, scene = (
        _read_map(path)
        if path.is_dir() or path.suffix == ".safetensors"
        else _read_file(path, hints)
    )
    if table is None and scene is None and "classification" in cloud.fields:
        beside = path.with_name("classes.tsv")
        table = beside if beside.is_file() else None
    if table is None:
        return cloud, scene, None
    if "classification" not in cloud.fields:
        raise InputError(f"{path} has no field `classification` for {table} to name")
    names = _read_names(table)
    classes = tuple(dict.fromkeys(names.values()))[:INVALID] if scene is None else scene.classes
    if not set(names.values()) & set(classes):
        raise InputError(f"{table} names none of the result's classes: {', '.join(classes)}")
    truth = np.full(len(cloud), INVALID, np.uint8)
    for id_, name in names.items():
        if name in classes:
            truth[cloud.fields["classification"] == id_] = classes.index(name)
    return (
        (cloud, _scene(cloud, classes, truth, []), None) if scene is None else (cloud, scene, truth)
    )


def map_scene(voxel_map: VoxelMap) -> tuple[Cloud, Scene | None]:
    """A map's cloud, and its scene if it is labelled."""
    cloud, objects = objects_of(voxel_map)
    if not voxel_map.classes:
        return cloud, _numbered(cloud)
    return cloud, _scene(cloud, voxel_map.classes, cloud.fields["label"], objects)


def _read_map(path: Path) -> tuple[Cloud, Scene | None]:
    if path.is_dir() and not map_file(path).exists():
        raise InputError(f"{path} is a folder with no map in it: name one cloud")
    cloud, scene = map_scene(load_map(path))
    return replace(cloud, pose=np.eye(4)), scene  # it is level already


def _read_file(path: Path, hints: Hints) -> tuple[Cloud, Scene | None]:
    cloud = read_cloud(path, *hints)
    listed = "label" in cloud.fields and objects_path(path).is_file()
    if listed and (listing := read_objects(objects_path(path))).classes:
        cloud = replace(cloud, xyz=cloud.xyz * listing.scale, pose=listing.pose)
        objects = [SceneObject(**each) for each in listing.objects]
        return cloud, _scene(cloud, listing.classes, cloud.fields["label"], objects)
    if (pose := pose_beside(path)) is not None:  # a camera's frame would lie on its side without it
        cloud.pose = pose
    return cloud, _numbered(cloud)


def _numbered(cloud: Cloud) -> Scene | None:
    """The scene of labels whose names are not known."""
    labels = cloud.fields.get("label", np.array(INVALID))
    ids = np.unique(labels[labels != INVALID])
    if labels.ndim != 1 or labels.dtype.kind not in "iu" or not 0 < len(ids) < INVALID:
        return None
    indices = np.where(labels == INVALID, INVALID, np.searchsorted(ids, labels))
    return _scene(cloud, tuple(f"label {id_}" for id_ in ids), indices, [])


def _scene(
    cloud: Cloud, classes: tuple[str, ...], labels: np.ndarray, objects: list[SceneObject]
) -> Scene:
    """Confidence and height are not drawn, so they are left unknown."""
    unknown = np.full(len(cloud), np.nan, np.float32)
    instances = cloud.fields.get("instance", np.zeros(len(cloud))).astype(np.uint32)
    return Scene(classes, labels.astype(np.uint8), instances, unknown, unknown, objects)


def _read_names(table: Path) -> dict[int, str]:
    """Rows of an id, a tab and a name, below an optional header."""
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.reader(file, delimiter="\t") if "".join(row).strip()]
        if rows and rows[0][0].strip().lower() == "id":
            del rows[0]
        names = {int(row[0]): row[1].strip() for row in rows}
    except (ValueError, IndexError, csv.Error) as error:
        raise InputError(
            f"{table} must be UTF-8 rows of an id, a tab and a name: {error}"
        ) from error
    if not names:
        raise InputError(f"{table} names no classes")
    return names
