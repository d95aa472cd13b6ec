"""Decide what to show of a cloud, in which colours and from where: for pictures and the viewer."""

import math
from dataclasses import dataclass

import numpy as np

from ..cloud import INVALID, Cloud
from ..errors import InputError
from ..geometry.boxes import within
from ..scene import Scene, SceneObject, Search
from .palette import NO_LABEL, Colour, class_colour, class_colours, instance_colours

COLOURINGS = ("class", "instance", "error", "activity", "colour", "height")
MAX_POINTS = 3_000_000  # more than a screen has pixels; larger clouds are thinned

RIGHT, WRONG = (104, 160, 196), (255, 84, 48)
_RAMP = np.array([(72, 84, 178), (48, 160, 190), (96, 200, 128), (240, 220, 80), (250, 130, 60)])
_SHELL = ("wall", "window", "door", "board", "column", "beam")

# The ends of a box's twelve edges, in halves of its size.
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
EDGES = _CORNERS[[(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]]

Legend = list[tuple[Colour, str, str]]  # a swatch, its name and a figure


@dataclass(frozen=True, eq=False)
class Display:
    """Level points about their own middle, with strays and what would hide a room left out.

    Attributes:
        xyz: (M, 3) metres.
        rgb: (M, 3) uint8.
        boxes: Each box's (12, 2, 3) edges and its colour.
        heading: Radians about z of the direction in which to look.
        origin: (3,) where the points' zero is, in the cloud's level frame.
    """

    xyz: np.ndarray
    rgb: np.ndarray
    boxes: list[tuple[np.ndarray, Colour]]
    legend: Legend
    heading: float
    origin: np.ndarray


def display(
    cloud: Cloud, scene: Scene | None = None, by: str | None = None, truth: np.ndarray | None = None
) -> Display:
    """Colour a cloud `by` one of COLOURINGS; by default, the most telling that it allows.

    `truth` holds (N,) indices into `scene.classes`, with 255 where the class is not known.
    """
    by = _colouring(cloud, scene, by, truth)
    valid = np.flatnonzero(cloud.valid())
    rows = valid
    if len(rows) > MAX_POINTS:
        rows = np.random.default_rng(0).choice(rows, MAX_POINTS, replace=False)
    if not len(rows):
        return Display(np.zeros((0, 3)), np.zeros((0, 3), np.uint8), [], [], 0.0, np.zeros(3))

    pose = cloud.level_pose
    xyz = cloud.xyz[rows].astype(np.float64)
    middle = xyz[np.abs(xyz - np.median(xyz, axis=0)).max(1).argmin()]
    distance = np.abs(xyz - middle).max(1)
    limit = 10 * np.sort(distance)[int(0.9 * (len(distance) - 1))] + 10
    rows, xyz = rows[distance <= limit], (xyz[distance <= limit] - middle) @ pose[:3, :3].T
    origin = pose[:3, :3] @ middle + pose[:3, 3]
    ceiling = _ceiling(xyz)
    heading = _heading(xyz, pose[:3, 3] - origin, whole_room=ceiling is not None)
    shown = ~_in_the_way(xyz, heading, ceiling, scene, rows)
    everything, rows, xyz = rows, rows[shown], xyz[shown]

    legend: Legend = []
    boxes = []
    if by == "colour" and cloud.rgb is not None:
        rgb = cloud.rgb[rows]
    elif by == "height" or scene is None:
        rgb, legend = _by_height(xyz[:, 2] + origin[2])
    elif by == "activity":
        rgb, legend = _by_activity(xyz, scene.search(), origin)
    elif by == "error" and truth is not None:
        rgb, legend = _by_error(scene.labels, truth, rows, valid)
    else:
        objects = [
            thing for thing in scene.objects if np.abs(thing.center - origin).max() < 2 * limit
        ]
        if by == "class":
            rgb, legend = class_colours(scene.classes)[scene.labels[rows]], _classes(scene, valid)
            colours = [class_colour(thing.label) for thing in objects]
        else:
            rgb = instance_colours(scene.instances[rows])
            colours = [
                (r, g, b)
                for r, g, b in instance_colours(np.array([o.id for o in objects], int)).tolist()
            ]
        # A box around nothing, such as a door that was cut away, would only confuse.
        ids, counts = np.unique(scene.instances[everything], return_counts=True)
        left = np.bincount(np.searchsorted(ids, scene.instances[rows]), minlength=len(ids))
        hidden = set(ids[left < counts / 2].tolist())
        boxes = [
            (_edges(o) - origin, c)
            for o, c in zip(objects, colours, strict=True)
            if o.id not in hidden
        ]
    return Display(xyz, rgb, boxes, legend, heading, origin)


def _colouring(cloud: Cloud, scene: Scene | None, by: str | None, truth: np.ndarray | None) -> str:
    if by is None and scene is not None:
        by = "class" if truth is None else "error"
    elif by is None:
        by = "height" if cloud.rgb is None else "colour"
    if by not in COLOURINGS:
        raise InputError(f"cannot colour by {by!r}; choose from {', '.join(COLOURINGS)}")
    if by == "colour" and cloud.rgb is None:
        raise InputError("cannot show the cloud's own colour: it has none")
    if by in ("class", "instance", "error", "activity") and scene is None:
        raise InputError(f"cannot colour by {by}: the cloud has no labels; parse it first")
    if by == "error" and truth is None:
        raise InputError("cannot colour by error without the true labels")
    for name, values in (("scene", None if scene is None else scene.labels), ("truth", truth)):
        if values is not None and len(values) != len(cloud):
            raise InputError(f"the {name} has {len(values)} points, but the cloud has {len(cloud)}")
    return by


def _ceiling(xyz: np.ndarray) -> float | None:
    """The one height, above head height, at which most of the cloud ends, if there is one."""
    x, y, z = xyz.T
    cell = _bins(x, 30) * 30 + _bins(y, 30)
    tops = _largest(z, cell)[np.unique(cell)]
    level = float(np.median(tops))
    flat = np.mean(np.abs(tops - level) < 0.15) > 0.5
    return level if flat and level > np.quantile(z, 0.01) + 2 else None


def _heading(xyz: np.ndarray, sensor: np.ndarray, whole_room: bool) -> float:
    """From behind a sensor that sees only ahead, or else obliquely at the cloud's long side."""
    xy = xyz[:: len(xyz) // 5000 + 1, :2]
    rays = xy - sensor[:2]
    ahead = (rays / (np.linalg.norm(rays, axis=1, keepdims=True) + 1e-9)).mean(0)
    if not whole_room and 0.85 < np.linalg.norm(ahead) < 0.985:
        return math.atan2(ahead[1], ahead[0]) + 0.3
    angles = np.radians(np.arange(0, 180, 5))
    # Cells stand in for points, which crowd around a sensor.
    cell = np.ptp(xy, axis=0).max() / 150 + 1e-9
    xy = np.unique(np.round((xy - xy.min(0)) / cell), axis=0)
    spread = np.ptp(
        np.quantile(xy @ [np.cos(angles), np.sin(angles)], (0.02, 0.98), axis=0), axis=0
    )
    side = int(np.argmin(spread[:18] * spread[18:]))
    return float(angles[side if spread[side] < spread[side + 18] else side + 18]) + 0.5


def _in_the_way(
    xyz: np.ndarray, heading: float, ceiling: float | None, scene: Scene | None, rows: np.ndarray
) -> np.ndarray:
    """(M,) bool: the ceiling, and the walls between the eye and the room."""
    cos, sin = math.cos(heading), math.sin(heading)
    across, depth, z = xyz @ (sin, -cos, 0), xyz @ (cos, sin, 0), xyz[:, 2]
    floor = np.quantile(z, 0.01)

    def labelled(*names: str) -> np.ndarray:
        assert scene is not None
        return np.isin(
            scene.labels[rows], [i for i, name in enumerate(scene.classes) if name in names]
        )

    hidden = z > (np.inf if ceiling is None else ceiling - 0.2)
    if scene is not None:
        hidden |= labelled("ceiling")
        if ceiling is not None:
            hidden |= labelled("clutter") & (z > max(ceiling - 0.65, floor + 2.2))  # hanging lamps
    if hidden.any():
        strip = _bins(across, 100)
        near = (depth + _largest(-depth, strip)[strip] < 0.7) & (
            _largest(depth, strip)[strip] - depth > 1
        )
        hidden |= near & (z > floor + 0.15) & (True if scene is None else labelled(*_SHELL))
    return hidden & ~hidden.all()


def _bins(values: np.ndarray, count: int) -> np.ndarray:
    low, high = np.quantile(values, (0.002, 0.998))
    return np.digitize(values, np.linspace(low, high, count + 1)[1:-1])


def _largest(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    largest = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(largest, groups, values)
    return largest


def _by_height(z: np.ndarray) -> tuple[np.ndarray, Legend]:
    low, high = np.quantile(z, (0.01, 0.99))
    return _ramp(z, np.linspace(low, max(high, low + 0.4), len(_RAMP)), "z = {:.1f} m")


def _by_activity(xyz: np.ndarray, search: Search, origin: np.ndarray) -> tuple[np.ndarray, Legend]:
    """How many of the eye windows' looks took in each point: the paper's figure 7."""
    order, looks = np.argsort(xyz[:, 0]), np.zeros(len(xyz))
    ordered, (low, high) = xyz[order], (search.corners - origin).transpose(1, 0, 2)
    boxes = np.column_stack([(low + high) / 2, high - low, search.yaw])
    reach = np.hypot(boxes[:, 3:4], boxes[:, 4:5]) / 2
    spans = np.ascontiguousarray(ordered[:, 0]).searchsorted(boxes[:, :1] + reach * [-1, 1])
    for box, (start, stop) in zip(boxes, spans, strict=True):
        looks[order[start:stop]] += within(ordered[start:stop], box)
    most = max(looks.max(), len(_RAMP) - 1)
    stops = np.maximum(np.geomspace(1, most + 1, len(_RAMP)).round() - 1, np.arange(len(_RAMP)))
    return _ramp(looks, stops, "{:.0f} looks")


def _ramp(values: np.ndarray, stops: np.ndarray, name: str) -> tuple[np.ndarray, Legend]:
    rgb = np.stack([np.interp(values, stops, channel) for channel in _RAMP.T], 1).astype(np.uint8)
    legend = [
        ((r, g, b), name.format(stop), "")
        for (r, g, b), stop in zip(_RAMP.tolist(), stops, strict=True)
    ]
    return rgb, legend[::-1]


def _by_error(
    labels: np.ndarray, truth: np.ndarray, rows: np.ndarray, valid: np.ndarray
) -> tuple[np.ndarray, Legend]:
    outcome = np.where(truth == INVALID, 2, labels != truth)
    right, wrong, unknown = np.bincount(outcome[valid], minlength=3)
    known = max(right + wrong, 1)
    legend = [(RIGHT, "right", f"{right / known:.1%}"), (WRONG, "wrong", f"{wrong / known:.1%}")]
    if unknown:
        legend.append((NO_LABEL, "no truth", ""))
    return np.array([RIGHT, WRONG, NO_LABEL], np.uint8)[outcome[rows]], legend


def _classes(scene: Scene, valid: np.ndarray) -> Legend:
    """The classes that are present, each with its number of objects."""
    points = np.bincount(scene.labels[valid], minlength=256)
    return [
        (class_colour(name), name, str(sum(thing.label == name for thing in scene.objects) or ""))
        for label, name in enumerate(scene.classes)
        if points[label]
    ]


def _edges(thing: SceneObject) -> np.ndarray:
    cos, sin = math.cos(thing.yaw), math.sin(thing.yaw)
    return (EDGES * thing.size / 2) @ np.array(
        [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
    ) + thing.center
