"""Recipes: YAML files that say what to train, on which labelled clouds, and for how long."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from .. import models
from ..cloud import Cloud
from ..errors import InputError
from ..io.datasets import read_labelled
from ..io.hints import Hints
from ..parsing.settings import ModelSettings
from ..parsing.version1 import rename_keys
from ..preprocessing.axes import Axes

Meaning = str | tuple[str, ...] | None  # a class, any one of several classes, or "unlabelled"
RecipeT = TypeVar("RecipeT", bound=BaseModel)


class Section(BaseModel):
    """A part of a recipe. A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Rescans(Section):
    """`count` scans of a source's places by the simulator's sensors, 0.3 to 2 m above the ground.

    Attributes:
        ground: The classes that a robot stands on.
        neighbours: For a drive with a `poses.tsv`, so many scans are joined to each one first.
    """

    count: PositiveInt
    ground: tuple[str, ...] = Field(min_length=1)
    weight: PositiveFloat = 1.0
    neighbours: int = Field(default=0, ge=0)


class Source(Section):
    """Labelled clouds from one sensor or survey.

    Attributes:
        train, validation, test: Glob patterns under the data folder. Validation files are left
            out of training even where a `train` pattern matches them.
        labels: For each field of the files, what its ids or names mean. The first field's table
            lists every id that occurs; later tables override it for the ids that they list.
        boxes: The class of each name in the `boxes.tsv` beside the files. The true boxes of other
            classes are fitted to their objects' points.
        partly_seen: Classes whose objects the files show too little of for that. Their boxes are
            learned from the other sources.
        labels_only: Whether its objects cannot be told apart, so that it teaches labels alone.
        model_labelled: Whether the first model gave its labels, but for those of new classes.
            Fine-tuning then holds the old classes to that model's own answers.
        up, scale: The files' axis that points up, or `auto` for each one's points to decide; and
            the metres in their unit.
        columns, crs: For files that do not state them, as `read_cloud` takes them.
        weight: How often training draws from this source. With 0, it only gives objects to paste.
        spinning: Whether clouds are single sweeps about the origin, whose beams can be thinned.
        longest: Metres. An object of one of these classes that is longer may be several, so
            training takes it for none.
    """

    train: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    labels: dict[str, dict[int | str, Meaning]] = Field(min_length=1)
    boxes: dict[str, str | None] = {}
    partly_seen: tuple[str, ...] = ()
    labels_only: bool = False
    model_labelled: bool = False
    up: Literal["x", "y", "z", "-x", "-y", "-z", "auto"] = "z"
    scale: PositiveFloat = 1.0
    columns: str | None = None
    crs: str | None = None
    weight: float = Field(default=1.0, ge=0)
    spinning: bool = False
    longest: dict[str, PositiveFloat] = {}
    rescans: Rescans | None = None

    def files(self, data: Path, split: str) -> list[Path]:
        """The files of "train", "validation" or "test"."""
        found: set[Path] = set()
        for pattern in getattr(self, split):
            if Path(pattern).is_absolute():
                raise InputError(f"{pattern} must be relative to the data folder")
            if not (matches := set(data.glob(pattern))):
                raise InputError(f"no file matches {pattern} under {data}: is `data` right?")
            found |= matches
        return sorted(found - set(self.files(data, "validation") if split == "train" else ()))

    def read(self, path: Path, spacing: float) -> Cloud:
        """One of its files, in metres and levelled. A mesh's points are `spacing` apart."""
        axes = Axes(self.up, self.scale)
        cloud = read_labelled(path, spacing / self.scale, Hints.of(self.columns, self.crs))
        if cloud.withheld is not None and (table := self.labels.get("classification")):
            # The table says what the codes mean, even those that LAS keeps for noise.
            named = np.isin(cloud.fields.get("classification", -1), [i for i in table if table[i]])
            cloud.withheld &= ~named | (cloud.fields.get("withheld", 0) == 1)
        cloud = axes.in_metres(cloud)
        return replace(cloud, pose=axes.levelling(cloud))

    def read_labels(
        self, cloud: Cloud, label_sets: list[tuple[str, ...]], path: Path
    ) -> np.ndarray:
        """(N,) index of each point's meaning in `label_sets`; -1 where it is unlabelled."""
        targets = np.full(len(cloud), -1)
        for number, (field, table) in enumerate(self.labels.items()):
            if field not in cloud.fields:
                raise InputError(f"{path} has no field {field!r}, only {sorted(cloud.fields)}")
            values = cloud.fields[field]
            ids, inverse = np.unique(
                values.astype(str) if values.dtype == object else values, return_inverse=True
            )
            if number == 0 and (missing := [i for i in ids.tolist() if i not in table]):
                raise InputError(
                    f"{path} has {field} {missing}, which the recipe's table lacks: "
                    "give each a class, or null for unlabelled"
                )
            for position, label in enumerate(ids.tolist()):
                if label in table:
                    names = as_classes(table[label])
                    targets[inverse == position] = label_sets.index(names) if names else -1
        return targets


