"""A recipe's training data: read and checked once, kept on disk, and drawn from at random."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from ..errors import InputError
from ..geometry.voxels import number_cells, voxel_keys
from .examples import COLUMNS, INSTANCE, TARGET, XYZ, Example, make_example
from .recipe import Library, Recipe, Simulated, Source
from .rehearsal import Rehearsal
from .rescans import SCANS_OF_A_FILE, Rescanned
from .truth import Truth, read_truth, simulate_truth

_MIN_PASTED_POINTS = 15
_MAX_PASTED = 600  # objects of each class that are kept in memory from one source


@dataclass
class Pool:
    """The examples of one source: their files, and about how many voxels each has."""

    weight: float
    spinning: bool
    simulated: bool
    held: bool = False
    files: list[Path] = field(default_factory=list)
    voxels: list[int] = field(default_factory=list)


class Dataset:
    """Every fault in the training data is found here, before training starts.

    Attributes:
        label_sets: What each target stands for: one class, or any of several.
        pools: One for each source and simulated place.
        objects: For each class that is pasted, single objects: a list from each source.
    """

    def __init__(
        self, recipe: Recipe, data: Path, cache: Path, rehearsal: Rehearsal | None = None
    ) -> None:
        self.recipe, self.label_sets = recipe, recipe.label_sets()
        self.data, self._cache = data, cache
        self.pools: list[Pool] = []
        self.objects: dict[str, list[list[Example]]] = {}
        self._counts = np.zeros(len(self.label_sets), int)
        _check_splits(recipe, data)
        for name, source in recipe.sources.items():
            self._add_source(name, source)
        for entry in recipe.simulated:
            self._add_simulated(entry)
        for library in recipe.libraries:
            self._add_library(library)
        seen = {name for i in np.flatnonzero(self._counts) for name in self.label_sets[i]}
        seen |= set(rehearsal.kept if rehearsal else ())
        if absent := [name for name in recipe.model.classes if name not in seen]:
            raise InputError(f"the training data has no point of {', '.join(absent)}")
        if not any(pool.weight for pool in self.pools):
            raise InputError("every source has a weight of 0, so there is no cloud to train on")
        if rehearsal and recipe.rehearsal:
            weight = sum(p.weight for p in self.pools) * recipe.rehearsal / (1 - recipe.rehearsal)
            makers = {key: partial(self._make, label) for key, label in rehearsal.clouds().items()}
            self._add("rehearsal", makers, Pool(weight, False, simulated=True, held=True))

    def choose_pool(self, rng: np.random.Generator) -> Pool:
        """A source, by the recipe's weights."""
        weights = np.array([pool.weight for pool in self.pools])
        return self.pools[rng.choice(len(weights), p=weights / weights.sum())]

    def _add_source(self, name: str, source: Source) -> None:
        drawing = {"train", "validation", "test", "weight", "spinning", "rescans"}
        reading, paths = source.model_dump(exclude=drawing), source.files(self.data, "train")

        def key_of(path: Path) -> str:
            files = [path, path.with_name("boxes.tsv")] if source.boxes else [path]
            stamps = [each.stat().st_mtime_ns for each in files if each.exists()]
            return f"{path.resolve()} {stamps} {reading} {self.label_sets}"

        def maker_of(path: Path) -> Callable[[], Example]:
            # Boxes may be given for the test files only.
            has_table = path.with_name("boxes.tsv").exists()
            own = source if has_table else source.model_copy(update={"boxes": {}})
            return partial(self._make, read_truth, own, path)

        makers = {key_of(path): maker_of(path) for path in paths}
        if makers:
            self._add(
                name, makers, Pool(source.weight, source.spinning, False, source.model_labelled)
            )
        if paths and (rescans := source.rescans):
            places, makers = Rescanned(self.recipe, source, rescans, paths), {}
            for seed in range(rescans.count):
                path = paths[(seed - seed % SCANS_OF_A_FILE) * len(paths) // rescans.count]
                key = f"{key_of(path)} {rescans.ground} {rescans.neighbours} {seed}"
                makers[key] = partial(places.scan, path, seed)
            self._add(f"{name}, rescanned", makers, Pool(rescans.weight, False, simulated=True))

    def _add_simulated(self, entry: Simulated) -> None:
        makers = {
            f"{entry.place} {seed} {entry.meshes} {entry.margins}": (
                partial(self._make, simulate_truth, entry, self.data, seed)
            )
            for seed in range(entry.count)
        }
        self._add(entry.place, makers, Pool(entry.weight, spinning=False, simulated=True))

    def _make(self, read: Callable[..., Truth], *where: object) -> Example:
        return make_example(read(self.recipe, *where), self.recipe.model.voxel_size)

    def _add(self, name: str, makers: Mapping[str, Callable[[], Example]], pool: Pool) -> None:
        model = self.recipe.model
        found: dict[str, list[Example]] = {each: [] for each in self.recipe.augmentation.paste}
        for key, make in track(makers.items(), name, console=Console(stderr=True)):
            identity = (
                f"{key} {model.classes} {model.objects} {model.voxel_size} {model.footprints}"
            )
            file = self._cache / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.npy"
            if not file.exists():
                make().save(file)
            example = Example.load(file)
            targets = example.points[:, TARGET].astype(int)
            if (targets >= 0).any():
                self._counts += np.bincount(targets[targets >= 0], minlength=len(self._counts))
                pool.files.append(file)
                pool.voxels.append(self._voxels_in(example))
                if not pool.simulated:
                    self._collect_objects(example, found)
        if pool.files:
            self.pools.append(pool)
        self._keep_objects(found)

    def _collect_objects(self, example: Example, found: dict[str, list[Example]]) -> None:
        for name, objects in found.items():
            own = example.points[example.points[:, TARGET] == self.label_sets.index((name,))]
            ids, sizes = np.unique(own[:, INSTANCE].astype(int), return_counts=True)
            for number in ids[(ids > 0) & (sizes >= _MIN_PASTED_POINTS)]:
                points = own[own[:, INSTANCE] == number]
                points[:, INSTANCE] = 1
                objects.append(Example(points, example.boxes[[0, number]]))
            if len(objects) > 2 * _MAX_PASTED:
                del objects[::2]

    def _keep_objects(self, found: Mapping[str, list[Example]]) -> None:
        """Those of about full height. Half a person, stood on the ground, looks like a shrub."""
        for name, objects in found.items():
            if objects:
                heights = np.array([np.ptp(each.points[:, 2]) for each in objects])
                whole = list(compress(objects, heights >= 0.75 * np.median(heights)))
                if (share := self.recipe.augmentation.fullest) < 1:
                    whole = sorted(whole, key=self._voxels_in)[int((1 - share) * len(whole)) :]
                self.objects.setdefault(name, []).append(whole)

    def _voxels_in(self, example: Example) -> int:
        keys = voxel_keys(example.points[:, XYZ] / self.recipe.model.voxel_size)
        return len(number_cells(keys)[1])

    def _add_library(self, library: Library) -> None:
        try:
            with np.load(self.data / library.file) as file:
                shapes = np.split(file["points"], file["offsets"][1:-1])
                names, splits = file["classes"][file["label"]], file["split"]
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"cannot read the objects in {library.file}: {error}") from error
        found: dict[str, list[Example]] = {each: [] for each in self.recipe.augmentation.paste}
        for xyz, name, split in zip(shapes, names, splits, strict=True):
            if split in library.splits and (label := library.labels.get(name)) in found:
                points = np.full((len(xyz), COLUMNS), np.nan, np.float32)
                points[:, XYZ], points[:, INSTANCE] = xyz, 1
                points[:, TARGET] = self.label_sets.index((label,))
                found[label].append(Example(points, np.full((2, 7), np.nan)))
        self._keep_objects(found)


def _check_splits(recipe: Recipe, data: Path) -> None:
    def files(*splits: str) -> set[Path]:
        sources = recipe.sources.values()
        return {p.resolve() for s in sources for split in splits for p in s.files(data, split)}

    if both := files("train", "validation") & files("test"):
        raise InputError(f"{min(both)} is both a training file and a test file")
