"""A folder of scans as a recording: in order, with stamps, and with poses if it has them."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..cloud import Cloud
from ..errors import InputError
from ..guard import protect
from .files import cloud_files, is_text, read_cloud
from .hints import NO_HINTS, Hints
from .point_times import point_times
from .poses import Poses, read_poses, to_stamps
from .span import WHOLE, Span
from .transforms import SECOND, OutOfTime

SENSOR_FRAME = "sensor"
_SEC_NSEC = re.compile(r"(\d{1,10})\.(\d{1,9})")

logger = logging.getLogger(__name__)


def find_pose_file(folder: Path) -> Path | None:
    """`poses.tsv`, `.csv` or `.txt` in a folder, or beside KITTI's `velodyne` folder."""
    places = [folder, *([folder.resolve().parent] if folder.resolve().name == "velodyne" else [])]
    files = (place / f"poses{suffix}" for place in places for suffix in (".tsv", ".csv", ".txt"))
    return next((file for file in files if file.is_file()), None)


def scans_folder(folder: Path) -> Path:
    """The folder, or KITTI's `velodyne` in it."""
    return folder / "velodyne" if (folder / "velodyne").is_dir() else folder


def scan_files(folder: Path) -> list[Path]:
    """The scans of one sensor. Text files count only where there is no other cloud."""
    if not (files := cloud_files(scans_folder(folder))):
        raise InputError(f"{folder} holds no point clouds and no bag")
    if not (binary := [file for file in files if not is_text(file)]):
        return files
    if others := [file.name for file in files if is_text(file) and file.suffix.lower() != ".txt"]:
        logger.warning("passing over text beside the scans in %s: %s", folder, listed(others))
    return binary


def listed(names: list[str]) -> str:
    """The first ten, and how many more there are."""
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if names[10:] else "")


class ScanFolder:
    """The scans of one sensor, a file each.

    Attributes:
        files: In the order of their names, or of the times that those are.
        pose_file: Where the poses are from, if there are any.
        poses: The (4, 4) pose of each, or None.
        stamps: Nanoseconds for each: from the pose file, else from names that are times, else
            evenly spaced.
    """

    def __init__(
        self,
        folder: Path,
        pose_file: Path | None = None,
        rate: float = 10.0,
        hints: Hints = NO_HINTS,
    ) -> None:
        self.files, self._hints = scan_files(folder), hints
        self.pose_file = pose_file or find_pose_file(folder)
        protect(*self.files, self.pose_file, find_pose_file(folder))
        if (named := _stamps_in_names(self.files)) is not None:
            order = np.argsort(named, kind="stable")
            self.files, named = [self.files[row] for row in order], named[order]
        spaced = np.rint(np.arange(len(self.files)) * SECOND / rate).astype(np.int64)
        self.stamps = spaced if named is None else named
        self.poses: list[np.ndarray | None] = [None] * len(self.files)
        if self.pose_file:
            scans = self.files[0].resolve().parent
            sequence = scans.parent if scans.name == "velodyne" else scans
            self._match(read_poses(self.pose_file, sequence), timed=named is not None)

    def clouds(self, span: Span = WHOLE) -> Iterator[tuple[int, int, Cloud]]:
        """The index in `files`, stamp and cloud of each scan. A bad file is logged and skipped."""
        read = 0
        for number, stamp in span.select(self.stamps.tolist(), int):
            try:
                cloud = read_cloud(self.files[number], *self._hints)
            except InputError as error:
                logger.warning("passing over %s", error)
                continue
            cloud.stamp, cloud.frame, cloud.pose = stamp, SENSOR_FRAME, self.poses[number]
            cloud.times = point_times(cloud)
            read += 1
            yield number, stamp, cloud
        if not read:
            raise InputError(f"no scan in {self.files[0].parent} can be read")

    def _match(self, poses: Poses, timed: bool) -> None:
        """Give each scan its pose: by name, else by time, else by its place in the folder."""
        stems = [_key(file.stem) for file in self.files]
        if poses.names is not None:
            by_name = {_key(name): row for row, name in enumerate(poses.names)}
            rows = [by_name.get(file.name, by_name.get(_key(file.stem), -1)) for file in self.files]
            if -1 in rows:
                raise InputError(
                    f"{self.pose_file} has no row for {self.files[rows.index(-1)].name}"
                )
        elif timed and poses.stamps is not None and _overlap(self.stamps, poses.stamps):
            for index, stamp in enumerate(self.stamps.tolist()):
                try:
                    self.poses[index] = poses.at(stamp)
                except OutOfTime:
                    continue
            return
        elif len(poses) == len(self.files):
            rows = list(range(len(poses)))
        elif all(stem.isdecimal() and int(stem) < len(poses) for stem in stems):
            rows = [int(stem) for stem in stems]  # some of a numbered sequence
        else:
            raise InputError(
                f"{self.pose_file} has {len(poses)} poses for {len(self.files)} scans: "
                "give it a `frame` column with each scan's name"
            )
        self.poses = list(poses.matrices[rows])
        if poses.stamps is not None:
            self.stamps = poses.stamps[rows]


def _key(name: str) -> str:
    """A scan's name, whether or not a spreadsheet has dropped its leading zeros."""
    return str(int(name)) if name.isdecimal() else name


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(first.min() <= second.max() and second.min() <= first.max())


def _stamps_in_names(files: list[Path]) -> np.ndarray | None:
    """The stamps of files named as PCL's and most drivers' exporters name them."""
    parts = [match.groups() for file in files if (match := _SEC_NSEC.fullmatch(file.stem))]
    if len(parts) == len(files) and (unit := _unit_of([part for _, part in parts])):
        return np.array([int(whole) * SECOND + int(part) * unit for whole, part in parts])
    try:
        times = np.array([float(file.stem) for file in files])
    except ValueError:
        return None
    return to_stamps(times) if np.isfinite(times).all() and times.min() > 1e9 else None


def _unit_of(parts: list[str]) -> int | None:
    """Nanoseconds in one, if what follows the names' points are counts and not decimals.

    Counts may lack leading zeros, as in older `pointcloud_to_pcd`; decimals lack trailing ones.
    """
    longest = max(map(len, parts))
    if min(map(len, parts)) == 9:
        return 1
    if any(part[0] == "0" and len(part) > 1 for part in parts):
        return None
    if longest >= 8:
        return 1
    shorter_with_zeros = any(1 < len(part) < longest and part[-1] == "0" for part in parts)
    return 1000 if longest == 6 and shorter_with_zeros else None
