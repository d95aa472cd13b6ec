"""A quick score of the CNN on a recipe's validation clouds, for use while it trains."""

from pathlib import Path

import numpy as np
import torch

from ...parsing.parser import Parser
from ..examples import make_example
from ..recipe import Recipe
from .batches import Batch, voxelise_example
from .evaluation import new_scores, truths_of

_MOST_CLOUDS = 40  # of each source


class Validation:
    """Holds the clouds voxelised. All are read at once, so that a fault shows before training."""

    def __init__(self, recipe: Recipe, data: Path) -> None:
        self._recipe, settings = recipe, recipe.model
        self._sources: list[list[Batch]] = []
        for _, makers in truths_of(recipe, data, "validation"):
            batches, stride = [], -(-len(makers) // _MOST_CLOUDS)
            for number, make in enumerate(makers):
                example = make_example(make(), settings.voxel_size)
                if number % stride == 0 and len(example.points):
                    batches.append(voxelise_example(example, settings, np.random.default_rng(0)))
            self._sources.append(batches)

    def __bool__(self) -> bool:
        return bool(self._sources)

    @torch.no_grad()
    def mean_iou(self, parser: Parser) -> float:
        """The mean over the sources, in per cent."""
        results = []
        for batches in self._sources:
            scores = new_scores(self._recipe)
            for batch in batches:
                grid, known = batch.to(parser.device).grid, batch.targets >= 0
                labels = parser.cnn(grid.inputs, grid.levels).logits.argmax(1).cpu()
                where = batch.targets[known].numpy(), labels[known].numpy()
                np.add.at(scores.confusion, where, batch.points[known].numpy())
            results.append(scores.summary()["mIoU"])
        return float(np.nanmean(results))
