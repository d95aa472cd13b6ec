"""Score a parser on a recipe's labelled clouds."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import track

from ...errors import InputError
from ...parsing.model import Model
from ..recipe import Recipe
from ..truth import Truth, read_truth, simulate_truth
from .losses import allowed_classes
from .metrics import Scores

_FIRST_UNSEEN = 1_000_000  # a seed that training never reaches


def evaluate(parser: Model, recipe: Recipe, data: Path, split: str) -> dict[str, Scores]:
    """Scores on each source's "test", "validation" or "train" files."""
    if parser.classes != recipe.model.classes:
        raise InputError(
            f"the model's classes {parser.classes} are not the recipe's {recipe.model.classes}"
        )
    results = {}
    for name, makers in truths_of(recipe, data, split):
        scores = results[name] = new_scores(recipe)
        for make in track(makers, name, console=Console(stderr=True)):
            truth = make()
            scores.add(parser.parse(truth.cloud), truth.targets, truth.instances, truth.listed)
    if not results:
        raise InputError(f"no source in the recipe lists {split} files")
    return results


def truths_of(
    recipe: Recipe, data: Path, split: str
) -> Iterator[tuple[str, list[Callable[[], Truth]]]]:
    """The name of each source that has clouds in a split, and what reads or simulates each."""
    for name, source in recipe.sources.items():
        if files := source.files(data, split):
            yield name, [partial(read_truth, recipe, source, path) for path in files]
    for entry in recipe.simulated:
        if split == "validation" and entry.validation:
            seeds = range(_FIRST_UNSEEN, _FIRST_UNSEEN + entry.validation)
            name = f"simulated {entry.place}"
            yield name, [partial(simulate_truth, recipe, entry, data, seed) for seed in seeds]


def new_scores(recipe: Recipe) -> Scores:
    """Totals of nothing yet."""
    classes = recipe.model.classes
    return Scores(classes, allowed_classes(recipe.label_sets(), classes).numpy())
