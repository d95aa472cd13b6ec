"""Standard ROS messages as plain dicts, which nodes and bag writers turn into their own classes."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.transforms import to_quaternion
from ..io.pointcloud2 import POINT_CLOUD as POINT_CLOUD
from ..io.pointcloud2 import encode
from ..scene import LOCK, SceneObject, Search
from ..tracking.tracker import Track
from ..viewing.palette import LOCKED, SEARCHING, Colour, class_colour

# A message as nested dicts and lists of the fields that are set. Each front end turns it into
# its own classes, rclpy's or rosbags'.
Message = Mapping[str, object]

MARKERS = "visualization_msgs/msg/MarkerArray"
DETECTIONS = "vision_msgs/msg/Detection3DArray"
OCCUPANCY_GRID = "nav_msgs/msg/OccupancyGrid"
LABEL_INFO = "vision_msgs/msg/LabelInfo"
STRING = "std_msgs/msg/String"

LABEL_DTYPE = np.uint32  # on the topics; PCL before 1.15 reads `label` as no other type
MAX_NAMES = 20  # more cannot be read, and each marker costs every subscriber time

_CUBE, _TEXT_VIEW_FACING = 1, 9
_DELETE_ALL = 3
_TILT_VARIANCE = np.radians(2) ** 2  # not estimated, but a filter cannot invert a zero
_WHITE = {"r": 1.0, "g": 1.0, "b": 1.0, "a": 1.0}


def header(stamp: int | None, frame: str) -> Message:
    """A header, for a stamp in nanoseconds."""
    sec, nanosec = divmod(int(stamp or 0), 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}


def cloud_message(
    header: Message, columns: Mapping[str, np.ndarray], shape: tuple[int, int] | None = None
) -> Message:
    """A PointCloud2 of these columns; `shape` is an organised cloud's height and width."""
    return {"header": header, **encode(columns, shape)}


def pose_message(pose: np.ndarray) -> Message:
    """A Pose, from a (4, 4) transform."""
    return {"position": _vector(pose[:3, 3]), "orientation": _vector(to_quaternion(pose))}


def marker_array(header: Message, markers: Sequence[Message]) -> Message:
    """Markers that replace all earlier ones. RViz wants every id unique, the clearing one's too."""
    every = [{"action": _DELETE_ALL}, *markers]
    return {"markers": [{**marker, "header": header, "id": n} for n, marker in enumerate(every)]}


def label_info(classes: Sequence[str], only: Sequence[str]) -> Message:
    """The values of `label` that stand for `only` these of the classes, with their names."""
    names = [{"class_id": classes.index(name), "class_name": name} for name in only]
    return {"class_map": names}


def search_markers(header: Message, search: Search, pose: np.ndarray, voxel_size: float) -> Message:
    """Every place that an eye window looked, as faint boxes: a namespace a step, and `locked`.

    `pose` is the (4, 4) transform from the header's frame to the search's level frame.
    """
    low, high = search.corners.transpose(1, 0, 2)
    centres = ((low + high) / 2 - pose[:3, 3]) @ pose[:3, :3]
    back, markers = Rotation.from_matrix(pose[:3, :3].T), []
    sizes = np.maximum(high - low, voxel_size)
    for centre, size, step, r1, yaw in zip(
        centres, sizes, search.steps, search.r1, search.yaw, strict=True
    ):
        turn = _vector((back * Rotation.from_euler("z", yaw)).as_quat())
        name, colour, alpha = (
            ("locked", LOCKED, 0.4) if r1 >= LOCK else (f"step_{step}", SEARCHING, 0.08)
        )
        box = {"pose": {"position": _vector(centre), "orientation": turn}, "scale": _vector(size)}
        markers.append({"ns": name, "type": _CUBE, "color": _colour(colour, alpha), **box})
    return marker_array(header, markers)


