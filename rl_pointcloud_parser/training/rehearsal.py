"""Simulated clouds on which fine-tuning keeps up the classes of the model that it starts from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..cloud import Cloud
from ..parsing.parser import Parser
from .loop import Budget
from .recipe import Recipe
from .truth import Truth, model_labelled

_CLOUDS = (4, 150)  # the least and the most
_CLOUDS_A_MINUTE, _STEPS_A_CLOUD = 10, 20
_UNSEEN = 2_000_000  # a seed that neither the shipped models nor the rehearsal reach


@dataclass(frozen=True)
class Rehearsal:
    """The first model, and how many clouds it labels.

    Attributes:
        name: Tells that model from others, in the examples' cache.
        kept: Its classes that stay.
    """

    first: Parser
    name: str
    kept: tuple[str, ...]
    count: int

    def clouds(self) -> dict[str, Callable[[Recipe], Truth]]:
        """What makes each model-labelled cloud, by a key that stands for it."""
        return {f"{self.name} {seed}": partial(self._label, seed) for seed in range(self.count)}

    def scores(self, tuned: Parser) -> dict[str, tuple[float, float]]:
        """Each kept class's IoU before and after, in per cent, on simulated clouds of other worlds.

        A class that the simulator does not know, or that those clouds lack, is left out.
        """
        totals = {name: np.zeros((2, 2)) for name in self.kept}
        for seed in range(_UNSEEN, _UNSEEN + self.count // 5 + 1):
            cloud, classes, _ = simulated_for(self.first.voxel_size, seed)
            for sums, parser in zip(
                zip(*totals.values(), strict=True), (self.first, tuned), strict=True
            ):
                labels = parser.parse(cloud).labels
                for own, name in zip(sums, self.kept, strict=True):
                    if name in classes:
                        true = cloud.fields["label"] == classes.index(name)
                        said = labels == parser.classes.index(name)
                        own += (true & said).sum(), (true | said).sum()
        ious = {name: 100 * sums[:, 0] / sums[:, 1].clip(1) for name, sums in totals.items()}
        return {name: (before, after) for name, (before, after) in ious.items() if before}

    def _label(self, seed: int, recipe: Recipe) -> Truth:
        cloud = simulated_for(self.first.voxel_size, seed)[0]
        return model_labelled(recipe, cloud, self.first.parse(cloud))


def cloud_count(budget: Budget) -> int:
    """So many that making them takes a small part of the budget."""
    by_time = (budget.minutes or np.inf) * _CLOUDS_A_MINUTE
    return int(np.clip(min(by_time, (budget.steps or np.inf) / _STEPS_A_CLOUD), *_CLOUDS))


def simulated_for(
    voxel_size: float, seed: int
) -> tuple[Cloud, tuple[str, ...], dict[int, np.ndarray]]:
    """A cloud of the kind of place that such voxels suit, its labels' names, and its true boxes."""
    from ..simulation.samples import classes_of, training_sample  # Open3D is slow to load

    if voxel_size > 0.1:
        places = ("street", "street", "street", "yard")
    else:
        places = ("room", "room", "hall", "warehouse") if voxel_size > 0.025 else ("tabletop",) * 4
    cloud, boxes = training_sample(places[seed % 4], seed)
    return cloud, classes_of(places[seed % 4]), boxes
