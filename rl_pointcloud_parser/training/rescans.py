"""A source's clouds as other sensors would have seen them."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..io.files import cloud_files
from .examples import INTENSITY, RGB, TARGET, XYZ, Example, make_example
from .recipe import Recipe, Rescans, Source
from .truth import read_truth

if TYPE_CHECKING:
    from ..simulation.rescan import Rescanner

SCANS_OF_A_FILE = 8  # making its surfaces costs as much as many scans


class Rescanned:
    """Makes the virtual scans of one source. Those of one file are quickest one after another."""

    def __init__(self, recipe: Recipe, source: Source, rescans: Rescans, paths: list[Path]) -> None:
        self._recipe, self._source, self._rescans = recipe, source, rescans
        self._paths = paths
        self._prepared = lru_cache(maxsize=1)(self._prepare)

    def scan(self, path: Path, seed: int) -> Example:
        """One scan of the place that a file shows."""
        whole, scanner = self._prepared(path)
        rng = np.random.default_rng(seed)
        rows, xyz, origin, in_colour = scanner.scan(rng)
        example = Example(whole.points[rows], whole.boxes.copy())
        example.shift(-origin)
        example.points[:, XYZ] = xyz
        example.points[:, INTENSITY if in_colour else RGB] = np.nan
        return example

    def _prepare(self, path: Path) -> "tuple[Example, Rescanner]":
        from ..simulation.rescan import Rescanner  # needs Open3D
        from ..simulation.rescan_drive import accumulate, read_drive

        recipe, source, cloud = self._recipe, self._source, None
        if self._rescans.neighbours:
            drive = dict(
                zip(cloud_files(path.parent, text=False), read_drive(path.parent), strict=True)
            )
            own = [each for each in self._paths if each in drive]  # none that is held out
            field = next(iter(source.labels))
            cloud = accumulate(
                [drive[each] for each in own], own.index(path), field, self._rescans.neighbours
            )
        whole = make_example(read_truth(recipe, source, path, cloud), recipe.model.voxel_size)
        ground = [
            i
            for i, names in enumerate(recipe.label_sets())
            if set(names) <= {*self._rescans.ground}
        ]
        on_ground = np.isin(whole.points[:, TARGET], ground)
        return whole, Rescanner(whole.points[:, XYZ], on_ground, outdoors=source.spinning)
