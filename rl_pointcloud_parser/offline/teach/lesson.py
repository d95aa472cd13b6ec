"""What `rlpp teach` does: show the objects, gather the named ones, and fine-tune."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from ...atomic import replacing
from ...config import ParserConfig
from ...descriptor.descriptor import Descriptor
from ...errors import InputError
from ...geometry.boxes import lengthwise
from ...geometry.voxels import voxel_keys
from ...guard import unused_name
from ...models.files import shipped_models
from ...pipeline.descriptor import descriptor_for
from ...training.loop import Budget, check_muon
from ...training.parser.commands import train
from ...training.recipe import Recipe, read_recipe
from ...training.rehearsal import cloud_count, simulated_for
from ..methods import load_fast
from ..recording import Selection
from .clouds import RECIPE, TRAINING, Labeller, recipe_for, with_earlier_lesson
from .likeness import Examples, Likeness
from .pictures import save_objects, save_views
from .sources import Watch, example_in, parses_of, recoloured
from .things import FEWEST_POINTS, Parse, Thing, View, gather_things, views_in

OBJECTS_PICTURE, VIEWS_PICTURE = "objects.png", "views.png"
_MOST_SHOWN = 240  # things in the first picture
_FEWEST_VOXELS = 8  # that an example's best view fills
_WALKING = 1.2  # metres a second, for a moving class whose examples stood still
_WEIGHTS = {"recorded": 1.0, "simulated": 1.5}  # the examples' files are only pasted


@dataclass(frozen=True)
class NewClass:
    """What the user asks for.

    Attributes:
        ids: Of examples in the recording.
        files: Of one example each: a cloud or a mesh.
        without: Ids that were gathered as look-alikes, but are none.
    """

    name: str
    ids: Sequence[int] = ()
    files: Sequence[Path] = ()
    without: Sequence[int] = ()
    moves: bool = False


class Lesson:
    """Works in one folder, on one model, which `config` names."""

    def __init__(self, folder: Path, config: ParserConfig, selection: Selection) -> None:
        own = (OBJECTS_PICTURE, VIEWS_PICTURE)
        if (
            folder.exists()
            and any(folder.iterdir())
            and not any((folder / n).exists() for n in own)
        ):
            raise InputError(f"{folder} holds other files: give a new or empty folder")
        self.folder, self._config, self._selection = folder, config, selection
        self._parser = load_fast(config.model, config.device)
        shipped = config.model in shipped_models("parser")
        self._start = config.model if shipped else str(Path(config.model).expanduser().resolve())
        self._descriptor = Descriptor.load(descriptor_for(config.model), config.device)
        self._parses: list[Parse] = []
        self._given: list[Thing] = []  # the examples that came in files
        self._examples: Examples  # once they are gathered

    def show_objects(self, source: Path, watch: Watch) -> int:
        """Draw the recording's objects with their ids, largest first, and say how many."""
        things = [
            thing for thing in self._things(source, (), watch) if self._is_large_enough(thing)
        ]
        if not things:
            raise InputError(f"{self._config.model} finds no object in {source} to learn from")
        things = sorted(things, key=lambda thing: -sum(len(view.rows) for view in thing.views))
        save_objects(self.folder / OBJECTS_PICTURE, things[:_MOST_SHOWN], self._parses)
        return min(len(things), _MOST_SHOWN)

    def gather(self, new: NewClass, source: Path | None, watch: Watch) -> dict[Thing, Likeness]:
        """Find every view of the examples and their look-alikes, and draw them to be checked."""
        self._check(new)
        self._given = [
            example_in(path, self._selection.axes, self._parser, self._descriptor)
            for path in new.files
        ]
        things = self._things(source, new.ids, watch) if source else []
        known = {thing.id: thing for thing in things}
        if absent := [id_ for id_ in (*new.ids, *new.without) if id_ not in known]:
            raise InputError(
                f"{source} has no object {', '.join(map(str, absent))}: take the ids from "
                f"{OBJECTS_PICTURE}, drawn with the same model and options"
            )
        named = [*self._given, *(known[id_] for id_ in new.ids)]
        for what, thing in zip([*new.files, *(f"object {i}" for i in new.ids)], named, strict=True):
            if not self._is_large_enough(thing):
                raise InputError(
                    f"{what} is too small to learn from: it has {len(thing.best.rows)} points at "
                    f"best, and needs {FEWEST_POINTS} that fill {_FEWEST_VOXELS} of this model's "
                    f"voxels of {self._parser.voxel_size:g} m"
                )
        self._examples = Examples(named, self._descriptor.thresholds.alike)
        found = {thing: self._likeness(thing) for thing in things}
        found |= {known[id_]: Likeness.UNLIKE for id_ in new.without}
        found |= dict.fromkeys(named, Likeness.ALIKE)
        alike = [thing for thing in things if found[thing] == Likeness.ALIKE and thing not in named]
        save_views(self.folder / VIEWS_PICTURE, new.name, named, alike)
        return found

    def fine_tune(self, new: NewClass, found: dict[Thing, Likeness], budget: Budget) -> Path:
        """Write the model-labelled clouds and their recipe, and train. Gives the model's file."""
        settings, simulated, doubts = self._parser.settings, [], {}
        for seed in range(cloud_count(budget)):
            cloud, classes, boxes = simulated_for(settings.voxel_size, seed)
            simulated.append(parse := Parse(cloud, self._parser.parse(cloud)))
            for id_, box in boxes.items():
                rows = np.flatnonzero(cloud.fields["instance"] == id_)
                label = classes[cloud.fields["label"][rows[0]]]
                if self._examples.may_be(label, lengthwise(box[None])[0, 3:6]):
                    view = View(parse, id_, label, rows, box, np.empty(0))
                    doubts[Thing(id_, [view])] = Likeness.DOUBTFUL
        groups, likeness = {"recorded": self._parses, "simulated": simulated}, found | doubts
        for name, coloured in (("coloured", True), ("colourless", False)):
            copies = [recoloured(thing, coloured) for thing in self._given]
            groups[name] = [view.parse for thing in copies for view in thing.views]
            likeness |= dict.fromkeys(copies, Likeness.ALIKE)
        folder = unused_name(self.folder / TRAINING)
        weights = {name: _WEIGHTS.get(name, 0.0) for name in groups if groups[name]}
        for name in weights:
            Labeller(settings).write(folder / name, groups[name], likeness)
        speed = self._speed(found) if new.moves else None
        recipe = recipe_for(settings, self._start, new.name, speed, self._examples, weights)
        if self._start not in shipped_models("parser"):
            recipe = with_earlier_lesson(recipe, folder)
        with replacing(folder / RECIPE) as draft:
            draft.write_text(yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True), "utf-8")
        with TemporaryDirectory(dir=folder) as run:
            plan = read_recipe(folder / RECIPE, Recipe)
            model = train(plan, folder, Path(run), budget, self._config.device)
            return model.replace(self.folder / model.name)

    def _check(self, new: NewClass) -> None:
        check_muon()
        if (
            not new.name.isprintable()
            or new.name != new.name.strip()
            or new.name in ("", "unlabelled")
        ):
            raise InputError(f"{new.name!r} cannot be a class's name: give printable text")
        if new.name.casefold() in map(str.casefold, self._parser.classes):
            raise InputError(
                f"{self._config.model} has a class {new.name} already: give another `name`"
            )
        if both := set(new.ids) & set(new.without):
            raise InputError(f"object {min(both)} is in both `ids` and `without`")
        if (model := self.folder / "model.safetensors").exists():
            raise InputError(f"{model} exists, and is never written over: name another folder")

    def _things(self, source: Path, ids: Sequence[int], watch: Watch) -> list[Thing]:
        self._parses = parses_of(source, self._selection, self._config, ids, watch)
        views = [view for parse in self._parses for view in views_in(parse, self._descriptor)]
        return gather_things(views, ids, self._parser.voxel_size)

    def _likeness(self, thing: Thing) -> Likeness:
        likeness = self._examples.likeness(thing)
        unsure = likeness == Likeness.ALIKE and not self._is_large_enough(thing)
        return Likeness.DOUBTFUL if unsure else likeness

    def _is_large_enough(self, thing: Thing) -> bool:
        xyz = thing.best.xyz
        voxels = np.unique(voxel_keys((xyz - xyz.min(0)) / self._parser.voxel_size))
        return len(thing.best.rows) >= FEWEST_POINTS and len(voxels) >= _FEWEST_VOXELS

    def _speed(self, found: dict[Thing, Likeness]) -> float:
        """Metres a second: about the fastest that the examples' tracks went."""
        speeds = [
            float(np.linalg.norm(getattr(each, "velocity", 0.0)))
            for thing in found
            if found[thing] == Likeness.ALIKE
            for view in thing.views
            for each in view.parse.scene.objects
            if each.id == view.id and view.parse.fixed
        ]
        return round(max(float(np.quantile(speeds or [0.0], 0.8)), _WALKING), 1)