class Simulated(Section):
    """`count` clouds of a simulated place.

    Attributes:
        validation: So many more, of other worlds, to validate on.
        meshes: Folders under the data folder, of meshes that the worlds are furnished with too.
        margins: Metres added to each side of these classes' boxes, as people draw them loosely.
    """

    place: Literal["street", "yard", "room", "hall", "warehouse", "tabletop"]
    count: PositiveInt
    validation: int = Field(default=0, ge=0)
    meshes: tuple[str, ...] = ()
    margins: dict[str, PositiveFloat] = {}
    weight: PositiveFloat = 1.0


class Library(Section):
    """Single objects to paste into scenes, from an .npz file under the data folder.

    It holds `points`, `offsets`, `label`, `classes` and `split`. Only the listed splits and
    classes are used.
    """

    file: str
    splits: tuple[int, ...]
    labels: dict[str, str]


class Augmentation(Section):
    """How training clouds are varied.

    Attributes:
        crop_voxels: A larger cloud is cut down to about this size.
        scale: Clouds grow or shrink by up to this share.
        warp: Long waves stretch and bend the bird's-eye view by up to about this share.
        lift: For each of these classes, the least and most metres by which it is raised.
        ground_error: Chance that the ground is given wrongly, by waves of a voxel or a few.
        aligned: Chance of turning by right angles only, as surveyed buildings often lie.
        mix: Chance of laying a second cloud over the first.
        thin: Chance of dropping beams or points.
        low_view: Chance of dropping what a roof's LiDAR sees from a few degrees over the horizon.
        bare: Chance of dropping colour and intensity.
        omit: Chance that each of these classes is cut out of a cloud.
        paste: The mean number of objects of each class that are pasted into a cloud.
        stretch: The greatest factor by which a pasted object is made taller, above its foot. It
            may be made lower by the square of that.
        hide: Chance that a pasted object loses a side, that it loses the top of one, and half the
            chance that it loses its foot.
        fullest: The share of each source's objects, those that fill the most voxels, to paste.
        paste_on: The classes that pasted objects stand on.
    """

    crop_voxels: PositiveInt = 8000
    scale: float = Field(default=0.1, ge=0, lt=1)
    warp: float = Field(default=0.0, ge=0, lt=1)
    lift: dict[str, tuple[float, float]] = {}
    ground_error: float = Field(default=0.2, ge=0, le=1)
    aligned: float = Field(default=0.0, ge=0, le=1)
    mix: float = Field(default=0.2, ge=0, le=1)
    thin: float = Field(default=0.4, ge=0, le=1)
    low_view: float = Field(default=0.0, ge=0, le=1)
    bare: float = Field(default=0.25, ge=0, le=1)
    omit: dict[str, float] = {}
    paste: dict[str, PositiveFloat] = {}
    stretch: float = Field(default=1.0, ge=1)
    hide: float = Field(default=0.0, ge=0, le=1)
    fullest: float = Field(default=1.0, gt=0, le=1)
    paste_on: tuple[str, ...] = ()


class Shares(Section):
    """Each network's share of the minutes or steps. With 0, it stays as it was at the start."""

    cnn: float = Field(default=0.86, ge=0, le=1)
    localizer: float = Field(default=0.05, ge=0, le=1)
    rnn: float = Field(default=0.09, ge=0, le=1)


class Steps(Section):
    """Each network's steps."""

    cnn: int = Field(ge=0)
    localizer: int = Field(ge=0)
    rnn: int = Field(ge=0)


