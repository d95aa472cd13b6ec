"""The point cloud that readers give and the parser takes."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

INVALID = 255  # the label of a point that has no usable position
MAX_SENSORS = 32  # frames that a stage keeps state for, so that changing names cannot fill memory
_GOLDEN_RATIO = 0.6180339887


@dataclass(eq=False)
class Table:
    """Points as they are stored. It stays with a cloud as `Cloud.source`.

    Attributes:
        columns: (N,) or (N, k) arrays under their stored names, in their stored types.
        format: Name of the format that `header` belongs to.
        header: Whatever else that format's writer needs to save the points as they came.
        metres: Length of one stored unit along x, y and z.
        shape: Height and width of an organised cloud.
        crs: The coordinate reference system as WKT, if the file states one.
        withheld: (N,) bool, the rows that the file marks as not to be used.
    """

    columns: dict[str, np.ndarray]
    format: str = ""
    header: object = None
    metres: tuple[float, float, float] = (1.0, 1.0, 1.0)
    shape: tuple[int, int] | None = None
    crs: str = ""
    withheld: np.ndarray | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


@dataclass(eq=False)
class Cloud:
    """Points in their stored order and frame, invalid rows included.

    Attributes:
        xyz: (N, 3) float32 or float64, metres, at any origin.
        rgb: (N, 3) uint8.
        intensity: (N,) at any scale.
        stamp: Nanoseconds, on the source's clock.
        frame: Name of the frame that `xyz` is in.
        pose: (4, 4) transform from `frame` to a level frame (z up). With none, `xyz` is level.
        times: (N,) seconds from `stamp` to each point.
        sensor_height: Metres from the ground up to the origin of `frame`, where that is known.
        fields: The source's other per-point arrays, by name.
        source: What a writer needs to save the cloud as it came, such as a LAS header.
        withheld: (N,) bool, rows that have a position but count as invalid, such as LAS noise.
    """

    xyz: np.ndarray
    rgb: np.ndarray | None = None
    intensity: np.ndarray | None = None
    stamp: int | None = None
    frame: str = ""
    pose: np.ndarray | None = None
    times: np.ndarray | None = None
    sensor_height: float | None = None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    source: Table | None = field(default=None, repr=False)
    withheld: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.xyz = _numbers("xyz", self.xyz, (None, 3))
        if self.xyz.dtype not in (np.float32, np.float64):
            self.xyz = self.xyz.astype(np.float64)
        if self.rgb is not None:
            self.rgb = _colours(_numbers("rgb", self.rgb, (len(self), 3)))
        if self.intensity is not None:
            self.intensity = _numbers("intensity", self.intensity, (len(self),))
        if self.times is not None:
            self.times = _numbers("times", self.times, (len(self),))
        if self.withheld is not None:
            self.withheld = _numbers("withheld", np.asarray(self.withheld, "u1"), (len(self),)) > 0
        if self.pose is not None:
            self.pose = _numbers("pose", self.pose, (4, 4)).astype(np.float64)
            if not np.isfinite(self.pose).all():
                raise InputError("pose holds NaN or infinity")
            turn = self.pose[:3, :3]
            if np.abs(turn @ turn.T - np.eye(3)).max() > 0.01:
                raise InputError("pose must be rigid: a rotation and a translation, with no scale")
        if self.sensor_height is not None and not np.isfinite(self.sensor_height):
            raise InputError(f"sensor_height must be finite, not {self.sensor_height}")
        for name, values in self.fields.items():
            if len(values) != len(self):
                raise InputError(f"field {name!r} has {len(values)} rows, but xyz has {len(self)}")

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def level_pose(self) -> np.ndarray:
        """`pose`, or the identity if there is none."""
        return np.eye(4) if self.pose is None else self.pose

    def take(self, rows: slice | np.ndarray) -> "Cloud":
        """These rows alone, without `source`."""
        optional = {name: getattr(self, name) for name in ("rgb", "intensity", "times", "withheld")}
        taken = {name: values[rows] for name, values in optional.items() if values is not None}
        fields = {name: values[rows] for name, values in self.fields.items()}
        return replace(self, xyz=self.xyz[rows], fields=fields, source=None, **taken)

    def valid(self) -> np.ndarray:
        """(N,) bool: finite, not withheld, and not the (0, 0, 0) of a missed return."""
        valid = is_valid(*self.xyz.T)
        return valid if self.withheld is None else valid & ~self.withheld

    def usable_xyz(self) -> np.ndarray:
        """`xyz`, with NaN in the rows that are withheld."""
        if self.withheld is None:
            return self.xyz
        return np.where(self.withheld[:, None], self.xyz.dtype.type(np.nan), self.xyz)


def is_valid(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """(N,) bool: `Cloud.valid` for (N,) coordinates. `geometry.validity` has the kernels' form."""
    return np.isfinite(x) & np.isfinite(y) & np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0))


def spread_rows(total: int, count: int) -> np.ndarray:
    """At most `count` rows from all over a cloud of `total`, as any first few of them are too."""
    # The golden ratio's multiples never fall in step with a sensor's rows or columns.
    shares = np.arange(min(total, count)) * _GOLDEN_RATIO % 1
    return shares.argsort() if total <= count else (shares * total).astype(int)


def _numbers(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    if array.shape == (0,) and len(shape) == 2:
        array = array.reshape(0, 3)
    if array.ndim != len(shape) or any(
        wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    ):
        expected = str(shape).replace("None", "N")
        raise InputError(f"{name} must have shape {expected}, not {array.shape}")
    return array


def _colours(rgb: np.ndarray) -> np.ndarray:
    if rgb.dtype == np.uint8:
        return rgb
    # Floats are refused because 0 to 1 and 0 to 255 cannot always be told apart.
    if rgb.size and (rgb.dtype.kind == "f" or rgb.min() < 0 or rgb.max() > 255):
        raise InputError(
            f"rgb must be integers from 0 to 255, not {rgb.dtype} from {rgb.min()} to {rgb.max()}"
        )
    return rgb.astype(np.uint8)
