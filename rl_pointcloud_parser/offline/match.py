"""Match the objects of files and maps. Each question's answer is a report that JSON can hold."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..cloud import INVALID, Cloud
from ..descriptor.alignment import Place, align
from ..descriptor.changes import compare
from ..descriptor.descriptor import Descriptor
from ..descriptor.gallery import EXAMPLES_FILE, GALLERY_FILE, Gallery, maker_of
from ..descriptor.naming import Namer
from ..descriptor.objects import cut_objects
from ..errors import InputError
from ..geometry.transforms import moved, upright
from ..models.choice import choose_model, model_with
from ..models.files import shipped_models
from ..parsing.parser import Parser
from ..pipeline.descriptor import descriptor_for
from ..preprocessing.axes import Axes
from ..preprocessing.up import lone_object_up
from ..viewing.saved import read_saved

Report = dict[str, Any]

_FEWEST_POINTS = 10
_WIDEST_EXAMPLE = 30.0  # metres; anything wider is a whole scan, given by mistake


@dataclass(frozen=True, eq=False)
class _Opened:
    place: Place
    pose: np.ndarray  # from the file's frame to the place's level one

    def row(self, row: int) -> Report:
        objects = self.place.objects
        center = moved(objects.centers[row], np.linalg.inv(self.pose))
        return {
            "id": int(objects.ids[row]),
            "label": objects.names[row],
            "center": center.round(3).tolist(),
            "points": len(objects.points[row]),
        }


class Matcher:
    """Reads scans, results of `rlpp parse` and maps. A cloud with no labels is parsed first."""

    def __init__(
        self,
        model: str | None,
        descriptor: str | None,
        device: str,
        axes: Axes,
        gallery: Path | None = None,
    ) -> None:
        """With no `model`, the weights that made the `gallery` decide, or else the first cloud."""
        if model is None and gallery is not None:
            maker = maker_of(gallery / EXAMPLES_FILE) or maker_of(gallery / GALLERY_FILE)
            model = maker if maker in shipped_models("parser") else None
            descriptor = descriptor or maker
        self._model, self._descriptor, self._device, self._axes = model, descriptor, device, axes

    @cached_property
    def descriptor(self) -> Descriptor:
        """The one that was named, or that suits the model."""
        self._model = self._model or "street"
        return Descriptor.load(self._descriptor or descriptor_for(self._model), self._device)

    @cached_property
    def _parser(self) -> Parser:
        return Parser.load(self._model or "street", self._device)

    def pair(self, first: Path, second: Path) -> Report:
        """How the second cloud lies on the first, and what changed from the first to it."""
        a, b = self._open(first), self._open(second)
        found = align(a.place, b.place, self.descriptor.thresholds.alike)
        report: Report = {"match": found.transform is not None, "overlap": round(found.overlap, 3)}
        if found.transform is None:
            return report | {"why": found.why}
        changes = compare(a.place, b.place, found.transform, self.descriptor.thresholds)

        def both(i: int, j: int) -> Report:
            score = float(a.place.vectors[i] @ b.place.vectors[j])
            return {"first": a.row(i), "second": b.row(j), "score": round(score, 3)}

        return report | {
            "transform": np.linalg.solve(a.pose, found.transform @ b.pose).tolist(),
            "paired": [both(*pair) for pair in changes.paired],
            "moved": [both(*pair) for pair in changes.moved],
            "vanished": [a.row(i) for i in changes.vanished],
            "appeared": [b.row(j) for j in changes.appeared],
        }

    def search(
        self, path: Path, example: Path | None, id_: int | None, least: float | None
    ) -> Report:
        """The objects that are like an example, best first. With none, `id_` is in `path`."""
        opened = self._open(path)
        like = self._example(example, id_) if example else _object(opened, path, id_)
        scores = opened.place.vectors @ self.descriptor.embed([like])[0]
        least = self.descriptor.thresholds.alike if least is None else least
        rows = [row for row in np.argsort(-scores) if scores[row] >= least]
        return {"objects": [opened.row(r) | {"score": round(float(scores[r]), 3)} for r in rows]}

    def recognise(self, path: Path, folder: Path | None, least: float | None) -> Report:
        """A cloud's objects and, given a gallery, the example that each is like or None."""
        opened = self._open(path)
        rows = [opened.row(row) for row in range(len(opened.place.objects))]
        if folder is not None:
            examples = Gallery.load(folder / EXAMPLES_FILE, self.descriptor)
            objects, namer = opened.place.objects.clouds(), Namer(examples, self.descriptor)
            names, scores = namer(objects, opened.place.vectors, least)
            for row, name, score in zip(rows, names, scores.tolist(), strict=True):
                row |= {"name": name or None, "score": round(score, 3)}
        return {"objects": rows}

    def add(self, folder: Path, name: str, path: Path, id_: int | None) -> None:
        """Keep a file's points, or its object `id_`, as an example of `name`."""
        if not (name := name.strip()) or not name.isprintable() or name == "unknown":
            raise InputError(f"{name!r} cannot be a name: give printable text other than 'unknown'")
        example, file = self._example(path, id_), folder / EXAMPLES_FILE
        if self._model is None and self._descriptor is None:
            raise InputError(
                "one object does not show where it will be met: "
                "give `model` street, indoor or tabletop"
            )
        descriptor = self.descriptor
        examples = Gallery.load(file, descriptor) if file.exists() else Gallery(descriptor)
        if len(examples) == examples.capacity:
            raise InputError(f"{file} is full, with {len(examples):,} examples: remove some")
        examples.add(descriptor.embed([example]), example.xyz, name, rgb=example.rgb)
        examples.save(file)

    def remove(self, folder: Path, name: str) -> None:
        """Drop every example of `name`."""
        examples = Gallery.load(folder / EXAMPLES_FILE, self.descriptor)
        rows = [row for row in range(len(examples)) if examples.name(row) == name.strip()]
        if not rows:
            raise InputError(f"{folder} has no example named {name!r}")
        examples.remove(np.array(rows))
        examples.save(folder / EXAMPLES_FILE)

    def rebuild(self, folder: Path) -> None:
        """Save a folder's examples and remembered objects with this descriptor's vectors."""
        files = _gallery_files(folder)
        galleries = [Gallery.load(file, self.descriptor) for file in files]
        for file, gallery in zip(files, galleries, strict=True):
            gallery.save(file)

    def contents(self, folder: Path) -> Report:
        """How many examples of each name a folder has, and how many objects of each class."""
        report: Report = {"examples": {}, "remembered": {}}
        for file in _gallery_files(folder):
            gallery = Gallery.load(file, self.descriptor)
            counts = report["examples" if file.name == EXAMPLES_FILE else "remembered"]
            for name in map(gallery.name, range(len(gallery))):
                counts[name] = counts.get(name, 0) + 1
        return report

    def _open(self, path: Path) -> _Opened:
        cloud, scene, _ = read_saved(path, hints=self._axes.hints)
        if scene is None or not {"label", "instance"} <= set(cloud.fields):
            cloud = self._axes.levelled(cloud)
            self._model = self._model or choose_model(cloud)
            scene = self._parser.parse(cloud)
        self._model = self._model or model_with(scene.classes)
        valid, pose = cloud.valid(), cloud.level_pose
        if not valid.any():
            raise InputError(f"{path} has no valid point")
        xyz, labels = moved(cloud.xyz[valid], pose), scene.labels[valid]
        instances = scene.instances[valid] * (labels != INVALID)
        rgb = None if cloud.rgb is None else cloud.rgb[valid]
        objects = cut_objects(xyz, labels, instances, scene.classes, _FEWEST_POINTS, rgb=rgb)
        return _Opened(Place(xyz, objects, self.descriptor.embed(objects.clouds())), pose)

    def _example(self, path: Path, id_: int | None) -> Cloud:
        if id_ is not None:
            return _object(self._open(path), path, id_)
        cloud = self._axes.levelled(read_saved(path, hints=self._axes.hints)[0])
        cloud = cloud.take(cloud.valid())
        xyz = moved(cloud.xyz, cloud.level_pose)
        if len(xyz) < _FEWEST_POINTS:
            raise InputError(
                f"{path} has {len(xyz)} valid points; an example needs {_FEWEST_POINTS}"
            )
        if (width := np.ptp(xyz, axis=0).max()) > _WIDEST_EXAMPLE:
            raise InputError(
                f"{path} is {width:.0f} m across, too much for one object: pick one of its "
                "objects with `id`, or give `scale` if it is not in metres"
            )
        if self._axes.up == "-y":  # a camera's, and no floor shows how far it looked down
            xyz = cloud.xyz @ upright(lone_object_up(cloud.xyz).direction).T
        # Pure blue or white throughout is a viewer's colour, and no camera's.
        is_paint = cloud.rgb is not None and np.isin(cloud.rgb, (0, 255)).all()
        return Cloud(xyz, None if is_paint else cloud.rgb)


def _object(opened: _Opened, path: Path, id_: int | None) -> Cloud:
    ids = opened.place.objects.ids.tolist()
    if id_ not in ids:
        raise InputError(f"{path} has no object {id_}: `rlpp match {path}` lists its objects")
    return opened.place.objects.clouds()[ids.index(id_)]


def _gallery_files(folder: Path) -> list[Path]:
    files = [folder / name for name in (EXAMPLES_FILE, GALLERY_FILE) if (folder / name).exists()]
    if not files:
        raise InputError(f"there is no gallery in {folder}: start one with `add`")
    return files
