"""Gather the views of each thing in a recording, by its track and by its place."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...cloud import Cloud
from ...descriptor.descriptor import Descriptor
from ...descriptor.objects import cut_objects
from ...geometry.transforms import moved
from ...geometry.voxels import voxel_keys
from ...parsing.boxes import fit_boxes
from ...scene import Scene

FEWEST_POINTS = 15  # of a view that can be learned from
_CELL = 2.0  # voxels; views of one place share cells of this size
_SHARED = 0.6  # of a view's points that lie where a thing is, if it is a view of that thing
_STRAY = 0.2  # a cell that is in fewer than this share of the fullest cell's views is a stray
_LOWEST = 3.0  # voxels; what ends this near the ground stands on it


@dataclass(frozen=True, eq=False)
class Parse:
    """A cloud and its scene. With `fixed`, its level frame is that of the recording's others."""

    cloud: Cloud
    scene: Scene
    fixed: bool = False

    @cached_property
    def level(self) -> np.ndarray:
        """(N, 3) float64 points in the level frame."""
        return moved(self.cloud.xyz.astype(np.float64), self.cloud.level_pose)


@dataclass(frozen=True, eq=False)
class View:
    """One object in one cloud: its id there, its rows, and its (64,) embedding."""

    parse: Parse
    id: int
    label: str
    rows: np.ndarray
    box: np.ndarray
    vector: np.ndarray

    @property
    def xyz(self) -> np.ndarray:
        return self.parse.level[self.rows]


@dataclass(eq=False)
class Thing:
    """The views of one object.

    Attributes:
        box: (7,) about all that was seen of it, if it stands still.
    """

    id: int
    views: list[View]
    box: np.ndarray | None = None

    @property
    def best(self) -> View:
        """The view with the most points."""
        return max(self.views, key=lambda view: len(view.rows))

    @property
    def size(self) -> np.ndarray:
        """(3,) length, width and height."""
        if self.box is not None:
            return self.box[3:6]
        return np.average([view.box[3:6] for view in self.views], 0, self._weights)

    @property
    def vector(self) -> np.ndarray:
        """(64,) its mean embedding."""
        total = self._weights @ np.array([view.vector for view in self.views])
        return np.asarray(total / np.linalg.norm(total))

    @property
    def labels(self) -> Counter[str]:
        """How many of its points each class was given to."""
        counts: Counter[str] = Counter()
        for view in self.views:
            counts[view.label] += len(view.rows)
        return counts

    @property
    def _weights(self) -> np.ndarray:
        return np.sqrt([len(view.rows) for view in self.views])


def views_in(parse: Parse, descriptor: Descriptor) -> list[View]:
    """One for each of a scene's objects, however few its points."""
    scene, boxes = parse.scene, {each.id: each.box for each in parse.scene.objects}
    objects = cut_objects(
        parse.level, scene.labels, scene.instances, scene.classes, rgb=parse.cloud.rgb
    )
    rows = np.flatnonzero(scene.instances)
    found = zip(
        objects.ids.tolist(), objects.names, descriptor.embed(objects.clouds()), strict=True
    )
    return [
        View(parse, id_, label, rows[scene.instances[rows] == id_], boxes[id_], vector)
        for id_, label, vector in found
    ]


def gather_things(views: Iterable[View], first: Sequence[int], voxel_size: float) -> list[Thing]:
    """A thing for each track, which takes in the views of other tracks where it stands.

    A track ends when its object is hidden for long, or is taken for something else.

    Args:
        first: The ids of the tracks that choose first. Then the larger do.
    """
    tracks: dict[int, list[View]] = defaultdict(list)
    for view in views:
        tracks[view.id].append(view)
    free = [view for own in tracks.values() for view in own if view.parse.fixed]
    cells = {view: voxel_keys(view.xyz / (_CELL * voxel_size)) for view in free}
    centres = np.array([view.box[:2] for view in free]).reshape(-1, 2)
    taken: set[View] = {view for id_ in first for view in tracks[id_]}
    things = []
    by_size = sorted(tracks, key=lambda id_: -sum(len(view.rows) for view in tracks[id_]))
    for id_ in dict.fromkeys([*first, *by_size]):
        if not (own := [view for view in tracks[id_] if id_ in first or view not in taken]):
            continue
        taken.update(own)
        things.append(thing := Thing(id_, own))
        if not _stands_still(thing):
            continue
        near = np.linalg.norm(centres - thing.best.box[:2], axis=1) < thing.best.box[3]
        for _ in range(3):  # a view from further round shows the place for the next one
            place = _place([cells[view] for view in thing.views])
            for view in (free[row] for row in np.flatnonzero(near)):
                if view not in taken and np.isin(cells[view], place).mean() > _SHARED:
                    thing.views.append(view)
                    taken.add(view)
        place = _place([cells[view] for view in thing.views])
        own_points = [view.xyz[np.isin(cells[view], place)] for view in thing.views]
        thing.box = _whole_box(np.concatenate(own_points), thing, voxel_size)
    return things


def _stands_still(thing: Thing) -> bool:
    centres = np.array([view.box[:2] for view in thing.views])
    wander = np.quantile(np.linalg.norm(centres - np.median(centres, 0), axis=1), 0.8)
    return all(view.parse.fixed for view in thing.views) and bool(wander < thing.size[0] / 2)


def _place(cells: list[np.ndarray]) -> np.ndarray:
    """The keys of a thing's cells, without those that a few views took in by mistake."""
    keys, counts = np.unique(
        np.concatenate([np.unique(each) for each in cells]), return_counts=True
    )
    return keys[counts >= _STRAY * counts.max()]


def _whole_box(xyz: np.ndarray, thing: Thing, voxel_size: float) -> np.ndarray:
    middle = xyz.mean(0)
    box = fit_boxes(xyz - middle, np.zeros(len(xyz)), 1, voxel_size)[0]
    box[:3] += middle
    best = thing.best
    ground = np.median(best.xyz[:, 2] - best.parse.scene.height[best.rows])
    if 0 < (gap := box[2] - box[5] / 2 - ground) < _LOWEST * voxel_size:
        box[2], box[5] = box[2] - gap / 2, box[5] + gap
    return box
