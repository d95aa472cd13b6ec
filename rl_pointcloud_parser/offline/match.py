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
from ..geometry.transforms import moved
from ..io.objects import objects_path, read_objects
from ..models.choice import choose_model, model_with
from ..models.files import shipped_models
from ..parsing.parser import Parser
from ..pipeline.descriptor import descriptor_for, descriptor_of_labels
from ..preprocessing.axes import Axes
from ..stored import saved_header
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
        examples, place = Gallery(self.descriptor, 1), opened.place
        examples.add(self.descriptor.embed([like]), like.xyz, rgb=like.rgb)
        (scores,) = Namer(examples, self.descriptor).scores(place.objects.clouds(), place.vectors).T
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
        examples = self._to_change(file) if file.exists() else Gallery(descriptor)
        if len(examples) == examples.capacity:
            raise InputError(f"{file} is full, with {len(examples):,} examples: remove some")
        examples.add(descriptor.embed([example]), example.xyz, name, rgb=example.rgb)
        examples.save(file)

    def remove(self, folder: Path, name: str) -> None:
        """Drop every example of `name`."""
        examples = self._to_change(folder / EXAMPLES_FILE)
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

    def _to_change(self, file: Path) -> Gallery:
        """A gallery that will be saved again. Only `rebuild` hands one to another model."""
        made_by, ours = saved_header(file).get("fingerprint"), self.descriptor
        if made_by not in (None, ours.fingerprint) and maker_of(file) != ours.name:
            raise InputError(
                f"{file} was made by {maker_of(file) or 'another descriptor'}: give that as "
                "`descriptor`, or hand the gallery to this one with `rebuild`"
            )
        return Gallery.load(file, ours)

    def _open(self, path: Path) -> _Opened:
        cloud, scene, _ = read_saved(path, hints=self._axes.hints)
        if scene is None or not {"label", "instance"} <= set(cloud.fields):
            cloud = self._axes.levelled(cloud)
            self._model = self._model or choose_model(cloud)
            scene = self._parser.parse(cloud)
        self._model = self._model or descriptor_of_labels(
            _labeller(path), model_with(scene.classes)
        )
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
        cloud = self._axes.stood_up(read_saved(path, hints=self._axes.hints)[0])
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
        return Cloud(xyz, cloud.rgb)


def _object(opened: _Opened, path: Path, id_: int | None) -> Cloud:
    ids = opened.place.objects.ids.tolist()
    if id_ not in ids:
        raise InputError(f"{path} has no object {id_}: `rlpp match {path}` lists its objects")
    return opened.place.objects.clouds()[ids.index(id_)]


def _labeller(path: Path) -> str:
    """The model that gave a result or a map its labels, as far as the files beside it say."""
    if path.is_dir():
        return maker_of(path / GALLERY_FILE) or ""
    listed = objects_path(path).is_file()
    return str(read_objects(objects_path(path)).made_with.get("model", "")) if listed else ""


def _gallery_files(folder: Path) -> list[Path]:
    files = [folder / name for name in (EXAMPLES_FILE, GALLERY_FILE) if (folder / name).exists()]
    if not files:
        raise InputError(f"there is no gallery in {folder}: start one with `add`")
    return files
