"""The descriptor stage's result, and its messages, which are in the frame of the scan."""

from dataclasses import dataclass

import numpy as np

from ..descriptor.gallery import NAME_BYTES
from ..descriptor.objects import Objects
from ..descriptor.reidentification import Matches
from ..preprocessing.scan import Scan
from . import messages
from .messages import Message

_LINE_LIST, _TEXT_VIEW_FACING = 5, 9
_UNTURNED = {"orientation": {"w": 1.0}}
_GREEN = {"r": 0.2, "g": 1.0, "b": 0.3, "a": 1.0}
_BLUE = {"r": 0.4, "g": 0.7, "b": 1.0, "a": 0.5}


@dataclass(frozen=True, eq=False)
class Described:
    """One scan's result. Places are in the level frame of the scan's pose.

    Attributes:
        objects: This scan's, each with its track's accumulated points after its own.
        vectors: (M, 64) for their tracks.
        names: The user's example that each is like, or "" for unknown.
        name_scores: (M,) score of its nearest example, known or not; 0 with no examples.
    """

    scan: Scan
    objects: Objects
    vectors: np.ndarray
    matches: Matches
    names: list[str]
    name_scores: np.ndarray


def embedding_table(result: Described) -> Message:
    """A PointCloud2 with a row for each object."""
    objects, matches = result.objects, result.matches
    names = np.array([name.encode() for name in result.names], f"S{NAME_BYTES}")
    columns = {
        "xyz": _in_scan_frame(result, objects.centers),
        "instance": objects.ids,
        "points": objects.counts.astype(np.uint32),
        "match": matches.earlier,
        "match_score": matches.earlier_scores,
        "nearest": matches.nearest,
        "nearest_score": matches.nearest_scores,
        "name_score": result.name_scores,
        "embedding": result.vectors,
        "name": names.view(np.uint8).reshape(-1, NAME_BYTES),
        "label": objects.labels.astype(messages.LABEL_DTYPE),
    }
    return messages.cloud_message(_header(result), columns)


def match_markers(result: Described, least_score: float, fewest_points: int) -> Message:
    """A MarkerArray: green lines to where objects were before, blue ones to look-alikes, and names.

    An object needs `fewest_points` for a look-alike to be drawn, and that one `least_score`.
    """
    objects, matches = result.objects, result.matches
    letters = float(np.clip(objects.widths.max(initial=0) / 8, 0.1, 0.5))  # metres tall
    here = _in_scan_frame(result, objects.centers)
    alike = (matches.nearest_scores >= least_score) & (objects.counts >= fewest_points)
    markers: list[Message] = []
    for namespace, linked, ends, colour in (
        ("again", matches.earlier > 0, matches.earlier_centers, _GREEN),
        ("alike", alike, matches.nearest_centers, _BLUE),
    ):
        lines = np.stack([here, _in_scan_frame(result, ends)], 1)
        if len(lines := lines[linked & np.isfinite(ends[:, 0])]):
            points = [_point(end) for end in lines.reshape(-1, 3)]
            style = {"pose": _UNTURNED, "scale": {"x": letters / 8}, "color": colour}
            markers.append({"ns": namespace, "type": _LINE_LIST, "points": points, **style})
    for center, name, earlier in zip(here, result.names, matches.earlier, strict=True):
        if text := ":".join(filter(None, (name, f"was_{earlier}" if earlier else ""))):
            pose = {**_UNTURNED, "position": _point(center)}
            style = {"pose": pose, "scale": {"z": letters}, "color": _GREEN}
            markers.append({"ns": "names", "type": _TEXT_VIEW_FACING, "text": text, **style})
    return messages.marker_array(_header(result), markers)


def _header(result: Described) -> Message:
    return messages.header(result.scan.cloud.stamp, result.scan.cloud.frame)


def _in_scan_frame(result: Described, xyz: np.ndarray) -> np.ndarray:
    pose = result.scan.pose
    return (xyz - pose[:3, 3]) @ pose[:3, :3]


def _point(xyz: np.ndarray) -> Message:
    return dict(zip("xyz", xyz.tolist(), strict=True))
