"""`rlpp evaluate`."""

import math
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from .train import Data, Device, RecipeName


class Split(str, Enum):
    test = "test"
    validation = "validation"
    train = "train"


def evaluate(
    recipe: RecipeName,
    model: Annotated[str, typer.Option(help="A shipped model's name, or a model's file.")],
    data: Data = Path(),
    split: Annotated[Split, typer.Option(help="Which files to score.")] = Split.test,
    picture: Annotated[
        Path | None, typer.Option(help="A .png or .jpg to draw the confusion matrices in.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Score a model on a recipe's labelled clouds."""
    from rich.console import Console
    from rich.table import Table

    from ..offline.methods import Method
    from ..training.descriptor import commands as descriptor
    from ..training.parser import evaluation
    from ..training.recipe import Recipe, find_recipe, read_recipe, read_yaml
    from ..viewing.confusion import save_confusion
    from ..viewing.picture import check_picture_name

    path, console = find_recipe(recipe), Console(markup=False, emoji=False, highlight=False)
    if picture is not None:
        check_picture_name(picture)
    if read_yaml(path).get("kind") == "descriptor":
        if picture is not None:
            raise InputError(
                "--picture draws a parser's confusion, and this is a descriptor's recipe"
            )
        console.print(_line(descriptor.evaluate(path, data, model, device, split.value)))
        return
    settings = read_recipe(path, Recipe)
    parser = Method("paper" if settings.kind == "paper" else "fast").load(model, device)
    results = evaluation.evaluate(parser, settings, data, split.value)
    if picture is not None:
        truths = [" or ".join(meaning) for meaning in settings.label_sets()]
        save_confusion(
            picture, {k: v.confusion for k, v in results.items()}, truths, parser.classes
        )
    for name, scores in results.items():
        table = Table(
            name, "IoU", "recall", "precision", "object F1", "box AP", "at IoU 0.7", box=None
        )
        for label, figures in scores.by_class().items():
            table.add_row(label, *("" if math.isnan(v) else f"{v:.1f}" for v in figures.values()))
        console.print(table, _line(scores.summary()), "", sep="\n", soft_wrap=True)


def _line(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in figures.items())
