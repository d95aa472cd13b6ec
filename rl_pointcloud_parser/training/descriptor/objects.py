"""Gather a recipe's objects from labelled clouds, archives and the simulator."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from rich.console import Console
from rich.progress import track

from ...cloud import Cloud
from ...descriptor.objects import Objects, cut_objects
from ...errors import InputError
from ...geometry.clusters import euclidean_clusters
from ...io.scans import ScanFolder, find_pose_file
from ..recipe import Meaning, as_classes
from .recipe import Archive, CloudSource, DescriptorRecipe, SimulatedSource
from .sightings import Collection, Recording, Sighting

_FEWEST = 5  # points; a sighting too small to use still adds to its track
_TARGETS = 256  # an object's id is its number times this, plus its target
_FIRST_DRIVE = 10_000  # seed, past those of single clouds
_DRIVE_RATE = 2.0  # scans a second


def gather(recipe: DescriptorRecipe, data: Path, split: str) -> dict[str, Collection]:
    """By source, the objects of "train", "validation" or "test". Empty sources are left out."""
    _check_splits(recipe, data)
    found = {name: _from_archive(a, data, split) for name, a in recipe.archives.items()}
    for name, source in recipe.sources.items():
        found[name] = _from_clouds(name, source, source.files(data, split), split)
    for number, entry in enumerate(recipe.simulated if split == "train" else ()):
        found[f"simulated {number}"] = Collection(list(_from_simulator(entry)), entry.weight)
    for number, scanned in enumerate(recipe.scanned if split == "train" else ()):
        from .scanning import scan_objects  # needs Open3D

        sightings = list(scan_objects(scanned, data, number))
        found[f"scanned {number}"] = Collection(sightings, scanned.weight)
    return {name: collection for name, collection in found.items() if collection.sightings}


def _check_splits(recipe: DescriptorRecipe, data: Path) -> None:
    for name, archive in recipe.archives.items():
        if both := {*archive.train, *archive.validation} & set(archive.test):
            raise InputError(f"split {min(both)} of {name} is for both training and testing")
    sources = recipe.sources.values()
    train, test = (
        {p.resolve() for s in sources for p in s.files(data, x)} for x in ("train", "test")
    )
    if train & test:
        raise InputError(f"{min(train & test)} is both a training file and a test file")


def _label_sets(tables: Iterable[Meaning]) -> list[tuple[str, ...]]:
    return sorted({as_classes(meaning) for meaning in tables} - {()})


def _cut(cloud: Cloud, targets: np.ndarray, link: float) -> tuple[Objects, np.ndarray]:
    """A cloud's objects, labelled by target, and (M,) whether the cloud gave each its number."""
    targets = np.where(cloud.valid(), targets, -1)
    given = cloud.fields.get("instance", np.zeros(len(cloud), int))
    ids, numbered = np.zeros(len(cloud), np.int64), np.zeros(targets.max(initial=0) + 1, bool)
    for target in np.flatnonzero(np.bincount(targets + 1)[1:]):
        rows = np.flatnonzero(targets == target)
        numbered[target] = given[rows].any()
        numbers = given[rows] if numbered[target] else euclidean_clusters(cloud.xyz[rows], link) + 1
        ids[rows] = (numbers.astype(np.int64) * _TARGETS + target) * (numbers > 0)
    objects = cut_objects(cloud.xyz, targets, ids, fewest=_FEWEST, pose=cloud.pose, rgb=cloud.rgb)
    return objects, numbered[objects.labels]


