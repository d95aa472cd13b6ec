"""Train a model's networks in turn."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from numpy.random import Generator
from torch import Tensor

from ...parsing.model import Model
from ..dataset import Dataset
from ..loop import Budget, fit
from ..recipe import Recipe
from .losses import allowed_classes

CNN_RATE = 0.006  # where a recipe gives no learning rate


class Stage(NamedTuple):
    """One network's turn: its name in the parser, and the rest as `fit` takes them."""

    name: str
    loss: Callable[[Any], Tensor]
    learning_rate: float
    muon: bool = False
    draw: Callable[[Generator], Any] | None = None
    validate: Callable[[], float] | None = None


def budget_of(network: str, recipe: Recipe, given: Budget | None) -> Budget | None:
    """A network's part of a given budget, or else of the recipe's; None if it is not to learn."""
    if given is None and recipe.steps:
        steps = getattr(recipe.steps, network)
        return Budget(steps=steps) if steps else None
    share = getattr(recipe.shares, network)
    return (given or Budget(recipe.minutes)).part(share) if share else None


class Stages:
    """Each network learns from those before it, which stay as they are."""

    def __init__(self, parser: Model, dataset: Dataset) -> None:
        self.parser, self.dataset = parser, dataset
        self.allowed = allowed_classes(dataset.label_sets, parser.classes).to(parser.device)

    def stages(self) -> Iterator[Stage]:
        """The networks, in order."""
        raise NotImplementedError

    def run(self, budget: Budget | None, folder: Path, workers: int = 0) -> None:
        """Spend the budget or else the recipe's, going on from the checkpoints in `folder`."""
        recipe = self.dataset.recipe
        for stage in self.stages():
            if own := budget_of(stage.name, recipe, budget):
                fit(
                    self.parser.get_submodule(stage.name),
                    stage.loss,
                    own,
                    folder / f"{stage.name}.checkpoint.safetensors",
                    seed=recipe.seed,
                    learning_rate=stage.learning_rate,
                    weight_decay=recipe.weight_decay,
                    muon=stage.muon,
                    draw=stage.draw,
                    workers=workers,
                    validate=stage.validate,
                )