class Boxes:
    """Upright boxes of a level frame, as messages in the frame of the sensor that saw them.

    That frame is near the data and is always one that RViz can draw, with TF or without.
    """

    def __init__(self, header: Message, objects: Sequence[SceneObject], pose: np.ndarray) -> None:
        """`pose` is the (4, 4) transform from the header's frame to the objects' level frame."""
        self.header, self.objects = header, objects
        self._rotation = pose[:3, :3]
        centres = np.array([one.center for one in objects]).reshape(-1, 3)
        self.centres = (centres - pose[:3, 3]) @ self._rotation
        self.sizes = np.array([one.size for one in objects]).reshape(-1, 3)
        self.orientations = np.zeros((0, 4))
        if objects:
            yaws = Rotation.from_rotvec([[0, 0, one.yaw] for one in objects])
            self.orientations = (Rotation.from_matrix(self._rotation.T) * yaws).as_quat()

    def detections(self) -> Message:
        """A Detection3DArray. The pose of a track has its covariance."""
        detections = [
            {
                "header": self.header,
                "id": str(one.id),
                "bbox": {"center": pose, "size": _vector(size)},
                "results": [
                    {
                        "hypothesis": {"class_id": one.label, "score": one.score},
                        "pose": {"pose": pose, **self._covariance(one)},
                    }
                ],
            }
            for one, pose, size in zip(self.objects, self._poses(), self.sizes, strict=True)
        ]
        return {"header": self.header, "detections": detections}

    def markers(self, voxel_size: float) -> Message:
        """A MarkerArray with a see-through box for each object, and names over the nearest."""
        sizes = np.maximum(self.sizes, voxel_size)  # RViz refuses an extent of zero
        poses, markers = self._poses(), []
        for one, pose, size in zip(self.objects, poses, sizes, strict=True):
            colour = _colour(class_colour(one.label), 0.35)
            box = {"pose": pose, "scale": _vector(size), "color": colour}
            markers.append({"ns": "boxes", "type": _CUBE, **box})
        letters = 3 * voxel_size
        tops = self.centres + (sizes[:, 2:] / 2 + letters) * self._rotation[2]
        for row in np.argsort(np.linalg.norm(self.centres, axis=1))[:MAX_NAMES]:
            name = {
                "pose": {**poses[row], "position": _vector(tops[row])},
                "scale": {"z": letters},
                "color": _WHITE,
                "text": f"{self.objects[row].label}:{self.objects[row].id}",
            }
            markers.append({"ns": "names", "type": _TEXT_VIEW_FACING, **name})
        return marker_array(self.header, markers)

    def table(self, classes: Sequence[str], velocities: np.ndarray, seen: np.ndarray) -> Message:
        """A PointCloud2 with a row for each object, given their (K, 3) level velocities."""
        measures = np.c_[velocities @ self._rotation, self.sizes, self.orientations]
        names = ("vx", "vy", "vz", "length", "width", "height", "qx", "qy", "qz", "qw")
        columns = {
            "xyz": self.centres,
            "id": np.array([one.id for one in self.objects], np.uint32),
            **dict(zip(names, measures.astype(np.float32).T, strict=True)),
            "score": np.array([one.score for one in self.objects], np.float32),
            "label": np.array([classes.index(one.label) for one in self.objects], LABEL_DTYPE),
            "locked": np.array([one.locked for one in self.objects], np.uint8),
            "seen": seen.astype(np.uint8),
        }
        return cloud_message(self.header, columns)

    def _covariance(self, one: SceneObject) -> Message:
        """Of position, and of turns about the header frame's axes. Boxes are upright by design."""
        if not isinstance(one, Track):
            return {}
        across, up, yaw = one.variance
        covariance, turn = np.zeros((6, 6)), self._rotation
        covariance[:3, :3] = turn.T * [across, across, up] @ turn
        covariance[3:, 3:] = turn.T * [_TILT_VARIANCE, _TILT_VARIANCE, yaw] @ turn
        return {"covariance": covariance.ravel()}

    def _poses(self) -> list[Message]:
        return [
            {"position": _vector(centre), "orientation": _vector(orientation)}
            for centre, orientation in zip(self.centres, self.orientations, strict=True)
        ]


def _colour(rgb: Colour, alpha: float) -> Message:
    return dict(zip("rgba", (*(part / 255 for part in rgb), alpha), strict=True))


def _vector(values: np.ndarray) -> Message:
    return dict(zip("xyzw", values.tolist(), strict=False))
