"""Write model-labelled clouds and their recipe, which `rlpp train` could also run."""

import os
from collections.abc import Iterable, Mapping
from glob import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from ...atomic import replacing
from ...cloud import Cloud
from ...geometry.boxes import within
from ...io.files import write_cloud
from ...parsing.settings import ModelSettings
from .likeness import Examples, Likeness
from .things import Parse, Thing, View

TRAINING, RECIPE = "training", "recipe.yaml"  # a lesson's folder of clouds, and the file in it
_BOX = ("x", "y", "z", "l", "w", "h", "yaw")
_PASTED = 5.0  # examples in a cloud; other things are pasted too, so that pasting is no clue
_ON_GROUND = {"road", "sidewalk", "terrain", "floor"}


class Labeller:
    """A cloud keeps the first model's labels, but on the examples and on what might be one.

    The new class's label follows the old ones, and the one after it means "not known".
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._voxel_size, self._new = settings.voxel_size, len(settings.classes)

    def write(
        self, folder: Path, parses: Iterable[Parse], likeness: Mapping[Thing, Likeness]
    ) -> None:
        """A file for each parse, and the examples' boxes in `boxes.tsv`."""
        seen: dict[Parse, list[tuple[Thing, View]]] = {}
        for thing in sorted(likeness, key=lambda each: likeness[each] == Likeness.ALIKE):
            for view in thing.views if likeness[thing] != Likeness.UNLIKE else ():
                seen.setdefault(view.parse, []).append((thing, view))
        standing = [t for t in likeness if likeness[t] == Likeness.ALIKE and t.best.parse.fixed]
        boxes = []
        for number, parse in enumerate(parses):
            labels = np.minimum(parse.scene.labels, self._new + 1)
            instances, found = parse.scene.instances.astype(np.uint32), {}
            for thing, view in seen.get(parse, ()):
                labels[view.rows], instances[view.rows] = self._new + 1, 0
                if likeness[thing] == Likeness.ALIKE and not (
                    parse.fixed and thing.box is not None
                ):
                    found[thing] = view.rows, view.box
            # Where it stands, a thing is also labelled in the scans in which it got no box.
            for thing in standing if parse.fixed else ():
                if thing.box is not None:
                    found[thing] = self._rows_in(parse, thing.box), thing.box
            origin = _origin_of(parse)
            for id_, (rows, box) in enumerate(found.values(), int(instances.max(initial=0)) + 1):
                labels[rows], instances[rows] = self._new, id_
                boxes.append([f"{number:06d}", "new", *(box[:3] - origin), *box[3:]])
            fields = {"label": labels, "instance": instances}
            level = Cloud(
                parse.level - origin, parse.cloud.rgb, parse.cloud.intensity, fields=fields
            )
            write_cloud(folder / f"{number:06d}.pcd", level.take(parse.cloud.valid()))
        with replacing(folder / "boxes.tsv") as draft:
            pd.DataFrame(boxes, columns=["frame", "class", *_BOX]).to_csv(
                draft, sep="\t", index=False
            )

    def _rows_in(self, parse: Parse, box: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(within(parse.level, box, self._voxel_size / 2))
        off_ground = parse.scene.height[rows] > 0.6 * self._voxel_size
        return rows[off_ground | (parse.scene.instances[rows] > 0)]


def _origin_of(parse: Parse) -> np.ndarray:
    """(3,) the sensor, which training takes for the origin; for a survey, a point near it."""
    if parse.fixed:
        return parse.cloud.level_pose[:3, 3]
    return np.asarray(np.median(parse.level[parse.cloud.valid()], 0).round(-3))


def recipe_for(
    first: ModelSettings,
    start: str,
    name: str,
    speed: float | None,
    examples: Examples,
    weights: Mapping[str, float],
) -> dict[str, Any]:
    """For the folders that `Labeller` wrote, each with its weight."""
    taken_for = examples.taken_for
    model = first.model_dump(mode="json", include={"background", "voxel_size", "ground_cell"})
    model["objects"] = [*first.objects, name]
    if taken_for in first.vote_cells:
        model["vote_cells"] = {name: first.vote_cells[taken_for]}
    if speed:
        model["speeds"] = {name: speed}
    table = dict(enumerate([*first.classes, name, None]))
    sources = {
        folder: {
            "train": [f"{folder}/*.pcd"],
            "labels": {"label": dict(table)},
            "boxes": {"new": name},
            "model_labelled": True,
            "weight": weight,
        }
        for folder, weight in weights.items()
    }
    ground = sorted(_ON_GROUND & set(first.background)) or list(first.background[:1])
    paste = {name: _PASTED, taken_for: _PASTED / 3}
    return {
        "start": start,
        "model": model,
        "sources": sources,
        "resembles": {name: taken_for},
        "rehearsal": 0,  # `simulated` is that, less the things that might be of the new class
        "frozen_encoder": True,
        "augmentation": {
            "paste": paste,
            "paste_on": ground,
            "stretch": examples.stretch,
            "hide": 0.3,
            "fullest": 0.5,  # a scrap of an example is like a scrap of anything
            "mix": 0.0,
            "scale": 0.08,
        },
        "shares": {"cnn": 1, "localizer": 0, "rnn": 0},
        "batch_voxels": 12000,
        "learning_rate": 0.003,
        "weight_decay": 0,
    }


def with_earlier_lesson(recipe: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A recipe for `folder`, with the clouds of the lesson that made its first model, if one did.

    The simulator does not know a taught class, so only those clouds can rehearse it.
    """
    files = Path(recipe["start"]).parent.glob(f"{TRAINING}*/{RECIPE}")
    for file in sorted(files, key=lambda each: -each.stat().st_mtime):
        earlier = yaml.safe_load(file.read_bytes())
        if earlier["model"]["objects"] != recipe["model"]["objects"][:-1]:
            continue
        taught = earlier["model"]["objects"][-1]
        way = os.path.relpath(file.parent.resolve(), folder.resolve())
        sources = {
            f"{taught}: {name}": source | {"train": [f"{escape(way)}/{p}" for p in source["train"]]}
            for name, source in earlier["sources"].items()
            if name != "simulated"
        }
        change = recipe["augmentation"]
        paste = dict.fromkeys(earlier["augmentation"]["paste"], _PASTED / 2) | change["paste"]
        return recipe | {
            "sources": recipe["sources"] | sources,
            "augmentation": change | {"paste": paste},
        }
    return recipe
