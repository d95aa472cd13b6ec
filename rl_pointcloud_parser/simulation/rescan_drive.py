"""Join the labelled scans of a drive into one cloud that is dense enough to be scanned again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cloud import Cloud
from ..errors import InputError
from ..geometry.transforms import invert, moved
from ..io.files import cloud_files, read_cloud
from ..io.poses import read_poses

_CARRIER = 2.7  # metres from the sensor within which a return is the vehicle itself


def read_drive(folder: Path) -> list[Cloud]:
    """A folder's scans in order, each with its pose from the `poses.tsv` beside them."""
    poses, files = read_poses(folder / "poses.tsv"), cloud_files(folder, text=False)
    named = dict(zip(poses.names or [file.stem for file in files], poses.matrices, strict=False))
    if missing := [file.name for file in files if file.stem not in named]:
        raise InputError(f"{folder / 'poses.tsv'} has no pose for {missing[0]}")
    return [replace(read_cloud(file), pose=named[file.stem]) for file in files]


def accumulate(
    scans: Sequence[Cloud],
    index: int,
    labels: str = "classification",
    neighbours: int = 8,
    reach: float = 60.0,
) -> Cloud:
    """One scan and what stands still in those around it, in that scan's own frame.

    Objects come from that scan alone, so that none is smeared and its boxes stay true. An object
    is a point with an `instance` above 0, or of a class whose points mostly have one.

    Args:
        scans: In order, each in its sensor's frame and with its pose.
        index: The scan to build around. Its points come first.
        labels: The field that holds classes.
        neighbours: How many of the other scans to add, nearest in order first.
        reach: Metres from the sensor beyond which points are left out.
    """
    order = sorted(range(len(scans)), key=lambda other: abs(other - index))[: neighbours + 1]
    to_chosen, parts = invert(scans[index].level_pose), []
    for other in order:
        scan = scans[other]
        xyz = moved(scan.xyz, to_chosen @ scan.level_pose).astype(np.float32)
        kept = (np.hypot(*scan.xyz[:, :2].T) > _CARRIER) & (np.linalg.norm(xyz, axis=1) < reach)
        if other != index:
            kept &= ~_movable(scan, labels)
        parts.append(replace(scan, xyz=xyz).take(kept))

    def joined(columns: list[np.ndarray | None]) -> np.ndarray | None:
        present = [column for column in columns if column is not None]
        return np.concatenate(present) if len(present) == len(columns) else None

    fields = {name: joined([part.fields.get(name) for part in parts]) for name in parts[0].fields}
    return Cloud(
        np.concatenate([part.xyz for part in parts]),
        rgb=joined([part.rgb for part in parts]),
        intensity=joined([part.intensity for part in parts]),
        fields={name: column for name, column in fields.items() if column is not None},
    )


def _movable(scan: Cloud, labels: str) -> np.ndarray:
    """(N,) bool. Instances cut out by boxes miss the rim of a car, but its class tells."""
    if "instance" not in scan.fields:
        raise InputError("scans need the field 'instance', or what moves would be smeared")
    is_object = scan.fields["instance"] > 0
    if labels not in scan.fields:
        return is_object
    classes = np.unique(scan.fields[labels], return_inverse=True)[1]
    return is_object | (2 * np.bincount(classes, is_object) > np.bincount(classes))[classes]