def _from_clouds(name: str, source: CloudSource, paths: list[Path], split: str) -> Collection:
    label_sets = _label_sets(m for table in source.labels.values() for m in table.values())
    console = Console(stderr=True, quiet=not paths)
    sightings: list[Sighting] = []
    recordings = []
    for folder, files in groupby(track(paths, name, console=console), lambda path: path.parent):
        poses = _poses(folder) if source.revisit else {}
        recordings.append(recording := Recording(folder, label_sets, split, fixed=bool(poses)))
        for path in files:
            cloud = source.read(path, spacing=source.link / 10)
            stamp, cloud.pose = poses.get(path, (None, cloud.pose))
            objects, numbered = _cut(
                cloud, source.read_labels(cloud, label_sets, path), source.link
            )
            sightings += recording.add(objects, numbered & bool(source.revisit), stamp)
    return Collection(sightings, source.weight, revisit=source.revisit, recordings=recordings)


def _poses(folder: Path) -> dict[Path, tuple[int, np.ndarray | None]]:
    """Each scan's stamp and pose, if its folder has a pose file."""
    if not find_pose_file(folder):
        return {}
    scans = ScanFolder(folder)
    return {scans.files[number]: (stamp, cloud.pose) for number, stamp, cloud in scans.clouds()}


def _from_simulator(entry: SimulatedSource) -> Iterator[Sighting]:
    from ...simulation.samples import classes_of  # needs Open3D

    classes, label_sets = classes_of(entry.place), _label_sets(entry.labels.values())
    if unknown := set(entry.labels) - set(classes):
        raise InputError(f"a simulated {entry.place} has no {sorted(unknown)}, only {classes}")
    listed = (as_classes(entry.labels.get(name)) for name in classes)
    table = np.array([label_sets.index(meaning) if meaning else -1 for meaning in listed])
    for seed in track(range(entry.count), entry.place, console=Console(stderr=True)):
        recording = Recording(seed, label_sets, "train", fixed=True)
        for cloud in _simulate(entry, seed):
            objects, numbered = _cut(cloud, table[cloud.fields["label"]], entry.link)
            yield from recording.add(objects, numbered, cloud.stamp)


def _simulate(entry: SimulatedSource, seed: int) -> Iterator[Cloud]:
    from ...simulation.drive import build_world, drive
    from ...simulation.samples import rearranged, training_cloud
    from ...simulation.sensors import DepthCamera, Lidar, Sensor

    if entry.scans == 1:
        yield training_cloud(entry.place, seed)
        return
    if entry.place == "tabletop":
        yield from rearranged(seed, entry.scans)
        return
    world = build_world(entry.place, _FIRST_DRIVE + seed, duration=entry.scans / _DRIVE_RATE)
    sensor: Sensor = Lidar(beams=(32, 32, 64)[seed % 3], columns=1084)
    if entry.place != "street" and seed % 2:
        sensor = DepthCamera(160, 120, fov=80)
    yield from (frame.cloud for frame in drive(world, sensor, entry.scans, _DRIVE_RATE))


def _from_archive(archive: Archive, data: Path, split: str) -> Collection:
    wanted = set(getattr(archive, split)) - set(archive.validation if split == "train" else ())
    if not wanted:
        return Collection()
    try:
        with np.load(data / archive.file) as file:
            shapes = np.split(file["points"].astype(float), file["offsets"][1:-1])
            names, splits = file["classes"][file["label"]], file["split"]
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"cannot read the objects in {archive.file}: {error}") from error
    if unknown := set(archive.labels) - set(names):
        raise InputError(f"{archive.file} has no object of class {', '.join(sorted(unknown))}")
    sightings, rng = [], np.random.default_rng(0)
    for row, (xyz, name, part) in enumerate(zip(shapes, names, splits, strict=True)):
        meaning = as_classes(archive.labels.get(name))
        scored = split == "train" or not archive.scored or set(meaning) <= set(archive.scored)
        if part in wanted and meaning and scored:
            if name in archive.sizes:
                low, high = sorted(archive.sizes[name])
                xyz = xyz * rng.uniform(low, high) / np.ptp(xyz, axis=0).max()
            sightings.append(Sighting.of(xyz, meaning, (row,), split))
    return Collection(sightings, archive.weight, whole=bool(archive.sizes))
