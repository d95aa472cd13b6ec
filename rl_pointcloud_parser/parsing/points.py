"""A cloud's usable points, levelled and moved near the origin, as one table of float32."""

from dataclasses import dataclass, field

import numpy as np

from ..cloud import Cloud
from ..errors import InputError
from ..geometry.validity import is_valid_within
from ..jit import kernel
from ..sparse.buffers import new_array
from ..sparse.grid import MAX_CELLS

INTENSITY, SQUARE, RGB = 3, 4, 5  # columns of `Points.table`
# Voxels from the middle of a cloud; a quarter of the grid, so that no turn takes a point outside.
MAX_EXTENT = MAX_CELLS // 4 - 256
_MAX_STRAYS, _MAX_STRAY_SHARE = 8, 0.01
_BRIGHTEST = 1000.0  # times the usual range of intensity, by which a reflector may exceed it
_ANY = (-1e30, 1e30)  # bounds of intensity, until a part has shown some
_ALIGNMENT = 64  # voxels; the coarsest levels keep their place on the cloud
_GREY = 127


@dataclass
class Points:
    """The N usable points of a cloud, followed by those of its context.

    Attributes:
        rows: (N,) their rows in the cloud.
        table: (N + context, 5 or 8) float32. First the level position from `origin`, in voxels
            and positive; then intensity, from -0.5 to 0.5 about the cloud's mean; the square of
            the height within the voxel; and red, green and blue where the cloud has them.
        origin: (3,) float64 metres, in the level frame.
        viewpoint: (3,) like `origin`: the sensor or, with no pose, the cloud's mean, which in a
            scan is near it.
        has_intensity: Whether the cloud has intensities that differ.
        middle: (3,) position of the cloud's mean, which all its tiles share.
        heights: (N + context,) metres above the ground, once `build_grid` has run.
    """

    rows: np.ndarray
    table: np.ndarray
    origin: np.ndarray
    viewpoint: np.ndarray
    has_intensity: bool
    middle: np.ndarray
    heights: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))

    @property
    def xyz(self) -> np.ndarray:
        return self.table[:, :3]


@dataclass(frozen=True)
class CloudStatistics:
    """What the parts of one cloud share, so that each is voxelised as it is in the whole.

    Attributes:
        mean: (3,) of the usable points, in the cloud's own frame. Origin of the voxel grid, so the
            frame's origin cannot change a label.
        darkest: The least intensity.
        spread: From that to the mean intensity; 0 where there are none or all are equal.
    """

    mean: np.ndarray
    darkest: float
    spread: float


