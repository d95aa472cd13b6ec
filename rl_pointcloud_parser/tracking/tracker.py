"""Give objects ids that last, velocities, and steady labels and boxes.

Each track is a constant-velocity Kalman filter in the ground plane, and scans are matched to tracks
by optimal assignment. A range sensor sees only part of an object, so a box that grows or shrinks
moves its centre though nothing moved. Only the shift that the change of size cannot explain counts
as motion.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import cKDTree

from ..scene import USUAL_SPEEDS, Scene, SceneObject

MAX_LOST = 1000  # tracks kept beside those of the present scan
MAX_UNSEEN = 1.6  # seconds for which an unseen track can be matched again
COAST = 0.35  # seconds for which it is still reported

_CONFIRMING_HITS = 3  # scans that must have seen a track for it to coast
_ASSUMED_PERIOD = 0.1  # seconds between scans whose stamps do not tell
_PUSHED = 0.5  # metres a second, of the classes that do not move by themselves
_CARRIED = 6.0  # and of anything, in a frame that moves with the robot
_MOST_ACCELERATION = 1.5  # m/s^2; a slower thing reaches its speed in a second

# Measurement noise
_CENTRE_NOISE, _CENTRE_NOISE_PER_METRE = 0.1, 0.06  # metres, and more for a longer box
_HEIGHT_NOISE = 0.4  # metres
_FIRST_SCATTER = np.array([0.15, 0.4]) ** 2  # of one box's height and heading
_LEAST_SCATTER = np.array([0.02, 0.02]) ** 2

# Assignment. Costs are twice a negative log likelihood.
_CANDIDATES = 6  # nearest objects that a track may be matched to
_GATE = 16.0  # squared Mahalanobis distance
_NEW_TRACK_COST = 16.0
_LABEL_COST = 5.0  # of a label that the track has never had
_YOUTH_COST = 5.0  # of a track seen once, so that of two on one object the older wins
_RESIZE_COST = 2.5  # for each unit of the log of the ratio of two sides
_SIDE_PADDING = 0.3  # metres added to both, as a thin side varies many times over
_COST_OFFSET = 100.0  # makes every cost positive, as the solver takes a zero for no edge

# Smoothing
_GROW, _SHRINK, _VOTE = 0.1, 0.4, 2.0  # time constants in seconds
_BASE_VOTE = 0.5  # an object's vote for its label is this plus its score
_OUTVOTED = 1.5  # times the votes of a track's label that another needs to replace it
_LEAST_SCATTER_GAIN = 0.1  # so that scatter is averaged over about ten scans
_SIDEWAYS = 1.25  # width over length at which a box's sides are swapped

_STATE = np.dtype(
    [
        ("id", "i8"),
        ("center", "f8", 3),
        ("velocity", "f8", 3),
        ("variance", "f8", 3),  # of position, of position with velocity, of velocity; x as y
        ("scatter", "f8", 2),  # mean square by which its boxes miss its height and its heading
        ("size", "f8", 3),
        ("yaw", "f8"),
        ("score", "f8"),
        ("label", "i8"),
        ("locked", "?"),
        ("hits", "i8"),
        ("unseen", "f8"),  # seconds
        ("misses", "i8"),
        ("detection", "i8"),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Track(SceneObject):
    """An object followed over time. `id` is the track's, and the box and label are smoothed.

    Attributes:
        velocity: (3,) metres a second, level.
        detection: The id of its object in the present scan; None while it coasts through a miss.
        variance: (3,) of the centre along any level axis, by the Kalman filter, and of its height
            and its yaw, by how its boxes scatter. In square metres and radians.
    """

    velocity: np.ndarray
    detection: int | None
    variance: np.ndarray


class Tracker:
    """Follows the objects of one sensor, at any rate from 2 to 30 Hz.

    Attributes:
        speeds: Typical metres a second of the classes that move by themselves.
    """

    def __init__(self, speeds: Mapping[str, float] = USUAL_SPEEDS) -> None:
        self.speeds = speeds
        self._next_id = 1
        self._labels: dict[str, int] = {}
        self.reset()

    def __len__(self) -> int:
        return len(self._tracks)

    def reset(self) -> None:
        """Forget every track. Their ids are not given out again."""
        self._tracks = np.zeros(0, _STATE)
        self._votes = np.zeros((0, len(self._labels)))
        self._stamp: int | None = None

    def update(self, objects: list[SceneObject], stamp: int, fixed: bool = True) -> list[Track]:
        """A track for each of `objects`, in their order, then the tracks that coast.

        Args:
            objects: One scan's objects, in a level frame that is continuous from scan to scan.
            stamp: Nanoseconds. When it goes back, every track is forgotten.
            fixed: False when the frame moves with the robot, so that even a pole may move in it.
        """
        if self._stamp is not None and not 0 <= stamp - self._stamp <= MAX_UNSEEN * 1e9:
            self.reset()
        # Some drivers stamp every cloud alike, and tracks must still grow old.
        elapsed = 0 if self._stamp is None else stamp - self._stamp
        step = elapsed / 1e9 or _ASSUMED_PERIOD
        self._stamp = stamp

        seen = self._as_tracks(objects)
        speeds = np.array(
            [self.speeds.get(n, _PUSHED) if fixed else _CARRIED for n in self._labels]
        )
        self._predict(step, np.minimum(speeds, _MOST_ACCELERATION)[self._tracks["label"]])
        rows, columns = self._match(seen)
        votes = np.eye(len(self._labels))[seen["label"]] * (_BASE_VOTE + seen["score"])[:, None]
        votes[columns] += self._votes[rows]
        seen["variance"][:, 2] = speeds[seen["label"]] ** 2
        if not fixed and len(rows):
            seen["velocity"] = np.median(self._tracks["velocity"][rows], axis=0)
        seen[columns] = _corrected(self._tracks[rows], seen[columns], votes[columns])
        self._assign_ids(seen)

        lost = self._tracks["unseen"] <= MAX_UNSEEN
        lost[rows] = False
        kept = np.flatnonzero(lost)[:MAX_LOST]  # the most recently seen come first
        self._tracks = np.concatenate([seen, self._tracks[kept]])
        self._votes = np.concatenate([votes, self._votes[kept]])
        return self._report()

    def _as_tracks(self, objects: list[SceneObject]) -> np.ndarray:
        seen = np.zeros(len(objects), _STATE)
        if objects:
            for name in ("center", "size", "yaw", "score", "locked"):
                seen[name] = [getattr(one, name) for one in objects]
            seen["detection"] = [one.id for one in objects]
            seen["label"] = [self._labels.setdefault(o.label, len(self._labels)) for o in objects]
        if new_labels := len(self._labels) - self._votes.shape[1]:
            self._votes = np.pad(self._votes, ((0, 0), (0, new_labels)))
        seen["hits"] = 1
        lengths = seen["size"][:, :2].max(axis=1)
        seen["variance"][:, 0] = (_CENTRE_NOISE + _CENTRE_NOISE_PER_METRE * lengths) ** 2
        seen["scatter"] = _FIRST_SCATTER
        return seen

    def _predict(self, step: float, acceleration: np.ndarray) -> None:
        tracks = self._tracks
        tracks["center"] += step * tracks["velocity"]
        motion = np.array([[1, 0, 0], [2 * step, 1, 0], [step**2, step, 1]])
        noise = np.outer(acceleration**2, [step**3 / 3, step**2 / 2, step])
        tracks["variance"] = tracks["variance"] @ motion + noise
        tracks["unseen"] += step
        tracks["misses"] += 1
        self._votes *= np.exp(-step / _VOTE)

    def _match(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of the tracks and rows of `seen` that are the same objects."""
        count, near = len(self._tracks), min(_CANDIDATES, len(seen))
        if not count or not near:
            return np.zeros(0, int), np.zeros(0, int)
        _, columns = cKDTree(seen["center"]).query(self._tracks["center"], near)
        rows, columns = np.repeat(np.arange(count), near), columns.ravel()
        cost = _cost(self._tracks.take(rows), seen.take(columns))
        votes = self._votes[rows]
        support = votes[np.arange(len(rows)), seen["label"][columns]] / votes.max(axis=1)
        cost += _LABEL_COST * (1 - support)

        # Each track has a column of its own for staying unmatched.
        costs = np.c_[cost.reshape(count, near), np.full(count, _NEW_TRACK_COST)] + _COST_OFFSET
        choices = np.c_[columns.reshape(count, near), len(seen) + np.arange(count)]
        allowed = costs <= _NEW_TRACK_COST + _COST_OFFSET
        starts = np.r_[0, allowed.sum(axis=1).cumsum()]
        graph = csr_matrix((costs[allowed], choices[allowed], starts), (count, len(seen) + count))
        rows, columns = min_weight_full_bipartite_matching(graph)
        return rows[columns < len(seen)], columns[columns < len(seen)]

    def _assign_ids(self, seen: np.ndarray) -> None:
        new = seen["id"] == 0
        # Ids are uint32 on the wire, where 0 means none.
        seen["id"][new] = (self._next_id - 1 + np.arange(new.sum())) % (2**32 - 1) + 1
        self._next_id += int(new.sum())

    def _report(self) -> list[Track]:
        tracks = self._tracks
        brief = (tracks["unseen"] <= COAST) | (tracks["misses"] == 1)
        tracks = tracks[(tracks["misses"] == 0) | (brief & (tracks["hits"] >= _CONFIRMING_HITS))]
        names = list(self._labels)
        numbers = tracks[["id", "label", "score", "yaw", "locked", "misses", "detection"]].tolist()
        variances = np.c_[tracks["variance"][:, 0], tracks["scatter"] + _LEAST_SCATTER]
        vectors = zip(tracks["center"], tracks["size"], tracks["velocity"], variances, strict=True)
        reported = []
        for row, (center, size, speed, variance) in zip(numbers, vectors, strict=True):
            id_, label, score, yaw, locked, missed, detection = row
            box = (id_, names[label], score, center, size, yaw, locked)
            reported.append(Track(*box, speed, None if missed else detection, variance))
        return reported


