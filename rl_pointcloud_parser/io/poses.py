"""Pose files: a table with named columns, TUM, or KITTI."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.transforms import to_matrix, to_quaternion
from ..guard import protect
from .columns import find
from .sheets import Sheet, read_sheet
from .transforms import SECOND, TransformBuffer

MATRIX_COLUMNS = ("r00", "r01", "r02", "tx", "r10", "r11", "r12", "ty", "r20", "r21", "r22", "tz")
_MATRIX = [(name,) for name in MATRIX_COLUMNS]
_POSITION = [(f"t{axis}", axis, f"p{axis}") for axis in "xyz"]
_QUATERNION = [(f"q{part}",) for part in "xyzw"]
_TIME, _NAME = ("time", "timestamp", "stamp", "t"), ("frame", "file", "name", "scan")


@dataclass(eq=False)
class Poses:
    """Where a sensor was.

    Attributes:
        matrices: (K, 4, 4) transforms from the sensor's frame to the world's.
        stamps: (K,) nanoseconds, if the file has times.
        names: The scan that each belongs to, if the file names them.
    """

    matrices: np.ndarray
    stamps: np.ndarray | None = None
    names: list[str] | None = None

    def __len__(self) -> int:
        return len(self.matrices)

    def at(self, stamp: int) -> np.ndarray:
        """The (4, 4) pose at a stamp, between its neighbours. Raises OutOfTime past the ends."""
        assert self.stamps is not None
        # Times in text are rounded, so the first and last scans may lie a little outside them.
        nearest = int(np.clip(stamp, self.stamps.min(), self.stamps.max()))
        return self._buffer.lookup(
            "world", "sensor", nearest if abs(nearest - stamp) < 1e6 else stamp
        )

    @cached_property
    def _buffer(self) -> TransformBuffer:
        assert self.stamps is not None
        buffer = TransformBuffer(cache_seconds=None)
        for row in np.argsort(self.stamps):
            pose = self.matrices[row]
            buffer.add("world", "sensor", self.stamps[row], pose[:3, 3], to_quaternion(pose))
        return buffer


def read_poses(path: str | Path, sequence: Path | None = None) -> Poses:
    """Read a pose file of any of these kinds.

    - A table whose header names `r00` to `r22` with `tx ty tz`, or `x y z qx qy qz qw`; and, if it
      likes, `time` and `frame` (the scan's file name).
    - TUM: `time x y z qx qy qz qw`.
    - KITTI: the first 12, or all 16, numbers of each matrix. A `calib.txt` in the scans' `sequence`
      folder, or beside the file, says that they are the camera's poses, and they become the
      LiDAR's. A `times.txt` there gives their times.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    protect(path)
    folders = [sequence or path.parent, path.parent]
    try:
        sheet = read_sheet(path, lambda names: bool(find(names, ("r00", "qw"))))
        if not sheet.lines:
            raise InputError("it holds no poses")
        names = sheet.names or (None if sheet.commented else sheet.unknown_header)
        poses = _by_name(sheet, names) if names else _by_position(sheet, folders)
        rotations = poses.matrices[:, :3, :3]
        rigid = np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2)) < 0.01
        rigid &= np.isfinite(poses.matrices).all(axis=(1, 2))
        rigid &= np.linalg.det(np.nan_to_num(rotations)) > 0
        if not rigid.all():
            raise InputError(f"line {sheet.lines[rigid.argmin()]} is not a rotation and a position")
    except ValueError as error:  # InputError is one, and so are pandas' own
        raise InputError(f"{path}: {error}") from error
    # Rounded digits leave each rotation a little off; take the nearest true one.
    left, _, right = np.linalg.svd(rotations)
    poses.matrices[:, :3, :3] = left @ right
    return poses


def to_stamps(times: np.ndarray) -> np.ndarray:
    """Nanoseconds from seconds, or from Unix times in ms, µs or ns, which their size tells."""
    if not np.isfinite(times).all():
        raise InputError(f"the time of pose {np.isfinite(times).argmin() + 1} is missing")
    size = np.abs(times).max()
    unit = SECOND if size < 1e11 else 10**6 if size < 1e14 else 10**3 if size < 1e17 else 1
    whole = times // 1
    return whole.astype(np.int64) * unit + np.rint((times - whole) * unit).astype(np.int64)


def _by_name(sheet: Sheet, names: list[str]) -> Poses:
    def column(spellings: tuple[str, ...]) -> np.ndarray:
        if (name := find(names, spellings)) is None:
            raise InputError(f"no column {spellings[0]} among {', '.join(names)}")
        return sheet.numbers(names.index(name))

    wanted = _MATRIX if find(names, ("r00",)) else _POSITION + _QUATERNION
    poses = Poses(_matrices(np.stack([column(spellings) for spellings in wanted], axis=1)))
    if find(names, _TIME):
        poses.stamps = to_stamps(column(_TIME))
    if name := find(names, _NAME):
        poses.names = [str(cell).strip() for cell in sheet.columns[names.index(name)]]
    return poses


def _by_position(sheet: Sheet, folders: list[Path]) -> Poses:
    columns = [sheet.numbers(index) for index in range(len(sheet.columns))]
    if len(columns) == 8:
        return Poses(_matrices(np.stack(columns[1:], axis=1)), to_stamps(columns[0]))
    if len(columns) not in (12, 16):
        raise InputError(
            f"rows have {len(columns)} numbers, not 8 (TUM) or 12 (KITTI): add a header row such "
            "as time x y z qx qy qz qw"
        )
    poses = Poses(_matrices(np.stack(columns[:12], axis=1)))
    calibration, times = (
        next((file for folder in folders if (file := folder / name).is_file()), None)
        for name in ("calib.txt", "times.txt")
    )
    protect(calibration, times)
    if calibration and (line := re.search(r"(?m)^Tr:(.*)", calibration.read_text())):
        to_camera = _matrices(np.array([line[1].split()], float))[0]
        poses.matrices = np.linalg.inv(to_camera) @ poses.matrices @ to_camera
    if times and len(seconds := np.loadtxt(times, ndmin=1)) == len(poses):
        poses.stamps = to_stamps(seconds)
    return poses


def _matrices(rows: np.ndarray) -> np.ndarray:
    """(K, 4, 4) from rows of 12 (a matrix) or 7 (position and quaternion); NaN for a bad one."""
    matrices = np.tile(np.eye(4), (len(rows), 1, 1))
    if rows.shape[1] == 12:
        matrices[:, :3] = rows.reshape(-1, 3, 4)
        return matrices
    for matrix, row in zip(matrices, rows, strict=True):
        matrix[:] = to_matrix(row[:3], row[3:]) if abs(row[3:] @ row[3:] - 1) < 0.02 else np.nan
    return matrices


def pose_beside(scan: Path) -> np.ndarray | None:
    """A scan's (4, 4) pose in the `poses.tsv` beside it, if there is one that names it."""
    if not (file := scan.with_name("poses.tsv")).is_file():
        return None
    poses = read_poses(file)
    return dict(zip(poses.names or (), poses.matrices, strict=False)).get(scan.stem)