class StatisticsCollector:
    """Finds a cloud's usable points and its statistics, a part at a time.

    Attributes:
        middle: (3,) the median of the first valid points, from which strays are told.
    """

    def __init__(self, voxel_size: float) -> None:
        self.middle = np.zeros(3)
        self._extent = MAX_EXTENT * voxel_size
        self._usable = self._strays = 0
        self._offsets = np.zeros(3)
        self._darkest, self._light, self._lit = np.inf, 0.0, 0
        self._plausible: tuple[float, float] | None = None

    def add(self, part: Cloud) -> np.ndarray:
        """Count a part in, and give its usable rows."""
        xyz = _frozen(part.usable_xyz())
        rows = _valid_rows(xyz)
        if len(rows) and not self._usable:
            sample = np.sort(xyz[rows[:: len(rows) // 128 + 1]], axis=0)
            self.middle = sample[(len(sample) - 1) // 2].astype(np.float64)
        usable, offsets = _within_extent(xyz, rows, self.middle, self._extent)
        self._usable, self._strays = self._usable + usable, self._strays + len(rows) - usable
        self._offsets += offsets
        if part.intensity is not None:
            values = _frozen(part.intensity, np.float32)
            few = rows[: usable : usable // 256 + 1]
            self._plausible = self._plausible or _plausible(values[few])
            darkest, light, lit = _sum_intensity(values, rows[:usable], *self._plausible or _ANY)
            self._darkest = min(self._darkest, darkest)
            self._light, self._lit = self._light + light, self._lit + lit
        return rows[:usable]

    def statistics(self) -> CloudStatistics:
        """Of the parts so far. It refuses a cloud that is past the limit of extent."""
        if self._strays > max(_MAX_STRAY_SHARE * self._usable, _MAX_STRAYS):
            raise InputError(
                f"{self._strays} points lie over {self._extent / 1000:.0f} km from the middle of "
                "the cloud, which is this model's limit: are the coordinates in metres?"
            )
        mean = self.middle + self._offsets / max(self._usable, 1)
        spread = self._light / max(self._lit, 1) - self._darkest
        return CloudStatistics(
            mean, self._darkest, spread if spread > 1e-6 * abs(self._darkest) else 0.0
        )


def to_local(
    cloud: Cloud,
    voxel_size: float,
    context: Cloud | None = None,
    statistics: CloudStatistics | None = None,
) -> Points:
    """Set invalid points and strays aside, level the rest, and move them near the origin.

    Args:
        statistics: Those of a larger cloud, of whose usable points this one is a part.
    """
    if statistics is None:
        collector = StatisticsCollector(voxel_size)
        rows, statistics = collector.add(cloud), collector.statistics()
    else:
        rows = np.arange(len(cloud), dtype=np.uint32)
    pose = cloud.level_pose
    centre = pose[:3, :3] @ statistics.mean + pose[:3, 3]
    table = new_array((len(rows), RGB if cloud.rgb is None else RGB + 3), np.float32)
    low = _transform(_frozen(cloud.xyz), rows, statistics.mean, pose[:3, :3] / voxel_size, table)
    if has_intensity := cloud.intensity is not None and statistics.spread > 0:
        intensity = _frozen(np.asarray(cloud.intensity), np.float32)
        _fill_intensity(
            intensity, rows, np.float32(statistics.darkest), np.float32(statistics.spread), table
        )
    if cloud.rgb is not None:
        _copy_colours(_frozen(cloud.rgb), rows, table)
    if context is not None and len(rows):
        extra = _tabulate_context(context, centre, voxel_size, table.shape[1])
        table = np.concatenate([table, extra])
        low = np.minimum(low, [extra[:, axis].min(initial=0) for axis in range(3)])

    # Half a voxel more keeps a flat cloud off the border between two layers.
    shift = np.ceil(-low.clip(max=MAX_CELLS) / _ALIGNMENT).astype(np.float64) * _ALIGNMENT + 0.5
    _translate(table, shift.astype(np.float32))
    viewpoint = centre if cloud.pose is None else pose[:3, 3]
    return Points(rows, table, centre - shift * voxel_size, viewpoint, has_intensity, shift)


def _frozen(values: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """A read-only C array. Numba compiles a kernel anew for each layout and each writability."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def _tabulate_context(context: Cloud, centre: np.ndarray, size: float, width: int) -> np.ndarray:
    """Rows for the context. Its intensity is left out, as a map's scale is not the sensor's."""
    xyz, pose = _frozen(context.xyz), context.level_pose
    rows = StatisticsCollector(size).add(context)
    table = np.zeros((len(rows), width), np.float32)
    _transform(xyz, rows, (centre - pose[:3, 3]) @ pose[:3, :3], pose[:3, :3] / size, table)
    table[:, RGB:] = _GREY
    if width > RGB and context.rgb is not None:
        _copy_colours(_frozen(context.rgb), rows, table)
    x, y, z = table.T[:3]
    return table.compress(abs(x) + abs(y) + abs(z) < MAX_EXTENT, 0)


@kernel
def _valid_rows(xyz: np.ndarray) -> np.ndarray:
    rows, count = np.empty(len(xyz), np.uint32), 0
    for i in range(len(xyz)):
        rows[count] = i
        count += is_valid_within(xyz[i, 0], xyz[i, 1], xyz[i, 2], np.inf)
    return rows[:count]


@kernel
def _within_extent(
    xyz: np.ndarray, rows: np.ndarray, middle: np.ndarray, extent: float
) -> tuple[int, np.ndarray]:
    """Move the rows near `middle` to the front. Gives their count, and their offsets' sum."""
    kept, sum_x, sum_y, sum_z = 0, 0.0, 0.0, 0.0
    for i in rows:
        x, y, z = xyz[i, 0] - middle[0], xyz[i, 1] - middle[1], xyz[i, 2] - middle[2]
        if max(abs(x), abs(y), abs(z)) < extent:
            rows[kept] = i
            kept, sum_x, sum_y, sum_z = kept + 1, sum_x + x, sum_y + y, sum_z + z
    return kept, np.array([sum_x, sum_y, sum_z])


@kernel
def _transform(
    xyz: np.ndarray, rows: np.ndarray, centre: np.ndarray, turn: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """Fill in `(xyz[rows] - centre) @ turn.T`, worked in float64, and return its least corner."""
    low_x = low_y = low_z = np.inf
    for n in range(len(rows)):
        i = rows[n]
        x, y, z = xyz[i, 0] - centre[0], xyz[i, 1] - centre[1], xyz[i, 2] - centre[2]
        u = turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z
        v = turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z
        w = turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z
        table[n, 0], table[n, 1], table[n, 2], table[n, INTENSITY] = u, v, w, 0
        low_x = min(low_x, u)
        low_y = min(low_y, v)
        low_z = min(low_z, w)
    return np.array([low_x, low_y, low_z])


@kernel
def _translate(table: np.ndarray, shift: np.ndarray) -> None:
    for n in range(len(table)):
        for axis in range(3):
            table[n, axis] += shift[axis]
        table[n, SQUARE] = (table[n, 2] - np.floor(table[n, 2])) ** 2


@kernel
def _copy_colours(rgb: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    for n in range(len(rows)):
        for channel in range(3):
            table[n, RGB + channel] = rgb[rows[n], channel]


def _plausible(sample: np.ndarray) -> tuple[float, float] | None:
    """The bounds of real intensities, so that a code such as -9999 does not set their scale."""
    values = np.sort(sample[np.isfinite(sample)].astype(float))
    if not len(values):
        return None
    low, high = values[len(values) // 50], values[-1 - len(values) // 50]
    return min(low - 2 * (high - low), 0.0), high + _BRIGHTEST * (high - low or abs(high) + 1)


@kernel
def _sum_intensity(
    values: np.ndarray, rows: np.ndarray, least: float, most: float
) -> tuple[float, float, int]:
    """The least, the sum and the count of the values within these bounds."""
    low, summed, count = np.float32(np.inf), 0.0, 0
    for row in rows:
        value = values[row]
        if least <= value <= most:
            summed, count = summed + value, count + 1
            if value < low:
                low = value
    return float(low), summed, count


@kernel
def _fill_intensity(
    values: np.ndarray, rows: np.ndarray, darkest: float, spread: float, table: np.ndarray
) -> None:
    for n, row in enumerate(rows):
        above = max(values[row] - darkest, np.float32(0))
        if np.isfinite(values[row]):
            table[n, INTENSITY] = above / (above + spread) - 0.5