def with_track_ids(scene: Scene, tracks: list[Track]) -> Scene:
    """The scene with track ids as its instances, and the tracks seen in it as its objects."""
    seen = [track for track in tracks if track.detection is not None]
    ids = np.zeros(int(scene.instances.max(initial=0)) + 1, np.uint32)
    for track in seen:
        if (detection := track.detection or 0) < len(ids):
            ids[detection] = track.id
    return replace(scene, instances=ids.take(scene.instances), objects=list(seen))


def _compare(tracks: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How each seen box differs from its track's.

    Returns:
        Its (K,) turn, its (K, 3) size on the track's axes, and the (K, 3) shift of its centre that
        the change of size does not explain.
    """
    # A box is the same box after a quarter turn with length and width swapped.
    turn = seen["yaw"] - tracks["yaw"]
    quarters = np.rint(turn / (np.pi / 2))
    size = np.where(quarters[:, None] % 2 == 1, seen["size"][:, [1, 0, 2]], seen["size"])
    axis = np.exp(1j * tracks["yaw"])
    shift = seen["center"] - tracks["center"]
    along = (shift[:, 0] + 1j * shift[:, 1]) / axis
    shift[:, 0], shift[:, 1] = along.real, along.imag
    slack = np.abs(size - tracks["size"]) / 2
    shift -= np.clip(shift, -slack, slack)
    level = (shift[:, 0] + 1j * shift[:, 1]) * axis
    shift[:, 0], shift[:, 1] = level.real, level.imag
    return turn - quarters * (np.pi / 2), size, shift


def _cost(tracks: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(K,) twice the negative log likelihood that each pair is one object, but for its label."""
    _, size, motion = _compare(tracks, seen)
    spread = tracks["variance"][:, 0] + seen["variance"][:, 0]
    distance = (motion[:, 0] ** 2 + motion[:, 1] ** 2) / spread + (
        motion[:, 2] / _HEIGHT_NOISE
    ) ** 2
    ratios = (size + _SIDE_PADDING) / (tracks["size"] + _SIDE_PADDING)
    resized = np.abs(np.log(ratios)) @ np.full(3, _RESIZE_COST)
    youth = _YOUTH_COST / tracks["hits"]
    return np.where(distance < _GATE, distance + 2 * np.log(spread) + resized + youth, np.inf)


def _corrected(tracks: np.ndarray, seen: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The Kalman update, and the smoothing of box and label, of tracks by their objects."""
    turn, size, motion = _compare(tracks, seen)
    reshaping = seen["center"] - tracks["center"] - motion
    variance = tracks["variance"]
    # A box of another size is of another part of the object, and says less of where that is.
    noise = seen["variance"][:, 0] + ((size - tracks["size"])[:, :2] ** 2).sum(axis=1) / 4
    gain = variance[:, :2] / (variance[:, 0] + noise)[:, None]
    tracks["variance"] = variance - gain[:, [0, 0, 1]] * variance[:, [0, 1, 1]]
    tracks["velocity"][:, :2] += gain[:, 1:] * motion[:, :2]

    # More of an object coming into view is believed sooner than part of it going out.
    tracks["hits"] += 1
    lag = np.where(size.sum(axis=1) > tracks["size"].sum(axis=1), _GROW, _SHRINK)
    blend = np.maximum(1 - np.exp(-tracks["unseen"] / lag), 1 / tracks["hits"])
    errors = np.c_[seen["center"][:, 2] - tracks["center"][:, 2], turn] ** 2
    scatter_gain = np.maximum(1 / tracks["hits"], _LEAST_SCATTER_GAIN)
    tracks["scatter"] += scatter_gain[:, None] * (errors - tracks["scatter"])
    tracks["center"] += gain[:, :1] * motion + blend[:, None] * reshaping
    tracks["size"] += blend[:, None] * (size - tracks["size"])
    tracks["score"] += blend * (seen["score"] - tracks["score"])
    yaw = tracks["yaw"] + blend * turn
    sideways = tracks["size"][:, 1] > _SIDEWAYS * tracks["size"][:, 0]
    tracks["size"][sideways] = tracks["size"][sideways][:, [1, 0, 2]]
    tracks["yaw"] = (yaw + sideways * (np.pi / 2) + np.pi) % (2 * np.pi) - np.pi

    if len(tracks):
        own = votes[np.arange(len(tracks)), tracks["label"]]
        outvoted = votes.max(axis=1) > _OUTVOTED * own
        tracks["label"][outvoted] = votes.argmax(axis=1)[outvoted]
    tracks["locked"] |= seen["locked"]
    tracks["detection"] = seen["detection"]
    tracks["unseen"] = tracks["misses"] = 0
    return tracks