class Recipe(Section):
    """A parser's recipe. Its `kind` names the method.

    Attributes:
        start: The model that it goes on from, unless the command names another.
        rehearsal: When it goes on from a model, the share of the clouds that are simulated, and on
            which that model's classes are held to its answers.
        resembles: For a new class, the first model's class whose weights it starts from.
        frozen_encoder: Whether the CNN's way down stays as it was, with all that it has learned.
        minutes: For all three networks, which divide them by `shares`.
        steps: In place of the minutes, so that a run repeats exactly.
        learning_rate: The CNN's. By default it is 0.006, or a quarter of that in fine-tuning.
    """

    kind: Literal["parser", "paper"] = "parser"
    model: ModelSettings
    sources: dict[str, Source] = {}
    simulated: tuple[Simulated, ...] = ()
    libraries: tuple[Library, ...] = ()
    augmentation: Augmentation = Augmentation()
    seed: int = Field(default=0, ge=0)
    start: str | None = None
    rehearsal: float = Field(default=0.4, ge=0, lt=1)
    resembles: dict[str, str] = {}
    frozen_encoder: bool = False
    minutes: PositiveFloat = 10.0
    steps: Steps | None = None
    shares: Shares = Shares()
    batch_voxels: PositiveInt = 24000
    learning_rate: PositiveFloat | None = None
    weight_decay: float = Field(default=0.05, ge=0)
    drop_path: float = Field(default=0.0, ge=0, lt=1)

    @field_validator("model", mode="before")
    @classmethod
    def _rename_keys(cls, model: Any) -> Any:
        return rename_keys(model) if isinstance(model, dict) else model

    def label_sets(self) -> list[tuple[str, ...]]:
        """What a label can mean: each class alone, in order, then the sources' sets of classes."""
        tables = [table for source in self.sources.values() for table in source.labels.values()]
        used = {as_classes(meaning) for table in tables for meaning in table.values()}
        change = self.augmentation
        named = {
            *change.omit,
            *change.lift,
            *change.paste,
            *change.paste_on,
            *self.resembles,
        }.union(
            *used,
            *(source.rescans.ground for source in self.sources.values() if source.rescans),
            *(entry.margins for entry in self.simulated),
            *(library.labels.values() for library in self.libraries),
            *(
                [*source.longest, *source.partly_seen, *filter(None, source.boxes.values())]
                for source in self.sources.values()
            ),
        )
        if unknown := named - set(self.model.classes):
            raise InputError(f"the recipe uses {sorted(unknown)}, which its model's classes lack")
        return [(name,) for name in self.model.classes] + sorted(m for m in used if len(m) > 1)


def as_classes(meaning: Meaning) -> tuple[str, ...]:
    """The classes that a table's entry allows, sorted."""
    return (meaning,) if isinstance(meaning, str) else tuple(sorted(set(meaning or ())))


def find_recipe(name: str) -> Path:
    """The file of a shipped recipe ("street", "street.descriptor"), or `name` as a path."""
    folder = Path(models.__file__).parent
    shipped = {path.stem.removesuffix(".parser"): path for path in folder.glob("*.yaml")}
    return shipped.get(name, Path(name))


def read_yaml(path: Path, seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A recipe's settings, unchecked.

    With `extends: RECIPE` it has that one's, except where it gives its own. Within `model`,
    `sources` and `augmentation` that goes key by key, and null takes a key out.
    """
    settings = _read_own(path)
    if (name := settings.pop("extends", None)) is None:
        return settings
    other = path.parent / find_recipe(str(name))
    if other.resolve() in (seen := (*seen, path.resolve())):
        raise InputError(f"the recipe {path} extends {name}, which extends it in turn")
    base = read_yaml(other, seen)
    if settings.keys() & {"minutes", "shares"}:
        base.pop("steps", None)  # which would count in their place
    for key, value in settings.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            value = {k: v for k, v in (base[key] | value).items() if v is not None}
        base[key] = value
    return base


def _read_own(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read the recipe {path}: {error}") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} is not a recipe: it must hold keys and values")
    return settings


def read_recipe(path: Path, kind: type[RecipeT]) -> RecipeT:
    """Read and check a recipe; an error names each key at fault."""
    try:
        return kind.model_validate(read_yaml(path))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError(f"{path}: {'; '.join(faults)}") from error
